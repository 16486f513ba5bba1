#include "kernel/uprobes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/log.h"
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

/* A definition with the name of an existing event adds its place to that event. */
static int add_definition(int tracefs, const char *event, const struct uprobe *uprobe)
{
	AUTO_FREE char *semaphore =
		uprobe->semaphore_offset ? xformat("(%#llx)", uprobe->semaphore_offset) : NULL;
	AUTO_FREE char *line = xformat("%c:%s %s:0x%llx%s", uprobe->on_return ? 'r' : 'p', event,
				       uprobe->path, uprobe->offset, semaphore ?: "");

	return change_uprobe_events(tracefs, line);
}

/* Returns the id of a new event that fires at all these places. */
static int define_event(struct uprobes *uprobes, const struct uprobe *places, size_t count)
{
	static _Atomic u32 definition_count;
	u32 number = definition_count++;
	AUTO_FREE char *group = xformat(UPROBE_GROUP_PREFIX "%d", getpid());
	AUTO_FREE char *name = xformat("site_%u", number);
	AUTO_FREE char *event = xformat("%s/%s", group, name);
	int error = 0;

	if (uprobes->tracefs < 0)
		return uprobes->tracefs;
	if (!number)
		remove_stale_uprobes(uprobes->tracefs);
	for (size_t i = 0; i < count && !error; i++)
		error = add_definition(uprobes->tracefs, event, &places[i]);

	int id = error ?: tracefs_event_id(uprobes->tracefs, group, name);

	if (id < 0)
		undefine_uprobe(uprobes->tracefs, getpid(), number);
	else
		vec_push(&uprobes->defined, { id, number });
	return id;
}

/* With a thread of -1 it traps everybody. Its program runs on all CPUs, whichever it names. */
static int open_plain(int id, pid_t thread)
{
	return perf_open(&(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id },
			 thread, thread < 0 ? 0 : -1);
}

/*
 * To save work, the scheduler lets a task and its child swap their inherited events. The child's
 * exit then takes the breakpoints away from the parent. PERF_SAMPLE_READ forbids the swap, but can
 * be inherited only from Linux 6.12; before that, anchors keep or restore the breakpoints.
 */
static int open_inherited(struct uprobes *uprobes, int id, pid_t thread)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = id,
					.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
					.inherit = true };
	int event = uprobes->needs_anchors ? -EINVAL : perf_open(&attr, thread, -1);

	if (event != -EINVAL)
		return event;
	attr.sample_type = 0;
	event = perf_open(&attr, thread, -1);
	uprobes->needs_anchors |= event >= 0;
	return event;
}

struct confinement {
	struct uprobes *uprobes;
	int id;
	int plain; /* the event for the program, or a negative errno */
};

static int confine_to_thread(void *arg, pid_t thread)
{
	struct confinement *confinement = arg;
	int event = open_inherited(confinement->uprobes, confinement->id, thread);

	if (event < 0)
		return event;
	vec_push(&confinement->uprobes->inherited, event);
	/* An inherited event would detach the program when the first child exits. */
	if (confinement->plain < 0)
		confinement->plain = open_plain(confinement->id, thread);
	return MIN(confinement->plain, 0);
}

/*
 * Returns an event to attach the program to. The first event of a uprobe takes milliseconds to
 * open, in which a brief thread would end. It normally goes to the target's main thread. If that
 * has exited, our own thread holds one until the others are open.
 */
static int open_confined(struct uprobes *uprobes, int id)
{
	pid_t first = uprobes->pids.items[0];
	bool has_main_thread = proc_live_thread(first) == first;
	AUTO_CLOSE int own UNUSED = has_main_thread ? -1 : open_plain(id, gettid());
	struct confinement confinement = { uprobes, id, -ESRCH };

	vec_for_each(pid, &uprobes->pids) {
		int err = proc_each_thread(*pid, confine_to_thread, &confinement);

		if (err) {
			cleanup_close(&confinement.plain);
			return err;
		}
	}
	return confinement.plain;
}

bool uprobes_confine_quietly(struct uprobes *uprobes, const pid_list *pids, int tracefs)
{
	struct proc_status status;

	uprobes->tracefs = tracefs;
	vec_for_each(pid, pids) {
		if (!proc_read_status(*pid, &status))
			vec_push(&uprobes->pids, *pid);
	}
	return uprobes->pids.count;
}

int uprobes_confine(struct uprobes *uprobes, const pid_list *pids, int tracefs)
{
	return uprobes_confine_quietly(uprobes, pids, tracefs)
		       ? 0
		       : log_failure(-ESRCH, "the target has ended");
}

static int attach_everywhere(struct uprobes *uprobes, const struct bpf_program *program,
			     const struct uprobe *uprobe, u64 cookie)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie,
		    .ref_ctr_offset = uprobe->semaphore_offset, .retprobe = uprobe->on_return);

	return links_keep(&uprobes->links,
			  bpf_program__attach_uprobe_opts(program, -1, uprobe->path, uprobe->offset,
							  &options));
}

static void guard_file(struct uprobes *uprobes, const char *path)
{
	struct guarded_file *added;

	vec_for_each(file, &uprobes->guarded) {
		if (!strcmp(file->path, path))
			return;
	}
	added = vec_extend(&uprobes->guarded, 1);
	added->path = xdup_string(path);
	write_guard_init(&added->guard, path);
}

int uprobes_attach(struct uprobes *uprobes, const struct bpf_program *program,
		   const struct uprobe *group, size_t count, u64 cookie)
{
	int error = cookies_prepare(&uprobes->cookies, &program, &cookie);

	if (error)
		return error;
	for (size_t i = 0; i < count && !uprobes->is_guarded_by_owner; i++)
		guard_file(uprobes, group[i].path);
	/* The kernel takes tens of milliseconds to detach an event, however many places it has. */
	if (uprobes->pids.count || (count > 1 && uprobes->tracefs >= 0)) {
		int id = define_event(uprobes, group, count);

		if (id < 0)
			return id;
		return links_add_event(&uprobes->links, program,
				       uprobes->pids.count ? open_confined(uprobes, id)
							   : open_plain(id, -1),
				       cookie);
	}
	for (size_t i = 0; i < count && !error; i++)
		error = attach_everywhere(uprobes, program, &group[i], cookie);
	return error;
}

struct extension {
	struct uprobes *uprobes;
	descriptor_list *events;
};

static int extend_to_thread(void *arg, pid_t thread)
{
	const struct extension *extension = arg;

	vec_for_each(defined, &extension->uprobes->defined) {
		int event = open_inherited(extension->uprobes, defined->id, thread);

		if (event < 0)
			return event;
		vec_push(extension->events, event);
	}
	return 0;
}

void uprobes_extend(struct uprobes *uprobes, pid_t pid, descriptor_list *events)
{
	int err = proc_each_thread(pid, extend_to_thread, &(struct extension){ uprobes, events });

	if (err)
		log_warning("cannot set probes in process %d: %s", pid, links_explain(err));
}

void uprobes_anchor(struct uprobes *uprobes, const pid_list *pids)
{
	CLEANUP(hashmap_deinit) struct hashmap anchored = { 0 };
	size_t kept = 0;

	vec_for_each(pid, pids)
		hashmap_put(&anchored, proc_live_thread(*pid) ?: *pid);
	vec_for_each(anchor, &uprobes->anchors) {
		struct hashmap_entry *alive = hashmap_find(&anchored, anchor->thread);

		if (alive) {
			alive->value = true;
			uprobes->anchors.items[kept++] = *anchor;
		} else {
			cleanup_close(&anchor->event);
		}
	}
	uprobes->anchors.count = kept;
	hashmap_for_each(entry, &anchored) {
		vec_for_each(defined, &uprobes->defined) {
			if (!entry->value)
				vec_push(&uprobes->anchors,
					 { entry->key, open_plain(defined->id, entry->key) });
		}
	}
}

void uprobes_remove_if_written(struct uprobes *uprobes)
{
	vec_for_each(file, &uprobes->guarded) {
		if (!write_guard_has_writer(&file->guard))
			continue;

		AUTO_FREE char *name = realpath(file->path, NULL);

		log_warning(
			"%s is being written, so all uprobes and USDT probes are removed; start again to probe the new code",
			name ?: "a probed file");
		uprobes_deinit(uprobes);
		return;
	}
}

void uprobes_deinit(struct uprobes *uprobes)
{
	links_destroy(&uprobes->links);
	cookies_deinit(&uprobes->cookies);
	vec_for_each(anchor, &uprobes->anchors)
		cleanup_close(&anchor->event);
	vec_for_each(event, &uprobes->inherited)
		close(*event);
	vec_for_each(defined, &uprobes->defined)
		undefine_uprobe(uprobes->tracefs, getpid(), defined->number);
	vec_for_each(file, &uprobes->guarded) {
		write_guard_deinit(&file->guard);
		free(file->path);
	}
	vec_free(&uprobes->guarded);
	vec_free(&uprobes->anchors);
	vec_free(&uprobes->inherited);
	vec_free(&uprobes->defined);
	vec_free(&uprobes->pids);
}
