/*
 * Finds the code of the evaluation loop. Compilers move its rare paths far away, into parts that a
 * stripped binary does not name; but each has an FDE, and jumps lead there and back.
 */
#include "arch/instruction.h"
#include "runtime/cpython/layout.h"

#define PART_LIMIT 8
#define PART_SIZE_LIMIT (1 << 20)
#define CANDIDATE_LIMIT 64
/* A part has hundreds. Data among the instructions may look like a few. */
#define JUMPS_BACK_NEEDED 4

typedef VEC(u64) address_list;

/* The targets of the jumps from a part to elsewhere. */
static void find_far_jumps(struct object *object, const struct code_range *part, address_list *out)
{
	u64 size = MIN(part->end - part->start, PART_SIZE_LIMIT);
	AUTO_FREE u8 *code = xcalloc(size + 1, 1);
	struct instruction in;

	if (object_read(object, part->start, code, size))
		return;
	for (u64 at = 0; at < size; at += in.size) {
		instruction_decode_into(code + at, size - at, part->start + at, &in);
		if ((in.operation == OP_JUMP || in.operation == OP_BRANCH) &&
		    (in.target < part->start || in.target >= part->end))
			vec_push(out, in.target);
	}
}

static bool covers(const range_list *ranges, u64 address)
{
	vec_for_each(range, ranges) {
		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

/* Another function may jump to the loop's first instruction, but only its own code past that. */
static bool jumps_into(struct object *object, const struct code_range *candidate,
		       const range_list *parts)
{
	AUTO_VEC address_list targets = { 0 };
	size_t jumps = 0;

	find_far_jumps(object, candidate, &targets);
	vec_for_each(target, &targets)
		jumps += *target != parts->items[0].start && covers(parts, *target);
	return jumps >= JUMPS_BACK_NEEDED;
}

void cpython_find_loop(struct object *object, range_list *out)
{
	AUTO_VEC range_list tried = { 0 };
	struct object_symbol loop;

	if (!object_find_symbol(object, "_PyEval_EvalFrameDefault", &loop) || !loop.size)
		return;
	vec_push(out,
		 (struct code_range){ .start = loop.address, .end = loop.address + loop.size });
	for (size_t i = 0; i < out->count; i++) {
		AUTO_VEC address_list targets = { 0 };

		find_far_jumps(object, &out->items[i], &targets);
		vec_for_each(target, &targets) {
			struct code_range part = { 0 };

			if (out->count == PART_LIMIT || tried.count == CANDIDATE_LIMIT)
				return;
			if (covers(out, *target) || covers(&tried, *target) ||
			    !object_function_bounds(object, *target, &part.start, &part.end))
				continue;
			vec_push(jumps_into(object, &part, out) ? out : &tried, part);
		}
	}
}
