#include "hostwalk/batch.h"

#include "copy/copy_loop.h"
#include "unwind/labels.h"

struct batch *batch_create(struct control *control, const struct store *store)
{
	struct batch *batch = aligned_alloc(__alignof__(*batch), sizeof(*batch));

	if (!batch)
		abort();
	memset(batch, 0, sizeof(*batch));
	batch->control = control;
	batch->host.store = store;
	batch->host.hands_over = true;
	return batch;
}

void batch_destroy(struct batch *batch)
{
	vec_free(&batch->records);
	free(batch);
}

static struct batch *batch_of(struct walk *w)
{
	return (struct batch *)w;
}

static void *add_record(struct batch *batch, enum event_type type, size_t size)
{
	u64 *words = (u64 *)vec_extend(&batch->records, sizeof(u64) + roundup(size, sizeof(u64)));

	words[0] = size;
	((struct event_head *)&words[1])->type = type;
	return &words[1];
}

static u8 *add_heap_piece(struct batch *batch, u64 address, size_t size)
{
	const size_t head = offsetof(struct heap_event, bytes);
	struct heap_event *piece = add_record(batch, EVENT_HEAP, head + size);

	piece->time = batch->sample.time;
	piece->address = address;
	return (u8 *)piece + head;
}

static u8 *add_stack_piece(struct batch *batch, u64 address, size_t size)
{
	const size_t head = offsetof(struct page_event, bytes);
	struct page_event *piece = add_record(batch, EVENT_PAGE, head + size);

	piece->address = address;
	return (u8 *)piece + head;
}

static bool add_if_readable(struct batch *batch, u64 address, size_t size,
			    u8 *(*add)(struct batch *batch, u64 address, size_t size))
{
	size_t before = batch->records.count;

	if (env_read(&batch->host.walk, address, add(batch, address, size), size))
		return true;
	batch->records.count = before;
	return false;
}

/* The functions from here to batch_add_heaps() are those that copy/copy.h declares. */

u64 stack_top(struct walk *w)
{
	return stack_top_given(w, batch_of(w)->main_stack_top);
}

static u64 *seen_entry(struct control *control, u64 hash)
{
	return &control->seen[hash % SEEN_SIZE];
}

bool batch_stack_is_known(struct control *control, u64 hash)
{
	return __atomic_load_n(seen_entry(control, hash), __ATOMIC_RELAXED) == hash;
}

bool copy_stack_was_sent(struct walk *w)
{
	return batch_stack_is_known(batch_of(w)->control, stack_hash(w));
}

/* A damaged heap must not make one sample larger than the queue. */
bool copy_has_room(struct walk *w)
{
	const struct batch *batch = batch_of(w);

	return batch->has_room && batch->records.count < batch->control->ring_size / 4;
}

int copy_bytes(struct walk *w, u64 address, u64 size)
{
	size = MIN(size, COPY_LIMIT);
	for (u64 done = 0; done < size; done += READ_BLOCK_SIZE) {
		if (!copy_has_room(w) ||
		    !add_if_readable(batch_of(w), address + done, MIN(size - done, READ_BLOCK_SIZE),
				     add_heap_piece))
			return false;
	}
	return true;
}

u64 copy_uint(struct walk *w, u64 address, u64 size)
{
	u64 value = 0;

	if (!copy_has_room(w) || !env_read(w, address, &value, size))
		return 0;
	memcpy(add_heap_piece(batch_of(w), address, size), &value, size);
	return value;
}

int copy_note(struct walk *w, u64 address, u64 word)
{
	if (!copy_has_room(w))
		return false;
	memcpy(add_heap_piece(batch_of(w), address, sizeof(word)), &word, sizeof(word));
	return true;
}

struct control *copy_control(struct walk *w)
{
	return batch_of(w)->control;
}

void batch_add_heaps(struct batch *batch)
{
	copy_heaps(&batch->host.walk, batch->sample.time);
}

void batch_add_labels(struct batch *batch)
{
	size_t size = walk_read_labels(&batch->host.walk);
	struct labels_event *event;

	if (!size)
		return;
	event = add_record(batch, EVENT_LABELS, offsetof(struct labels_event, labels) + size);
	event->time = batch->sample.time;
	memcpy(&event->labels, batch->host.walk.labels, size);
}

/* An unreadable block is skipped: a large buffer on the stack may end in a guard page. */
static void add_blocks(struct batch *batch, u64 from, u64 to)
{
	for (u64 size; from < to; from += size) {
		size = MIN(to - from, READ_BLOCK_SIZE - from % READ_BLOCK_SIZE);
		add_if_readable(batch, from, size, add_stack_piece);
	}
}

void batch_add_live_stack(struct batch *batch)
{
	struct walk *w = &batch->host.walk;
	u64 start = (walk_sp(w) - ARCH_RED_ZONE) & ~7ULL, top = stack_top(w);
	u64 end = MIN(top, start + (u64)STACK_COPY_BLOCKS * READ_BLOCK_SIZE);

	add_blocks(batch, start, end);
	add_blocks(batch, MAX(end, (top & ~7ULL) - (u64)STACK_TOP_BLOCKS * READ_BLOCK_SIZE), top);
}

void batch_add_stack(struct batch *batch, const struct piece *stack)
{
	if (stack->size)
		memcpy(add_stack_piece(batch, stack->start, stack->size), stack->bytes,
		       stack->size);
}

static void add_callers(struct batch *batch, u64 hash)
{
	u32 count = MAX(batch->host.walk.at.depth, 1) - 1;
	struct frames_event *event;

	if (!count)
		return;
	event = add_record(batch, EVENT_FRAMES, sizeof(*event) + count * sizeof(struct frame));
	event->count = count;
	event->hash = hash;
	memcpy(event + 1, &batch->host.walk.frames[1], count * sizeof(struct frame));
}

void batch_add_unfinished(struct batch *batch)
{
	struct walk *w = &batch->host.walk;

	for (u32 reg = 0; reg < REG_COUNT; reg++)
		walk_fetch_register(w, reg);
	((struct state_event *)add_record(batch, EVENT_STATE, sizeof(struct state_event)))->state =
		w->at;
	add_callers(batch, 0);
	batch->sample.flags |= SAMPLE_DEFERRED;
}

void batch_add_finished(struct batch *batch)
{
	add_callers(batch, stack_hash(&batch->host.walk));
}

void batch_add_sample(struct batch *batch)
{
	struct sample_event *sample = &batch->sample;
	size_t size = offsetof(struct sample_event, kernel) + sample->kernel_depth * sizeof(u64);

	describe_walk(&batch->host.walk, sample);
	memcpy(add_record(batch, EVENT_SAMPLE, size), sample, size);
}

/* Readers run side by side, so only here is it certain which sample of a stack comes first. */
static bool is_repeated(struct control *control, const struct frames_event *event)
{
	return event->head.type == EVENT_FRAMES && event->hash &&
	       __atomic_exchange_n(seen_entry(control, event->hash), event->hash,
				   __ATOMIC_RELAXED) == event->hash;
}

void batch_deliver(const u8 *records, size_t size, struct control *control,
		   void (*visit)(void *arg, const void *record, size_t size), void *arg)
{
	for (size_t at = 0; at < size;) {
		const u64 *words = (const u64 *)(records + at);

		if (!is_repeated(control, (const struct frames_event *)&words[1]))
			visit(arg, &words[1], words[0]);
		at += sizeof(u64) + roundup(words[0], sizeof(u64));
	}
}
