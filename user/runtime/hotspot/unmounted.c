/*
 * A thread may wake while it is read. So its state and the bytes of its chunks are read before and
 * after the walk, and must be equal.
 */
#include "arch/thread_registers.h"
#include "runtime/hotspot/unmounted.h"

#include <xxhash.h>

#include "runtime/hotspot/lock_class.h"

#define READ_TRIES 4
#define MAX_CHUNKS 64
#define MAX_HASHED (1 << 16) /* bytes of a chunk, from its innermost frame */
#define MAX_YIELDS 1024
#define STATE_SUSPENDED (1 << 8) /* a debugger adds this to a state */
/* In an ObjectWaiter, which the VM's tables leave out (objectMonitor.hpp, JDK 24 and 25). */
#define WAITER_THREAD 24
#define WAITER_MONITOR 32

enum waiting {
	FOR_EVENT,
	FOR_BLOCKER, /* which may be a lock */
	FOR_MONITOR,
	FOR_CARRIER,
	FOR_FIRST_CARRIER,
};

struct virtual_state {
	const char *constant; /* in VirtualThread; the numbers differ between releases */
	const char *text;
	enum waiting waits;
	bool is_preempted; /* the VM froze it at a monitor, with no call of yield */
};

static const struct virtual_state known_states[] = {
	{ "STARTED", "runnable", FOR_FIRST_CARRIER, false },
	{ "RUNNABLE", "runnable", FOR_CARRIER, false },
	{ "UNPARKED", "runnable", FOR_CARRIER, false },
	{ "YIELDED", "runnable", FOR_CARRIER, false },
	{ "UNBLOCKED", "runnable", FOR_CARRIER, true },
	{ "PARKED", "waiting", FOR_BLOCKER, false },
	{ "TIMED_PARKED", "timed waiting", FOR_BLOCKER, false },
	{ "WAIT", "waiting", FOR_EVENT, true },
	{ "TIMED_WAIT", "timed waiting", FOR_EVENT, true },
	{ "BLOCKED", "blocked", FOR_MONITOR, true },
};

/* The frames in one StackChunk. */
struct chunk {
	u64 address, top, end;
	u64 pc;
};

struct snapshot {
	u64 thread, id;
	u64 blocker; /* the object that it is parked on, or 0 */
	const struct virtual_state *state;
	bool waits_for_lock;
	enum stop_reason outcome;
	u64 digest; /* of the chunks' addresses and frames */
	u32 chunk_count;
	struct chunk chunks[MAX_CHUNKS];
};

void unmounted_deinit(struct unmounted *unmounted)
{
	hashmap_deinit(&unmounted->yields);
}

bool unmounted_may_exist(struct unmounted *unmounted)
{
	const struct vm *vm = unmounted->fields->vm;
	u64 mirror;

	if (unmounted->is_in_use)
		return true;
	if (!unmounted->ready_at) {
		unmounted->class = heap_find_class(vm, "java/lang/VirtualThread");
		unmounted->ready_at = heap_field_offset(vm, unmounted->class, "VTHREAD_SCOPE");
	}
	mirror = unmounted->ready_at ? heap_mirror(vm, unmounted->class) : 0;
	if (!mirror || !heap_reference(vm, mirror + unmounted->ready_at))
		return false;
	memset(unmounted->states, 0, sizeof(unmounted->states));
	for (size_t i = 0; i < ARRAY_SIZE(known_states); i++) {
		u32 offset = heap_field_offset(vm, unmounted->class, known_states[i].constant);
		u32 number = offset ? reader_u32(vm->reader, mirror + offset) : 0;

		if (number && number < VIRTUAL_STATE_COUNT)
			unmounted->states[number] = &known_states[i];
	}
	return true;
}

void unmounted_forget_addresses(struct unmounted *unmounted)
{
	unmounted->empty_name = unmounted->epoch = unmounted->method_epoch = 0;
}

static u64 hash_memory(struct reader *reader, u64 start, u64 end, u64 seed)
{
	u8 bytes[8 * READER_PAGE_SIZE];

	for (u64 at = start; at < MIN(end, start + MAX_HASHED); at += sizeof(bytes)) {
		size_t size = MIN(end - at, sizeof(bytes));

		if (reader_read(reader, at, bytes, size)) {
			reader->failed = true;
			break;
		}
		seed = XXH3_64bits_withSeed(bytes, size, seed);
	}
	return seed;
}

/* Adds the chunk unless it is empty. False if it makes no sense. */
static bool read_chunk(const struct vm *vm, u64 address, struct snapshot *snapshot)
{
	const struct hotspot_continuation_fields *at = &vm->tables.continuations.fields;
	u32 size = reader_u32(vm->reader, address + at->chunk_size);
	u32 sp = reader_u32(vm->reader, address + at->chunk_sp);
	u32 end = at->chunk_bottom ? reader_u32(vm->reader, address + at->chunk_bottom)
				   : size - reader_u32(vm->reader, address + at->chunk_arguments);
	struct chunk chunk = { .address = address,
			       .top = address + at->chunk_stack + sp * 8ULL,
			       .end = address + at->chunk_stack + end * 8ULL };
	u64 record = chunk.top - FRAME_RECORD_SIZE;

	if (sp > size || end > size)
		return false;
	if (sp >= end)
		return true;
	chunk.pc = arch_plain_address(reader_u64(vm->reader, record + FRAME_RECORD_RETURN),
				      arch_unused_address_bits());
	snapshot->digest = hash_memory(vm->reader, record, chunk.end, snapshot->digest ^ chunk.top);
	snapshot->chunks[snapshot->chunk_count++] = chunk;
	return chunk.pc >= vm->tables.code_start && chunk.pc < vm->tables.code_end;
}

static enum stop_reason read_chunks(struct fields *fields, u64 chunk, struct snapshot *snapshot)
{
	for (int i = 0; chunk; i++) {
		u64 parent_at = field_address(fields, chunk, FIELD_CHUNK_PARENT);

		if (i == MAX_CHUNKS)
			return STOP_DEPTH;
		if (!parent_at || !read_chunk(fields->vm, chunk, snapshot))
			return STOP_TASK_CHANGED;
		chunk = heap_reference(fields->vm, parent_at);
	}
	return !snapshot->chunk_count == (snapshot->state->waits == FOR_FIRST_CARRIER)
		       ? STOP_ROOT
		       : STOP_TASK_CHANGED;
}

/* False if the thread is to be left out. */
static bool take_snapshot(struct unmounted *unmounted, u64 slot, bool wants_only_locks,
			  struct snapshot *out)
{
	struct fields *fields = unmounted->fields;
	u64 thread = heap_reference(fields->vm, slot), continuation;
	u32 state = field_number(fields, thread, FIELD_VIRTUAL_STATE, 4) & ~STATE_SUSPENDED;

	/* Whatever is no thread lies where the collector has taken one away. */
	if (!field_address(fields, thread, FIELD_THREAD_ID))
		fields->vm->reader->failed = true;
	if (state >= VIRTUAL_STATE_COUNT || !unmounted->states[state])
		return false;
	memset(out, 0, offsetof(struct snapshot, chunks));
	out->thread = thread;
	out->id = field_number(fields, thread, FIELD_THREAD_ID, 8);
	out->state = unmounted->states[state];
	if (out->state->waits == FOR_BLOCKER)
		out->blocker = field_object(fields, thread, FIELD_THREAD_BLOCKER);
	out->waits_for_lock =
		out->state->waits == FOR_MONITOR || fields_is_lock(fields, out->blocker);
	if (wants_only_locks && !out->waits_for_lock)
		return false;
	continuation = field_object(fields, thread, FIELD_VIRTUAL_CONTINUATION);
	out->outcome = read_chunks(
		fields, field_object(fields, continuation, FIELD_CONTINUATION_TAIL), out);
	return true;
}

static bool are_equal(const struct snapshot *a, const struct snapshot *b)
{
	return a->id == b->id && a->state == b->state && a->waits_for_lock == b->waits_for_lock &&
	       a->outcome == b->outcome && a->digest == b->digest;
}

/*
 * Appends the chunk's frames. The step's epochs cost six reads, so one walk passes them to the
 * next.
 */
static enum stop_reason walk_chunk(struct unmounted *unmounted, const struct chunk *chunk,
				   struct task_reader *reader, frame_list *frames)
{
	struct registers registers = { .pc = chunk->pc,
				       .r[REG_SP] = chunk->top,
				       .r[REG_FP] = chunk->top - FRAME_RECORD_SIZE,
				       .unknown = REG_ALL & ~(1U << REG_SP | 1U << REG_FP) };
	struct walk *walk = reader->begin(reader, &registers);
	struct hotspot_cursor *cursor = (struct hotspot_cursor *)walk->at.side[OWNER_HOTSPOT];

	walk->at.exact = false;
	walk->at.spilled = 1U << REG_FP;
	walk->at.entered = 1U << OWNER_HOTSPOT;
	*cursor = (struct hotspot_cursor){ .is_unmounted = true,
					   .chunk = chunk->address,
					   .chunk_end = chunk->end,
					   .has_epoch = unmounted->epoch,
					   .has_method_epoch = unmounted->method_epoch,
					   .epoch = unmounted->epoch,
					   .method_epoch = unmounted->method_epoch };
	reader->run(reader);
	unmounted->epoch = cursor->epoch;
	unmounted->method_epoch = cursor->method_epoch;
	memcpy(vec_extend(frames, walk->at.depth), walk->frames,
	       walk->at.depth * sizeof(struct frame));
	return walk_outcome(&walk->at);
}

static enum stop_reason walk_chunks(struct unmounted *unmounted, const struct snapshot *snapshot,
				    struct task_reader *reader, frame_list *frames)
{
	size_t limit = frames->count + WALK_MAX_FRAMES;

	for (u32 i = 0; i < snapshot->chunk_count; i++) {
		enum stop_reason outcome =
			walk_chunk(unmounted, &snapshot->chunks[i], reader, frames);

		if (frames->count > limit) {
			frames->count = limit;
			return STOP_DEPTH;
		}
		if (outcome != STOP_ROOT)
			return outcome;
	}
	return snapshot->outcome;
}

static bool is_named_yield(struct nmethods *nmethods, const struct frame *frame)
{
	struct symbol_list symbols = { 0 };
	const struct method *method;
	const char *name = NULL;
	bool is_yield;

	if (frame->kind == HOTSPOT_INTERPRETED) {
		method = methods_read(nmethods->methods, frame->address);
		name = method ? method->name : NULL;
	} else if (nmethods_symbolize(nmethods, frame, &symbols) && symbols.symbols.count) {
		name = symbols.symbols.items[0].name;
	}
	is_yield = name && !strcmp(name, "jdk.internal.vm.Continuation.yield0");
	symbol_list_deinit(&symbols);
	return is_yield;
}

/*
 * A thread that wakes every few microseconds can look parked in both snapshots, and be running when
 * each reads its chunks. They then lack the innermost frame, which is thawed first.
 */
static bool is_yield(struct unmounted *unmounted, const struct frame *frame)
{
	u64 key = XXH3_64bits(frame, sizeof(*frame));
	bool had_failed = unmounted->fields->vm->reader->failed, found;

	if (hashmap_find(&unmounted->yields, key))
		return true;
	found = is_named_yield(unmounted->nmethods, frame);
	unmounted->fields->vm->reader->failed = had_failed;
	if (unmounted->yields.count >= MAX_YIELDS)
		hashmap_deinit(&unmounted->yields);
	if (found)
		hashmap_put(&unmounted->yields, key);
	return found;
}

/* Most have no name, and share one empty string. */
static char *read_name(struct unmounted *unmounted, u64 thread)
{
	u64 string = field_object(unmounted->fields, thread, FIELD_THREAD_NAME);
	char *name =
		string == unmounted->empty_name ? NULL : fields_text(unmounted->fields, string);

	if (!name)
		unmounted->empty_name = string;
	return name;
}

/* The object of the monitor that a thread waits to enter, or 0. */
static u64 find_monitor_object(struct fields *fields, u64 thread)
{
	const struct vm *vm = fields->vm;
	u64 waiter = field_number(fields, thread, FIELD_VIRTUAL_WAITER, 8);
	bool had_failed = vm->reader->failed;
	u64 object = 0;

	if (waiter && heap_root(vm, waiter + WAITER_THREAD, true) == thread)
		object = heap_root(vm,
				   reader_u64(vm->reader, waiter + WAITER_MONITOR) +
					   vm_constant(vm, "ObjectMonitor::_object"),
				   true);
	/* The VM frees a waiter once it has the monitor, and this one may be of another form. */
	object = vm->reader->failed ? 0 : object;
	vm->reader->failed = had_failed;
	return object;
}

/* For `-e lock`. */
static void add_lock_class(struct fields *fields, const struct snapshot *snapshot,
			   frame_list *frames, size_t first)
{
	u64 lock = snapshot->blocker ?: find_monitor_object(fields, snapshot->thread);
	size_t depth = frames->count - first;

	if (!depth || depth == WALK_MAX_FRAMES || !lock)
		return;
	vec_extend(frames, 1);
	memmove(&frames->items[first + 1], &frames->items[first], depth * sizeof(struct frame));
	frames->items[first] = lock_class_frame(fields->vm, lock);
}

bool unmounted_read(struct unmounted *unmounted, u64 slot, struct task_reader *reader,
		    frame_list *frames, struct parked_task *out)
{
	struct reader *memory = unmounted->fields->vm->reader;
	struct snapshot snapshots[2], *now = &snapshots[0];
	enum stop_reason outcome = STOP_TASK_CHANGED;
	size_t first = frames->count;

	if (!take_snapshot(unmounted, slot, reader->wants_only_locks, now))
		return false;
	for (int i = 1; i <= READ_TRIES && outcome == STOP_TASK_CHANGED && !memory->failed; i++) {
		const struct snapshot *before = now;

		outcome = walk_chunks(unmounted, before, reader, frames);
		reader_forget_pages(memory);
		now = &snapshots[i % 2];
		if (!take_snapshot(unmounted, slot, reader->wants_only_locks, now)) {
			frames->count = first;
			return false;
		}
		if (!are_equal(before, now) ||
		    (frames->count > first && !now->state->is_preempted &&
		     !is_yield(unmounted, &frames->items[first])))
			outcome = STOP_TASK_CHANGED;
		if (outcome == STOP_TASK_CHANGED)
			frames->count = first;
	}
	if (reader->wants_only_locks)
		add_lock_class(unmounted->fields, now, frames, first);
	*out = (struct parked_task){ .id = now->id,
				     .name = read_name(unmounted, now->thread),
				     .state = now->state->text,
				     .is_ready = now->state->waits >= FOR_CARRIER,
				     .waits_for_lock = now->waits_for_lock,
				     .depth = frames->count - first,
				     .outcome = outcome };
	return true;
}
