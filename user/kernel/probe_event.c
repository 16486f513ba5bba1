#include "kernel/probe_event.h"

#include <errno.h>
#include <strings.h>

#include "base/log.h"
#include "hooks.h"
#include "kernel/probe_text.h"
#include "kernel/uprobe_place.h"
#include "os/tracefs.h"

#define SITE_LIMIT 1024

static bool has_type(const char *text, const char *name, char short_name)
{
	return !strncasecmp(text, name, strlen(name)) || (text[0] == short_name && text[1] == ':');
}

static bool names_usdt(const char *text)
{
	return has_type(text, "usdt:", 'U');
}

bool probe_event_is_named(const char *text)
{
	return names_usdt(text) || has_type(text, "uprobe:", 'u');
}

/* Copies the text up to the next colon that is not in quotes, and moves `*at` there. */
static char *take_part(const char **at)
{
	char *part = xcalloc(1, strlen(*at) + 1), *end = part;

	for (bool quoted = false; **at && (quoted || **at != ':'); ++*at) {
		if (**at == '"')
			quoted = !quoted;
		else
			*end++ = **at;
	}
	return part;
}

int probe_event_create(const char *text, struct probe_event **out)
{
	AUTO(probe_event) struct probe_event *event = xcalloc(1, sizeof(*event));
	const char *at = strchrnul(text, ':');

	*event = (struct probe_event){ text, names_usdt(text), .tracefs = -1 };
	while (*at && event->part_count < PROBE_EVENT_MAX_PARTS) {
		at++;
		event->parts[event->part_count++] = take_part(&at);
	}
	if (*at || event->part_count < 2 ||
	    (!event->is_usdt && event->part_count > 2 &&
	     strcmp(event->parts[1], UPROBE_LANGUAGE) != 0))
		return log_failure(-EINVAL, "cannot sample %s: expected %s", text,
				   event->is_usdt ? USDT_USAGE : UPROBE_USAGE);
	*out = TAKE(event);
	return 0;
}

void probe_event_destroy(struct probe_event *event)
{
	uprobes_deinit(&event->uprobes);
	cleanup_close(&event->tracefs);
	vec_for_each(site, &event->sites)
		free(site->name);
	vec_free(&event->sites);
	vec_for_each(path, &event->paths)
		free(*path);
	vec_free(&event->paths);
	probe_files_close(&event->files);
	for (size_t i = 0; i < event->part_count; i++)
		free(event->parts[i]);
	free(event);
}

static bool add_site(void *arg, const struct uprobe_match *match)
{
	struct probe_event *event = arg;

	vec_push(&event->sites,
		 { match->uprobe, xformat("%s:%s", event->is_usdt ? "usdt" : "uprobe", match->name),
		   !uprobe_is_emulated(match->file, match->address) });
	return event->sites.count <= SITE_LIMIT;
}

int probe_event_find(struct probe_event *event, const struct probe_scope *scope)
{
	struct uprobe_search search = { scope, &event->files, .visit = add_site, .arg = event };
	const char *file = event->parts[0], *name = event->parts[event->part_count - 1];
	const char *provider = event->part_count == PROBE_EVENT_MAX_PARTS ? event->parts[1] : "";
	AUTO_FREE char *error = event->is_usdt
					? uprobe_search_usdt(&search, file, provider, name)
					: uprobe_search_functions(&search, file, name, false);

	if (error)
		return log_failure(-ENOENT, "cannot sample %s: %s", event->text, error);
	if (event->sites.count > SITE_LIMIT)
		return log_failure(-E2BIG, "%s matches more than %d probes; narrow it", event->text,
				   SITE_LIMIT);
	vec_for_each(opened, &event->files) {
		char *path = realpath((*opened)->path, NULL);

		if (path)
			vec_push(&event->paths, path);
	}
	return 0;
}

int probe_event_confine(struct probe_event *event, const pid_list *pids)
{
	event->tracefs = tracefs_open();
	return uprobes_confine(&event->uprobes, pids, event->tracefs);
}

int probe_event_attach(struct probe_event *event, const struct bpf_program *program, u64 cookie)
{
	int error = 0;

	vec_for_each(site, &event->sites) {
		error = uprobes_attach(&event->uprobes, program, &site->uprobe, 1,
				       cookie | (site->is_stepped ? COOKIE_IS_STEPPED : 0));
		if (error && links_report(event->text, site->name, error, links_explain(error)))
			return error;
	}
	if (!event->uprobes.links.count)
		return log_failure(error, "cannot attach any of %s", event->text);
	return 0;
}
