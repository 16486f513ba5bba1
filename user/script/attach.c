#include "script/attach.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/log.h"
#include "os/files.h"
#include "os/perf.h"
#include "os/tracefs.h"

#define EVENT_LIST_LIMIT (16 << 20)

struct bpf_program *site_program(const struct script *script, const struct block *block,
				 const struct site *site, struct bpf_object *object)
{
	const struct program *program = script->programs;

	while (program->block != block || program->type != site->probe->type->program_type)
		program = program->next;
	return bpf_object__find_program_by_name(object, program->name);
}

static int keep_link(struct attachments *a, struct bpf_link *link)
{
	if (!link)
		return -errno;
	vec_push(&a->links, link);
	return 0;
}

/* The link takes over @event, which may be a negative errno. */
static int link_event(struct attachments *a, const struct bpf_program *program,
		      const struct site *site, int event)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = site->index);

	if (event < 0)
		return event;

	int error = keep_link(a, bpf_program__attach_perf_event_opts(program, event, &options));

	if (error)
		close(event);
	return error;
}

static int attach_counter(struct attachments *a, const struct bpf_program *program,
			  const struct site *site)
{
	struct perf_event_attr attr = { .type = site->event_type,
					.config = site->config,
					.sample_period = site->period,
					.disabled = true };
	size_t before = a->links.count;

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		int error = link_event(a, program, site, perf_open(&attr, -1, cpu));

		if (error && error != -ENODEV)
			return error;
	}
	return a->links.count > before ? 0 : -ENODEV;
}

/* A tracepoint runs its programs for every task, whichever event they were attached through. */
static int attach_tracepoint(struct attachments *a, const struct bpf_program *program,
			     const struct site *site)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = site->config };

	return link_event(a, program, site, perf_open(&attr, 0, -1));
}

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
	AUTO_CLOSE int fd = file_open_in_root(tracefs, "uprobe_events");
	AUTO_FREE char *text = NULL;
	char *rest;

	if (fd < 0 || file_read_all(fd, EVENT_LIST_LIMIT, &text, NULL))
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
static int define_uprobe(struct attachments *a, const struct site *site)
{
	AUTO_FREE char *group = xformat(UPROBE_GROUP_PREFIX "%d", getpid());
	AUTO_FREE char *name = xformat("site_%u", site->index);
	AUTO_FREE char *semaphore =
		site->semaphore_offset ? xformat("(%#llx)", site->semaphore_offset) : NULL;
	AUTO_FREE char *line = xformat("%c:%s/%s %s:%#llx%s",
				       site->probe->type->kind == PROBE_URETPROBE ? 'r' : 'p',
				       group, name, site->path, site->offset, semaphore ?: "");

	if (a->tracefs < 0)
		return a->tracefs;
	if (!a->defined.count)
		remove_stale_uprobes(a->tracefs);

	int error = change_uprobe_events(a->tracefs, line);

	if (error)
		return error;
	vec_push(&a->defined, site->index);
	return tracefs_event_id(a->tracefs, group, name);
}

/*
 * The kernel sets a uprobe's breakpoint only in the processes that have an event for it. An
 * inherited event on each thread covers every child from its first instruction, and spares all
 * other users of the file. That needs a named event: one from the uprobe PMU cannot be inherited.
 */
static int attach_uprobe_to_threads(struct attachments *a, const struct bpf_program *program,
				    const struct site *site)
{
	int id = define_uprobe(a, site);
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = id,
					.inherit = true };
	bool linked = false;

	if (id < 0)
		return id;
	vec_for_each(thread, &a->threads) {
		int event = perf_open(&attr, *thread, -1);

		if (event == -ESRCH)
			continue;
		if (linked && event >= 0) {
			vec_push(&a->events, event);
			continue;
		}

		int error = link_event(a, program, site, event);

		if (error)
			return error;
		linked = true;
	}
	return linked ? 0 : -ESRCH;
}

static int attach_uprobe(struct attachments *a, const struct bpf_program *program,
			 const struct site *site)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = site->index,
		    .ref_ctr_offset = site->semaphore_offset,
		    .retprobe = site->probe->type->kind == PROBE_URETPROBE);

	if (a->threads.count)
		return attach_uprobe_to_threads(a, program, site);
	return keep_link(a, bpf_program__attach_uprobe_opts(program, -1, site->path, site->offset,
							    &options));
}

static int attach_kprobe(struct attachments *a, const struct bpf_program *program,
			 const struct site *site)
{
	LIBBPF_OPTS(bpf_kprobe_opts, options, .bpf_cookie = site->index, .offset = site->offset,
		    .retprobe = site->probe->type->kind == PROBE_KRETPROBE);

	return keep_link(a, bpf_program__attach_kprobe_opts(program, site->function, &options));
}

static int attach_site(struct attachments *a, const struct bpf_program *program,
		       const struct site *site)
{
	const struct probe_type *type = site->probe->type;

	switch (type->program_type) {
	case BPF_PROG_TYPE_PERF_EVENT:
		return attach_counter(a, program, site);
	case BPF_PROG_TYPE_TRACEPOINT:
		return attach_tracepoint(a, program, site);
	case BPF_PROG_TYPE_KPROBE:
		return (type->in_file ? attach_uprobe : attach_kprobe)(a, program, site);
	default:
		return 0;
	}
}

static const char *explain(const struct site *site, int error)
{
	enum probe_kind kind = site->probe->type->kind;
	const int kernel_not_supported = 524;

	if (kind == PROBE_HARDWARE &&
	    (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV))
		return "this machine has no such hardware counter; try profile:hz:99";
	if ((kind == PROBE_KPROBE || kind == PROBE_KRETPROBE) &&
	    (error == -ENOENT || error == -EINVAL))
		return "the kernel has no such function that can be probed; -l lists them";
	if (error == -kernel_not_supported)
		return "the kernel cannot probe this instruction";
	return error == -ESRCH ? "the target has ended" : strerror(-error);
}

int attachments_add_all(struct attachments *a, const struct script *script,
			struct bpf_object *object)
{
	for (const struct block *block = script->blocks; block; block = block->next) {
		u32 before = a->count;
		int error = 0;

		for (const struct site *site = block->sites; site; site = site->next) {
			error = attach_site(a, site_program(script, block, site, object), site);
			if (!error)
				a->count++;
			else if (probe_has_wildcard(site->probe->text) && error != -EMFILE)
				log_warning("skipping %s: %s", site->name, explain(site, error));
			else
				return log_failure(error, "cannot attach %s: %s", site->name,
						   explain(site, error));
		}
		if (a->count == before)
			return log_failure(error, "cannot attach any of %s", block->probes->text);
	}
	return 0;
}

void attachments_deinit(struct attachments *a)
{
	vec_for_each(link, &a->links)
		bpf_link__destroy(*link);
	vec_for_each(event, &a->events)
		close(*event);
	vec_for_each(index, &a->defined)
		undefine_uprobe(a->tracefs, getpid(), *index);
	vec_free(&a->links);
	vec_free(&a->events);
	vec_free(&a->defined);
	vec_free(&a->threads);
}
