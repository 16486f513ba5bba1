#include "engine/hooking.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"
#include "hash.h"
#include "hooks/hook_set.h"
#include "kernel/sampled_event.h"
#include "os/files.h"
#include "os/process_list.h"

/* More new mappings than this are found by a look at every process. */
#define NEW_MAPPING_LIMIT 4096
/* How often the members of a cgroup are listed, and anchors renewed. */
#define ROUND_PERIOD (100 * MILLISECOND)
#define FRUGAL_ROUND_PERIOD SECOND
/* How often the agent lets go of the files that no process maps any more. */
#define FORGET_PERIOD (60 * SECOND)
#define LAST_ROUND_PATIENCE (2 * SECOND)

struct new_code {
	pid_t pid;
	struct proc_mapping mapping; /* it owns the path */
};

typedef VEC(struct new_code) new_code_list;

/* What one job does. */
struct round {
	new_code_list mappings;
	pid_list pids; /* the target's processes */
	bool reads_all, forgets;
	VEC(u64) searched; /* the result: the keys of the files that need no further look */
	bool needs_anchors;
};

struct hooking {
	struct job job;
	struct services *services;
	const struct selection *selection;
	struct tracker *tracker;

	/* The job's, while it is posted. */
	struct hook_set set;
	struct round round;
	struct hashmap members; /* of a cgroup, whose mappings have been read */

	/* The drain's. */
	struct hashmap searched;
	new_code_list mappings;
	bool has_lost_mappings, needs_anchors, is_posted;
	u64 posted_at, forgot_at;
};

static enum scope_kind kind_of(const struct hooking *hooking)
{
	return hooking->selection->scope->kind;
}

static bool is_by_cgroup(const struct hooking *hooking)
{
	return kind_of(hooking) != SCOPE_ALL && !scope_is_by_pid(hooking->selection->scope);
}

static u64 key_of(const struct proc_mapping *mapping)
{
	return mapping->device * HASH_GOLDEN_RATIO + mapping->inode;
}

static bool is_file_code(const struct proc_mapping *mapping)
{
	return mapping->executable && mapping->inode && *mapping->path == '/';
}

static void note_record(void *arg, const struct sideband_record *record)
{
	struct hooking *hooking = arg;
	struct new_code code = { record->pid, record->mapping };

	if (record->kind == SIDEBAND_LOST || hooking->mappings.count == NEW_MAPPING_LIMIT) {
		hooking->has_lost_mappings = true;
	} else if (is_file_code(&code.mapping) &&
		   !hashmap_find(&hooking->searched, key_of(&code.mapping))) {
		code.mapping.path = xdup_string(code.mapping.path);
		vec_push(&hooking->mappings, code);
	}
}

struct hooking *hooking_create(struct services *services, const struct selection *selection,
			       struct tracker *tracker)
{
	struct hooking *hooking = xcalloc(1, sizeof(*hooking));

	*hooking = (struct hooking){ .services = services,
				     .selection = selection,
				     .tracker = tracker,
				     .forgot_at = clock_now() };
	tracker_watch_mappings(tracker, note_record, hooking);
	return hooking;
}

static void free_mappings(new_code_list *mappings)
{
	vec_for_each(code, mappings)
		free((char *)code->mapping.path);
	vec_free(mappings);
}

void hooking_destroy(struct hooking *hooking)
{
	hook_set_deinit(&hooking->set);
	hashmap_deinit(&hooking->members);
	hashmap_deinit(&hooking->searched);
	free_mappings(&hooking->mappings);
	vec_free(&hooking->round.pids);
	vec_free(&hooking->round.searched);
	free(hooking);
}

/* A brief process is gone by now, but the next one of its kind will map the same file. */
static int open_mapping(pid_t pid, const struct proc_mapping *mapping)
{
	AUTO_CLOSE int fd = proc_open_mapped(pid, mapping->start, mapping->end);
	struct stat status;

	if (fd >= 0)
		return take_fd(&fd);
	fd = file_open_regular(mapping->path);
	return !fstat(fd, &status) && status.st_ino == mapping->inode ? take_fd(&fd) : -ENOENT;
}

struct process_search {
	struct hooking *hooking;
	pid_t pid;
	struct hashmap *done; /* the files that this round has met, by their mappings' keys */
};

static int search_mapping(void *arg, const struct proc_mapping *mapping)
{
	const struct process_search *search = arg;
	struct hooking *hooking = search->hooking;

	if (!is_file_code(mapping) || hashmap_find(search->done, key_of(mapping)))
		return 0;

	AUTO_CLOSE int root = proc_open_root(search->pid);
	int fd = open_mapping(search->pid, mapping);

	if (fd < 0)
		return 0;
	hashmap_put(search->done, key_of(mapping))->pointer =
		hook_set_add(&hooking->set, fd, mapping->path, MAX(root, -1));
	return 0;
}

static void list_members(struct hooking *hooking, pid_list *out)
{
	const struct scope *scope = hooking->selection->scope;
	struct containers *containers = hooking->services->containers;
	struct cgroup_match match = { 0 };
	LOCKED(&hooking->services->containers_lock);

	if (!containers_select(containers, SELECT_CGROUP + (scope->kind - SCOPE_CGROUP),
			       scope->name, true, &match))
		containers_list_members(containers, &match, out);
	vec_free(&match.ids);
}

static void list_machine(pid_list *out)
{
	AUTO_VEC process_list processes = { 0 };

	process_list_read(&processes);
	vec_for_each(process, &processes) {
		if (process->pid != getpid())
			vec_push(out, process->pid);
	}
}

/* Searches the files of the round's new mappings, and all those of a cgroup's new members. */
static void search_files(struct hooking *hooking, struct hashmap *done)
{
	struct round *round = &hooking->round;
	struct hashmap members = { 0 };

	if (is_by_cgroup(hooking))
		list_members(hooking, &round->pids);
	else if (kind_of(hooking) == SCOPE_ALL && round->reads_all)
		list_machine(&round->pids);
	vec_for_each(pid, &round->pids) {
		bool is_new = is_by_cgroup(hooking) && !hashmap_find(&hooking->members, *pid);

		hashmap_put(&members, *pid);
		if (is_new || round->reads_all)
			proc_each_mapping(*pid, search_mapping,
					  &(struct process_search){ hooking, *pid, done });
	}
	vec_for_each(code, &round->mappings) {
		if (!is_by_cgroup(hooking) || hashmap_find(&members, code->pid))
			search_mapping(&(struct process_search){ hooking, code->pid, done },
				       &code->mapping);
	}
	hashmap_deinit(&hooking->members);
	hooking->members = members;
}

static void note_mapped(struct hooking *hooking, const struct hashmap *done)
{
	hashmap_for_each(entry, done) {
		struct searched_file *file = entry->pointer;

		if (file)
			hook_set_note_mapped(&hooking->set, file);
		vec_push(&hooking->round.searched, entry->key);
	}
}

static void tell_of_late_probes(const struct searched_file *file)
{
	log_info("%s got its probes only after it was loaded, so its first moments are missing",
		 file->hooked.name);
}

static int attach(struct hooking *hooking, void (*on_attached)(const struct searched_file *file))
{
	struct round *round = &hooking->round;
	int err = hook_set_attach(&hooking->set,
				  kind_of(hooking) == SCOPE_ALL ? NULL : &round->pids, on_attached);

	round->needs_anchors = hook_set_anchor(&hooking->set, &round->pids, is_by_cgroup(hooking));
	return err;
}

static bool run_round(struct job *job)
{
	struct hooking *hooking = (struct hooking *)job;
	CLEANUP(hashmap_deinit) struct hashmap done = { 0 };

	search_files(hooking, &done);
	attach(hooking, hooking->services->is_long_run ? NULL : tell_of_late_probes);
	note_mapped(hooking, &done);
	if (hooking->round.forgets)
		hook_set_forget_unmapped(&hooking->set);
	return true;
}

static void finish_round(struct job *job)
{
	struct hooking *hooking = (struct hooking *)job;
	struct round *round = &hooking->round;

	if (round->forgets)
		hashmap_deinit(&hooking->searched);
	vec_for_each(key, &round->searched)
		hashmap_put(&hooking->searched, *key);
	hooking->needs_anchors = round->needs_anchors;
	hooking->is_posted = false;
	free_mappings(&round->mappings);
	vec_free(&round->pids);
	vec_free(&round->searched);
}

static void list_named_pids(const struct hooking *hooking, pid_list *out)
{
	tracker_pids(hooking->tracker, out);
	vec_for_each(pid, &hooking->selection->pids) {
		if (!pid_list_has(out, *pid))
			vec_push(out, *pid);
	}
}

/* `files` are certain to be mapped. An event is refused if one of them should have its hooks. */
static int refuse_hookless(const struct hashmap *files)
{
	u32 served = 0;

	hashmap_for_each(entry, files) {
		const struct searched_file *file = entry->pointer;

		served |= file ? file->hooked.search.served : 0;
	}
	hashmap_for_each(entry, files) {
		const struct searched_file *file = entry->pointer;

		for (int event = 0; file && event < HOOKED_COUNT; event++) {
			if (file->hooked.search.why[event] && !(served >> event & 1))
				return log_failure(-EOPNOTSUPP, "cannot sample %s in %s: %s",
						   hooked_event_name(event), file->hooked.name,
						   file->hooked.search.why[event]);
		}
	}
	return 0;
}

static struct searched_file *search_path(struct hooking *hooking, const char *path)
{
	return hook_set_add(&hooking->set, file_open_regular(path), path, -1);
}

static int find_in_command(struct hooking *hooking, const struct forecast *forecast)
{
	CLEANUP(hashmap_deinit) struct hashmap own = { 0 };

	for (size_t i = 0; i < forecast->paths.count; i++) {
		struct searched_file *file = search_path(hooking, forecast->paths.items[i]);

		if (i < forecast->own_count)
			hashmap_put(&own, i)->pointer = file;
	}
	vec_for_each(path, &forecast->other_paths)
		search_path(hooking, *path);
	return refuse_hookless(&own);
}

int hooking_find(struct hooking *hooking, const struct forecast *forecast)
{
	const struct walker *walker = &hooking->services->walker;
	CLEANUP(hashmap_deinit) struct hashmap done = { 0 };
	int err = hook_set_init(&hooking->set, walker->kernel, walker->control->hooked_events);

	if (err)
		return err;
	list_named_pids(hooking, &hooking->round.pids);
	if (kind_of(hooking) == SCOPE_COMMAND)
		return find_in_command(hooking, forecast);
	hooking->round.reads_all = true;
	search_files(hooking, &done);
	err = kind_of(hooking) == SCOPE_PIDS ? refuse_hookless(&done) : 0;
	if (!err)
		note_mapped(hooking, &done);
	return err;
}

int hooking_start(struct hooking *hooking)
{
	int err;

	/* A process may have forked while the files were searched. */
	if (kind_of(hooking) == SCOPE_PIDS) {
		tracker_read_records(hooking->tracker, clock_now());
		list_named_pids(hooking, &hooking->round.pids);
	}
	err = attach(hooking, NULL);
	finish_round(&hooking->job);
	return scope_is_by_pid(hooking->selection->scope) ? err : 0;
}

static void post_round(struct hooking *hooking, bool forgets)
{
	hooking->round = (struct round){ .mappings = hooking->mappings,
					 .reads_all = hooking->has_lost_mappings || forgets,
					 .forgets = forgets };
	hooking->mappings = (new_code_list){ 0 };
	hooking->has_lost_mappings = false;
	if (scope_is_by_pid(hooking->selection->scope))
		list_named_pids(hooking, &hooking->round.pids);
	hooking->job = (struct job){ .run = run_round, .finish = finish_round, .urgent = true };
	hooking->is_posted = true;
	hooking->posted_at = clock_now();
	loader_post(hooking->services->loader, LANE_PROCESSES, hooking, &hooking->job);
}

void hooking_update(struct hooking *hooking)
{
	bool is_long_run = hooking->services->is_long_run;
	u64 now = clock_now(), period = is_long_run ? FRUGAL_ROUND_PERIOD : ROUND_PERIOD;
	bool is_due = now >= hooking->posted_at + period;
	bool forgets = is_long_run && now >= hooking->forgot_at + FORGET_PERIOD;

	if (hooking->is_posted)
		return;
	/* With a cgroup, most records are of other processes, and each round lists its members. */
	if (is_by_cgroup(hooking)
		    ? is_due
		    : hooking->mappings.count || forgets ||
			      (is_due && (hooking->needs_anchors || hooking->has_lost_mappings))) {
		hooking->forgot_at = forgets ? now : hooking->forgot_at;
		post_round(hooking, forgets);
	}
}

void hooking_stop(struct hooking *hooking)
{
	hook_set_stop(&hooking->set);
}

/* False if the job is held up. */
static bool await_round(struct hooking *hooking, u64 deadline)
{
	while (hooking->is_posted && clock_now() < deadline)
		loader_wait(hooking->services->loader, 5);
	return !hooking->is_posted;
}

bool hooking_finish(struct hooking *hooking)
{
	static const char *const places[HOOKED_COUNT] = {
		[HOOKED_ALLOC] =
			"no runtime whose objects can be sampled; for native code, use -e malloc",
		[HOOKED_MALLOC] = "no allocator that unspool knows",
		[HOOKED_LEAK] = "no allocator that unspool knows",
		[HOOKED_EXCEPTION] = "no Java, C++ or Python runtime",
	};
	const struct hook_set *set = &hooking->set;
	u64 deadline;

	hooking_stop(hooking);
	deadline = clock_now() + LAST_ROUND_PATIENCE;
	if (await_round(hooking, deadline))
		post_round(hooking, false);
	if (!await_round(hooking, deadline))
		return true;
	log_flush();
	for (int event = 0; event < HOOKED_COUNT; event++) {
		if ((set->events & ~set->served & ~set->explained) >> event & 1)
			log_warning("-e %s found nothing to sample: the target ran %s",
				    hooked_event_name(event), places[event]);
	}
	return set->served & set->events;
}
