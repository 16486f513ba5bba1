#include "runtime/hotspot/tasks.h"

#include "runtime/common/code_cache.h"

#define READ_TRIES 4
#define MAX_FRAMES (1 << 20) /* in one place */
/*
 * A pause of the collector is waited for so long before a round, within one, and in a full listing.
 */
#define PATIENCE_BEFORE_ROUND (5 * MILLISECOND)
#define PATIENCE_IN_ROUND SECOND
#define PATIENCE_FOR_ALL (10 * SECOND)
/*
 * A concurrent collector gives no sign when it frees an old copy, so no address is used for long.
 */
#define ADDRESS_LIFETIME MILLISECOND

/* The tasks of one place, whose frames follow one another in `frames`. */
struct reading {
	VEC(struct parked_task) tasks;
	frame_list frames;
};

void tasks_init(struct tasks *tasks, struct fields *fields, struct nmethods *nmethods)
{
	*tasks = (struct tasks){ .fields = fields,
				 .containers.fields = fields,
				 .unmounted = { .fields = fields, .nmethods = nmethods } };
}

void tasks_deinit(struct tasks *tasks)
{
	containers_deinit(&tasks->containers);
	unmounted_deinit(&tasks->unmounted);
}

size_t tasks_memory(const struct tasks *tasks)
{
	return containers_memory(&tasks->containers) + table_memory(&tasks->unmounted.yields);
}

/* No thread runs during a pause, so what is read right after it holds for the pause too. */
static bool start_afresh(struct tasks *tasks)
{
	const struct vm *vm = tasks->fields->vm;

	tasks->seen_at = 0;
	if (!collector_await(&tasks->collector, vm, tasks->patience, &tasks->seen))
		return false;
	tasks->seen_at = clock_now();
	containers_forget_addresses(&tasks->containers);
	unmounted_forget_addresses(&tasks->unmounted);
	fields_refresh(tasks->fields);
	vm->reader->failed = false;
	return true;
}

/* Whether all that was read since start_afresh() can be trusted. */
static bool has_held(struct tasks *tasks)
{
	const struct vm *vm = tasks->fields->vm;

	reader_forget_pages(vm->reader);
	return !vm->reader->failed && !collector_has_moved_on(&tasks->collector, vm, &tasks->seen);
}

static void reading_clear(struct reading *reading)
{
	vec_for_each(task, &reading->tasks)
		free((char *)task->name);
	vec_free(&reading->tasks);
	vec_free(&reading->frames);
}

static void read_threads(struct tasks *tasks, size_t place, struct task_reader *reader,
			 struct reading *out)
{
	AUTO_VEC member_list members = { 0 };
	u64 deadline = clock_now() + PLACE_TIME_LIMIT;
	struct parked_task task;

	containers_list(&tasks->containers, place, reader ? &members : NULL);
	vec_for_each(member, &members) {
		if (out->frames.count > MAX_FRAMES || clock_now() > deadline) {
			tasks->fields->vm->reader->failed = true;
			return;
		}
		if (unmounted_read(&tasks->unmounted, member->slot, reader, &out->frames, &task))
			vec_push(&out->tasks, task);
	}
}

/* False if the last reading cannot be trusted. With no `reader`, it only looks for large sets. */
static bool read_steadily(struct tasks *tasks, size_t place, struct task_reader *reader,
			  struct reading *out)
{
	READER_CACHE_PAGES(tasks->fields->vm->reader);

	for (int i = 0; i < READ_TRIES; i++) {
		if ((i || clock_now() > tasks->seen_at + ADDRESS_LIFETIME) && !start_afresh(tasks))
			return false;
		reading_clear(out);
		read_threads(tasks, place, reader, out);
		if (has_held(tasks))
			return true;
	}
	return false;
}

void tasks_read_place(struct tasks *tasks, size_t place, struct task_reader *reader)
{
	struct reading reading = { 0 };
	bool is_trusted = read_steadily(tasks, place, reader, &reading);
	size_t first = 0;

	vec_for_each(task, &reading.tasks) {
		struct parked_task changed = { .state = task->state,
					       .is_ready = task->is_ready,
					       .waits_for_lock = task->waits_for_lock,
					       .outcome = STOP_TASK_CHANGED };

		task->frames = task->depth ? &reading.frames.items[first] : NULL;
		first += task->depth;
		reader->add(reader, is_trusted ? task : &changed);
	}
	reading_clear(&reading);
}

static const char *find_obstacle(const struct vm *vm)
{
	if (vm->forwarding.kind == FORWARDING_UNKNOWN)
		return "this JVM's ZGC keeps its forwarding tables in an unknown form";
	if (!vm->tables.continuations.fields.thread_id)
		return "this JVM keeps frozen frames in an unknown form";
	return NULL;
}

/* False if the collector gave no chance to. */
static bool begin_round(struct tasks *tasks, bool wants_all)
{
	const struct vm *vm = tasks->fields->vm;

	READER_CACHE_PAGES(vm->reader);
	for (int i = 0; i < READ_TRIES && start_afresh(tasks); i++) {
		bool may_exist = unmounted_may_exist(&tasks->unmounted);

		if (may_exist && !find_obstacle(vm))
			containers_begin_round(&tasks->containers, wants_all);
		if (has_held(tasks)) {
			tasks->unmounted.is_in_use = may_exist;
			return true;
		}
	}
	return false;
}

size_t tasks_count_places(struct tasks *tasks, bool wants_all, const char **why)
{
	const struct vm *vm = tasks->fields->vm;
	size_t place;

	tasks->patience = wants_all ? PATIENCE_FOR_ALL : PATIENCE_BEFORE_ROUND;
	if (!begin_round(tasks, wants_all)) {
		if (wants_all)
			*why = "the JVM's heap could not be read between collections";
		return !wants_all && tasks->unmounted.is_in_use ? TASKS_LATER : 0;
	}
	if (!tasks->unmounted.is_in_use)
		return 0;
	if (find_obstacle(vm)) {
		*why = find_obstacle(vm);
		return 0;
	}
	if (!containers_track_all(&tasks->containers))
		*why = "with -Djdk.trackAllThreads=false, only those of executors and scopes are found";
	tasks->patience = wants_all ? PATIENCE_FOR_ALL : PATIENCE_IN_ROUND;
	while (containers_choose_scouted(&tasks->containers, &place))
		read_steadily(tasks, place, NULL, &(struct reading){ 0 });
	return tasks->containers.place_count;
}
