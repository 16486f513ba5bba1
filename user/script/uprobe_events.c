#include "script/uprobe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/hashmap.h"
#include "os/files.h"
#include "os/perf.h"
#include "os/tracefs.h"

#define EVENT_LIST_LIMIT (16 << 20)

static int change_uprobe_events(int tracefs, const char *line)
{
	AUTO_CLOSE int fd = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd < 0 ? -errno : file_write_all(fd, line, strlen(line));
}

static void undefine_uprobe(int tracefs, pid_t owner, u32 index)
{
	AUTO_FREE char *line = xformat("-:" UPROBE_GROUP_PREFIX "%d/site_%u", owner, index);

	change_uprobe_events(tracefs, line);
}

/* A run that was killed leaves its definitions, which are inert. Those in use cannot be removed. */
static void remove_stale_uprobes(int tracefs)
{
	AUTO_FREE char *text = NULL;
	char *rest;

	if (file_read_in_root(tracefs, "uprobe_events", EVENT_LIST_LIMIT, &text, NULL))
		return;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		pid_t owner;
		u32 index;

		if (sscanf(line, "%*c:" UPROBE_GROUP_PREFIX "%d/site_%u", &owner, &index) == 2 &&
		    (owner == getpid() || (kill(owner, 0) && errno == ESRCH)))
			undefine_uprobe(tracefs, owner, index);
	}
}

/* Returns the id of the new event. */
static int define_uprobe(struct uprobe_events *events, const struct site *site)
{
	AUTO_FREE char *group = xformat(UPROBE_GROUP_PREFIX "%d", getpid());
	AUTO_FREE char *name = xformat("site_%u", site->index);
	AUTO_FREE char *semaphore =
		site->semaphore_offset ? xformat("(%#llx)", site->semaphore_offset) : NULL;
	char kind = site->probe->type->kind == PROBE_URETPROBE ? 'r' : 'p';
	AUTO_FREE char *line = xformat("%c:%s/%s %s:0x%llx%s", kind, group, name, site->path,
				       site->offset, semaphore ?: "");

	if (events->tracefs < 0)
		return events->tracefs;
	if (!events->defined.count)
		remove_stale_uprobes(events->tracefs);

	int error = change_uprobe_events(events->tracefs, line);

	if (error)
		return error;

	int id = tracefs_event_id(events->tracefs, group, name);

	vec_push(&events->defined, { site->index, id });
	return id;
}

static int open_plain(int id, pid_t thread)
{
	return perf_open(&(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id },
			 thread, -1);
}

/*
 * To save work, the scheduler lets a task and its child swap their inherited events. The child's
 * exit then takes the breakpoints away from the parent. PERF_SAMPLE_READ forbids the swap, but can
 * be inherited only from Linux 6.12; before that, anchors keep or restore the breakpoints.
 */
static int open_inherited(struct uprobe_events *events, int id, pid_t thread)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = id,
					.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
					.inherit = true };
	int event = events->needs_anchors ? -EINVAL : perf_open(&attr, thread, -1);

	if (event != -EINVAL)
		return event;
	attr.sample_type = 0;
	event = perf_open(&attr, thread, -1);
	events->needs_anchors |= event >= 0;
	return event;
}

int uprobe_events_add(struct uprobe_events *events, const struct site *site)
{
	int id = define_uprobe(events, site);
	AUTO_CLOSE int plain = -ESRCH;

	if (id < 0)
		return id;
	vec_for_each(thread, &events->threads) {
		int event = open_inherited(events, id, *thread);

		if (event == -ESRCH)
			continue;
		if (event < 0)
			return event;
		vec_push(&events->inherited, event);
		/* If the program's own event were inherited, the first child to exit would detach
		 * it. */
		if (plain < 0)
			plain = open_plain(id, *thread);
	}
	return take_fd(&plain);
}

void uprobe_events_anchor(struct uprobe_events *events, const pid_list *pids)
{
	CLEANUP(hashmap_deinit) struct hashmap anchored = { 0 };
	size_t kept = 0;

	vec_for_each(pid, pids)
		hashmap_put(&anchored, *pid);
	vec_for_each(anchor, &events->anchors) {
		struct hashmap_entry *alive = hashmap_find(&anchored, anchor->pid);

		if (alive) {
			alive->value = true;
			events->anchors.items[kept++] = *anchor;
		} else {
			cleanup_close(&anchor->event);
		}
	}
	events->anchors.count = kept;
	hashmap_for_each(entry, &anchored) {
		vec_for_each(uprobe, &events->defined) {
			if (!entry->value)
				vec_push(&events->anchors,
					 { entry->key, open_plain(uprobe->id, entry->key) });
		}
	}
}

void uprobe_events_deinit(struct uprobe_events *events)
{
	vec_for_each(anchor, &events->anchors)
		cleanup_close(&anchor->event);
	vec_for_each(event, &events->inherited)
		close(*event);
	vec_for_each(uprobe, &events->defined)
		undefine_uprobe(events->tracefs, getpid(), uprobe->site);
	vec_free(&events->anchors);
	vec_free(&events->inherited);
	vec_free(&events->defined);
	vec_free(&events->threads);
}
