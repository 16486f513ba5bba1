/*
 * A coroutine or generator holds its frame. While it awaits, the object that it awaits is on top of
 * that frame's stack of values:
 *
 *   task -> coroutine -> asend -> async generator -> coroutine -> the iterator of a future
 */
#include "runtime/cpython/await_chain.h"

#include "walk.h"

#define CODE_UNIT 2	     /* bytes of an instruction: its operation, and its argument */
#define RESUME_AFTER_AWAIT 2 /* the least argument of a RESUME that follows no plain yield */
#define LINK_LIMIT (2 * WALK_MAX_FRAMES)

static u8 watch_byte(struct asyncio *asyncio, u64 address)
{
	return asyncio_watch(asyncio, address & ~7ULL) >> (address & 7) * 8;
}

/* A free-threaded build runs copies of the bytecode, which are listed behind their count. */
static u64 bytecode_of(const struct cpython_objects *objects, u64 frame, u64 code)
{
	const struct cpython_offsets *at = &objects->heap->layout->at;
	u64 copy = at->frame_copy ? reader_u32(objects->heap->reader, frame + at->frame_copy) : 0;

	if (!copy)
		return code + at->code_bytecode;
	return cpython_peek(objects, cpython_peek(objects, code + at->code_copies) +
					     (1 + copy) * sizeof(u64));
}

static bool push_frame(struct asyncio *asyncio, u64 frame, struct await_chain *chain,
		       frame_list *frames)
{
	const struct cpython_offsets *at = &asyncio->objects->heap->layout->at;
	u64 code = CPYTHON_UNTAG(asyncio_watch(asyncio, frame + at->frame_code));
	u64 instruction = asyncio_watch(asyncio, frame + at->frame_instruction) -
			  bytecode_of(asyncio->objects, frame, code);
	struct code_facts facts = asyncio_code_facts(asyncio, code);

	if (!facts.identity)
		return false;
	vec_push(frames, { .address = code,
			   .data = MIN(instruction, CPYTHON_NO_INSTRUCTION),
			   .identity = facts.identity,
			   .owner = OWNER_CPYTHON,
			   .kind = CPYTHON_CODE_AND_NAME });
	chain->role = facts.role;
	chain->locals = frame + asyncio->objects->release->heap.frame_locals;
	return true;
}

/* Before 3.13 a generator's state does not tell `yield from` from `yield`. */
static bool only_yields(const struct cpython_objects *objects, u64 frame)
{
	u64 last = cpython_peek(objects, frame + objects->heap->layout->at.frame_instruction);

	return objects->release->minor < 13 &&
	       reader_u8(objects->heap->reader, last + CODE_UNIT + 1) < RESUME_AFTER_AWAIT;
}

static u64 awaited_by(struct asyncio *asyncio, u64 frame)
{
	const struct cpython_release *release = asyncio->objects->release;
	u64 top = cpython_peek(asyncio->objects, frame + release->heap.frame_top);

	/* Before 3.14 the top is a count, and no pointer. */
	if (release->minor < 14)
		top = frame + release->heap.frame_locals + (u32)top * sizeof(u64);
	/* Since 3.15 an index lies above the object. */
	top -= (release->minor >= 15 ? 2 : 1) * sizeof(u64);
	return CPYTHON_UNTAG(asyncio_watch(asyncio, top));
}

/* Takes one object of the chain, and returns the next, or 0. */
static u64 follow(struct asyncio *asyncio, u64 object, bool is_first, struct await_chain *chain,
		  frame_list *frames)
{
	const struct cpython_object_offsets *in = &asyncio->objects->release->heap;
	enum cpython_class class = cpython_class_of(asyncio->objects, object);
	u64 frame = object + in->generator_frame;
	u8 state;

	if (class == CLASS_AWAIT_WRAPPER)
		return asyncio_watch(asyncio, cpython_body(asyncio->objects, object));
	if (class != CLASS_COROUTINE && class != CLASS_GENERATOR) {
		if (class != CLASS_FUTURE_ITERATOR)
			chain->outcome = STOP_VM_GAP;
		return 0;
	}
	state = watch_byte(asyncio, object + in->generator_state);
	if (state != in->state_created && state != in->state_suspended &&
	    state != in->state_delegating) {
		chain->is_running = is_first;
		chain->outcome = STOP_TASK_CHANGED;
		return 0;
	}
	if (!push_frame(asyncio, frame, chain, frames)) {
		chain->outcome = STOP_TASK_CHANGED;
		return 0;
	}
	if (state != in->state_delegating ||
	    (class == CLASS_GENERATOR && only_yields(asyncio->objects, frame)))
		return 0;
	return awaited_by(asyncio, frame);
}

struct await_chain await_chain_read(struct asyncio *asyncio, u64 task, frame_list *frames)
{
	u64 object = asyncio_watch(asyncio, cpython_body(asyncio->objects, task) +
						    asyncio->layout->coroutine);
	struct await_chain chain = { .is_running = !object, .outcome = STOP_ROOT };
	size_t first = frames->count;

	for (int i = 0; object && i < LINK_LIMIT; i++)
		object = follow(asyncio, object, frames->count == first, &chain, frames);
	if (object)
		chain.outcome = STOP_DEPTH;
	for (size_t low = first, high = frames->count; low + 1 < high; low++, high--) {
		struct frame outer = frames->items[low];

		frames->items[low] = frames->items[high - 1];
		frames->items[high - 1] = outer;
	}
	return chain;
}
