#include "runtime/go/goroutines.h"

#define READ_TRIES 3

/* The labels of one task. They point into `texts`. */
struct task_labels {
	struct label items[SAMPLE_LABEL_LIMIT];
	size_t count;
	char texts[SAMPLE_LABELS_SIZE + 1];
};

static size_t count_places(void *state, bool wants_all UNUSED, const char **why)
{
	struct goroutines *go = state;
	bool was_known = go->list.status_offset;
	size_t count = go_list_count(&go->list, why);

	/* The table needs relocations, which are certain to be done once there are goroutines. */
	if (count && !was_known)
		go_reasons_find(&go->reasons, go->list.memory, go->list.program, go->list.bias);
	return count;
}

static bool is_mutex_reason(const char *reason)
{
	return starts_with(reason, "sync.Mutex.") || starts_with(reason, "sync.RWMutex.");
}

/* All that the goroutine's record tells. Its stack is still to be read. */
static struct parked_task task_of(struct goroutines *go, const struct goroutine *goroutine)
{
	struct parked_task task = { .id = goroutine->id, .outcome = STOP_TASK_CHANGED };

	task.is_ready = goroutine->status == GO_RUNNABLE || goroutine->status == GO_PREEMPTED;
	task.state = task.is_ready ? "runnable"
				   : go_reason_text(&go->reasons, go->list.memory,
						    goroutine->wait_reason);
	task.waits_for_lock = is_mutex_reason(task.state);
	return task;
}

static bool needs_stack_to_show_lock(const struct goroutines *go, const struct parked_task *task)
{
	return go->list.program->mutex_wait.end && !strcmp(task->state, "semacquire");
}

static bool is_wanted(const struct goroutines *go, const struct parked_task *task,
		      const struct task_reader *reader)
{
	return !reader->wants_only_locks || task->waits_for_lock ||
	       needs_stack_to_show_lock(go, task);
}

static bool is_in_mutex_wait(const struct goroutines *go, const struct walk *w)
{
	const struct address_range *wait = &go->list.program->mutex_wait;

	/* The callees are gopark() and semacquire1(), and goparkunlock() if it is not inlined. */
	for (u32 i = 0; i < MIN(w->at.depth, 4); i++) {
		if (w->frames[i].address - go->list.bias - wait->start < wait->end - wait->start)
			return true;
	}
	return false;
}

/* Go's own profile leaves out the runtime's goroutines, but not while one runs a finalizer. */
static bool is_runtimes_own(const struct goroutines *go, const struct walk *w)
{
	for (u32 i = 0; i < w->at.depth; i++) {
		if (!go_program_is_runtime_code(go->list.program,
						frame_instruction(&w->frames[i]) - go->list.bias))
			return false;
	}
	return walk_outcome(&w->at) == STOP_ROOT;
}

static struct walk *walk_stack_of(const struct goroutine *goroutine, struct task_reader *reader)
{
	struct registers registers = { .r[REG_SP] = goroutine->sp,
				       .pc = goroutine->pc,
				       .unknown = REG_ALL & ~(1U << REG_SP) };
	struct walk *w;

	if (goroutine->link)
		go_set_link(&registers, goroutine->link);
	w = reader->begin(reader, &registers);
	w->at.exact = goroutine->is_new;
	reader->run(reader);
	return w;
}

/* The entries are all of SAMPLE_LABEL_TEXT. The head of each makes room for a NUL before it. */
static void read_labels(const struct goroutines *go, const struct goroutine *goroutine,
			struct walk *w, struct task_labels *out)
{
	size_t end;

	w->labels[0] = 0;
	go_add_labels(w, goroutine->labels, go->list.program->labels.is_map);
	end = 1 + w->labels[0];
	memcpy(out->texts, w->labels, end);
	out->count = 0;
	for (size_t at = 1; at < end && out->count < SAMPLE_LABEL_LIMIT;) {
		const char *key = &out->texts[at + LABEL_ENTRY_HEAD];

		at += LABEL_ENTRY_HEAD + w->labels[at + 1];
		out->texts[at] = '\0';
		out->items[out->count++] = (struct label){ key, key + strlen(key) + 1 };
	}
}

/* False if the goroutine must be read again. */
static bool try_to_add(struct goroutines *go, const struct goroutine *goroutine,
		       struct task_reader *reader)
{
	struct parked_task task = task_of(go, goroutine);
	struct task_labels labels;
	struct walk *w;

	if (!goroutine->is_parked || !goroutine->is_sound || !is_wanted(go, &task, reader))
		return false;
	w = walk_stack_of(goroutine, reader);
	read_labels(go, goroutine, w, &labels);
	if (!go_list_is_unchanged(&go->list, goroutine))
		return false;
	if (is_runtimes_own(go, w))
		return true;
	task.waits_for_lock |= needs_stack_to_show_lock(go, &task) && is_in_mutex_wait(go, w);
	task.frames = w->frames;
	task.depth = w->at.depth;
	task.outcome = walk_outcome(&w->at);
	task.labels = labels.items;
	task.label_count = labels.count;
	reader->add(reader, &task);
	return true;
}

/* The first look decides whether a goroutine counts, or short waits would weigh too little. */
static void read_place(void *state, size_t place, struct task_reader *reader)
{
	struct goroutines *go = state;
	struct goroutine goroutine;
	struct parked_task first;

	if (!go_list_read(&go->list, place, &goroutine) || !goroutine.is_parked)
		return;
	first = task_of(go, &goroutine);
	if (!is_wanted(go, &first, reader))
		return;
	for (int tries = 1; !try_to_add(go, &goroutine, reader); tries++) {
		if (tries == READ_TRIES || !go_list_read(&go->list, place, &goroutine)) {
			reader->add(reader, &first);
			return;
		}
	}
}

const struct task_ops goroutine_ops = {
	.singular = "goroutine",
	.plural = "goroutines",
	.count_places = count_places,
	.read_place = read_place,
};
