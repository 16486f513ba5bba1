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
#define FORK_LIMIT 16384
/* How far up a brief process's family its root folder is looked for. */
#define ANCESTOR_LIMIT 16
/* How often the target's processes are listed, and the files with probes checked for writers. */
#define ROUND_PERIOD (100 * MILLISECOND)
#define FRUGAL_ROUND_PERIOD SECOND
/* How often an open-ended run lets go of the files that no process maps any more. */
#define FORGET_PERIOD (60 * SECOND)
#define LAST_ROUND_PATIENCE (2 * SECOND)

struct new_code {
	pid_t pid;
	struct proc_mapping mapping; /* it owns the path */
};

typedef VEC(struct new_code) new_code_list;

/* What the kernel's records have told of between two rounds. */
struct news {
	new_code_list mappings;
	fork_list forks;
	bool is_incomplete; /* so the mappings of all processes must be read */
};

/* What one job does. */
struct round {
	struct news news;
	pid_list pids; /* the target's processes */
	bool forgets;
	/* Its results: */
	VEC(u64) searched;   /* the keys of the mappings that need no further look */
	bool has_met_writer; /* a file's probes are gone, so all must be looked at again */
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
	struct news news;
	bool is_posted;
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

/* A new file may get the inode of one that was deleted, but seldom also its layout. */
static u64 key_of(const struct proc_mapping *mapping)
{
	u64 key = mapping->device * HASH_GOLDEN_RATIO + mapping->inode;

	key = key * HASH_GOLDEN_RATIO + mapping->offset;
	return key * HASH_GOLDEN_RATIO + (mapping->end - mapping->start);
}

static bool is_file_code(const struct proc_mapping *mapping)
{
	return mapping->executable && mapping->inode && *mapping->path == '/';
}

static void note_record(void *arg, const struct sideband_record *record)
{
	struct hooking *hooking = arg;
	struct news *news = &hooking->news;
	struct new_code code = { record->pid, record->mapping };

	if (record->kind == SIDEBAND_FORK) {
		if (news->forks.count < FORK_LIMIT)
			vec_push(&news->forks, { record->pid, record->parent, record->time });
	} else if (record->kind == SIDEBAND_LOST || news->mappings.count == NEW_MAPPING_LIMIT) {
		news->is_incomplete = true;
	} else if (is_file_code(&code.mapping) &&
		   !hashmap_find(&hooking->searched, key_of(&code.mapping))) {
		code.mapping.path = xdup_string(code.mapping.path);
		vec_push(&news->mappings, code);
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

static void news_deinit(struct news *news)
{
	vec_for_each(code, &news->mappings)
		free((char *)code->mapping.path);
	vec_free(&news->mappings);
	vec_free(&news->forks);
}

static void round_deinit(struct round *round)
{
	news_deinit(&round->news);
	vec_free(&round->pids);
	vec_free(&round->searched);
}

void hooking_destroy(struct hooking *hooking)
{
	hook_set_deinit(&hooking->set);
	hashmap_deinit(&hooking->members);
	hashmap_deinit(&hooking->searched);
	news_deinit(&hooking->news);
	round_deinit(&hooking->round);
	free(hooking);
}

struct file_search {
	struct hook_set *set;
	pid_t pid;		/* whose mapping is looked at */
	struct hashmap parents; /* of the processes that were forked since the last round */
	struct hashmap *done;	/* the files that this round has met, by their mappings' keys */
};

/* For a process that has ended, it gives the root of the nearest ancestor that has not. */
static int open_root(const struct file_search *search)
{
	pid_t pid = search->pid;
	int root = proc_open_root(pid);

	for (int i = 0; root < 0 && i < ANCESTOR_LIMIT && hashmap_find(&search->parents, pid);
	     i++) {
		pid = (pid_t)hashmap_find(&search->parents, pid)->value;
		root = proc_open_root(pid);
	}
	return MAX(root, -1);
}

/* A brief process is gone by now, but the next one of its kind will map the same file. */
static int open_mapping(pid_t pid, int root, const struct proc_mapping *mapping)
{
	AUTO_CLOSE int fd = proc_open_mapped(pid, mapping->start, mapping->end);
	struct stat status;

	if (fd >= 0)
		return take_fd(&fd);
	fd = file_open_in_root(root, mapping->path);
	return !fstat(fd, &status) && status.st_ino == mapping->inode ? take_fd(&fd) : -ENOENT;
}

static int search_mapping(void *arg, const struct proc_mapping *mapping)
{
	const struct file_search *search = arg;

	if (!is_file_code(mapping) || hashmap_find(search->done, key_of(mapping)))
		return 0;

	AUTO_CLOSE int root = open_root(search);
	int fd = open_mapping(search->pid, root, mapping);

	if (fd >= 0)
		hashmap_put(search->done, key_of(mapping))->pointer =
			hook_set_add(search->set, fd, mapping->path, root);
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
	vec_for_each(process, &processes)
		vec_push(out, process->pid);
}

/* We may be in the target's cgroup or family, but our hits would only be thrown away. */
static void remove_own_pid(pid_list *pids)
{
	size_t kept = 0;
	pid_t own = getpid();

	vec_for_each(pid, pids) {
		if (*pid != own)
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
}

static void list_target(struct hooking *hooking)
{
	struct round *round = &hooking->round;

	if (is_by_cgroup(hooking))
		list_members(hooking, &round->pids);
	else if (kind_of(hooking) == SCOPE_ALL && round->news.is_incomplete)
		list_machine(&round->pids);
	remove_own_pid(&round->pids);
}

/* Searches the files of the round's new mappings, and all those of a cgroup's new members. */
static void search_files(struct hooking *hooking, struct hashmap *done)
{
	const struct round *round = &hooking->round;
	struct file_search search = { .set = &hooking->set, .done = done };
	/* It gains the present members, and all children that any member has had. */
	CLEANUP(hashmap_deinit) struct hashmap recent_members = hooking->members;

	hooking->members = (struct hashmap){ 0 };
	vec_for_each(pid, &round->pids) {
		bool is_new = is_by_cgroup(hooking) && !hashmap_find(&recent_members, *pid);

		search.pid = *pid;
		if (is_new || round->news.is_incomplete)
			proc_each_mapping(*pid, search_mapping, &search);
		hashmap_put(&hooking->members, *pid);
		hashmap_put(&recent_members, *pid);
	}
	vec_for_each(fork, &round->news.forks) {
		hashmap_put(&search.parents, fork->pid)->value = fork->parent;
		if (hashmap_find(&recent_members, fork->parent))
			hashmap_put(&recent_members, fork->pid);
	}
	vec_for_each(code, &round->news.mappings) {
		search.pid = code->pid;
		if (!is_by_cgroup(hooking) || hashmap_find(&recent_members, code->pid))
			search_mapping(&search, &code->mapping);
	}
	hashmap_deinit(&search.parents);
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
	const struct round *round = &hooking->round;
	int err;

	if (kind_of(hooking) == SCOPE_ALL)
		return hook_set_attach(&hooking->set, NULL, on_attached);
	err = hook_set_attach(&hooking->set, &round->pids, on_attached);
	/* A set-user-ID program, such as sudo, passes no events on. Its children stay in a cgroup.
	 */
	hook_set_follow(&hooking->set, &round->pids, &round->news.forks, is_by_cgroup(hooking));
	return err;
}

static bool run_round(struct job *job)
{
	struct hooking *hooking = (struct hooking *)job;
	CLEANUP(hashmap_deinit) struct hashmap done = { 0 };

	hooking->round.has_met_writer = hook_set_forget_written(&hooking->set);
	list_target(hooking);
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

	vec_for_each(key, &round->searched)
		hashmap_put(&hooking->searched, *key);
	/* Even a file that only brief processes map must be met again before the next forgetting.
	 */
	if (round->forgets || round->has_met_writer)
		hashmap_deinit(&hooking->searched);
	hooking->news.is_incomplete |= round->has_met_writer;
	hooking->is_posted = false;
	round_deinit(round);
}

static void list_named_pids(const struct hooking *hooking, pid_list *out)
{
	tracker_pids(hooking->tracker, out);
	vec_for_each(pid, &hooking->selection->pids) {
		if (!pid_list_has(out, *pid))
			vec_push(out, *pid);
	}
	remove_own_pid(out);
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
	if (scope_is_by_pid(hooking->selection->scope))
		list_named_pids(hooking, &hooking->round.pids);
	if (kind_of(hooking) == SCOPE_COMMAND)
		return find_in_command(hooking, forecast);
	hooking->round.news.is_incomplete = true;
	list_target(hooking);
	search_files(hooking, &done);
	err = kind_of(hooking) == SCOPE_PIDS ? refuse_hookless(&done) : 0;
	if (!err)
		note_mapped(hooking, &done);
	return err;
}

static void tell_of_idle_events(const struct hook_set *set, bool has_ended)
{
	static const char *const places[HOOKED_COUNT] = {
		[HOOKED_ALLOC] =
			"no runtime whose objects can be sampled; for native code, use -e malloc",
		[HOOKED_MALLOC] = "no allocator that unspool knows",
		[HOOKED_LEAK] = "no allocator that unspool knows",
		[HOOKED_EXCEPTION] = "no Java, C++ or Python runtime",
	};

	for (int event = 0; event < HOOKED_COUNT; event++) {
		if ((set->events & ~set->served & ~set->explained) >> event & 1)
			log_warning("-e %s found nothing to sample%s: the target %s %s",
				    hooked_event_name(event), has_ended ? "" : " yet",
				    has_ended ? "ran" : "runs", places[event]);
	}
}

int hooking_start(struct hooking *hooking)
{
	int err;

	/* A process may have forked while the files were searched. */
	if (kind_of(hooking) == SCOPE_PIDS) {
		tracker_read_records(hooking->tracker, clock_now());
		hooking->round.pids.count = 0;
		list_named_pids(hooking, &hooking->round.pids);
	}
	err = attach(hooking, NULL);
	finish_round(&hooking->job);
	/* The agent's end may be weeks away. */
	if (hooking->services->is_long_run && kind_of(hooking) != SCOPE_COMMAND)
		tell_of_idle_events(&hooking->set, false);
	return scope_is_by_pid(hooking->selection->scope) ? err : 0;
}

static void post_round(struct hooking *hooking, bool forgets)
{
	hooking->round = (struct round){ .news = hooking->news, .forgets = forgets };
	hooking->round.news.is_incomplete |= forgets;
	hooking->news = (struct news){ 0 };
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
	bool is_open_ended = is_long_run || !scope_is_by_pid(hooking->selection->scope);
	u64 now = clock_now(), period = is_long_run ? FRUGAL_ROUND_PERIOD : ROUND_PERIOD;
	bool forgets = is_open_ended && now >= hooking->forgot_at + FORGET_PERIOD;
	/* With a cgroup, most records are of other processes, and each round lists its members. */
	bool is_urgent = hooking->news.mappings.count && !is_by_cgroup(hooking);

	if (hooking->is_posted || (!is_urgent && now < hooking->posted_at + period))
		return;
	hooking->forgot_at = forgets ? now : hooking->forgot_at;
	post_round(hooking, forgets);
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
	const struct hook_set *set = &hooking->set;
	u64 deadline;

	hooking_stop(hooking);
	deadline = clock_now() + LAST_ROUND_PATIENCE;
	if (await_round(hooking, deadline))
		post_round(hooking, false);
	if (!await_round(hooking, deadline))
		return true;
	log_flush();
	tell_of_idle_events(set, true);
	return set->served & set->events;
}
