/*
 * __cxa_throw() marks a new exception with a constant, and its next call of any size raises it. In
 * libc++abi it has that constant itself. In libstdc++ it calls __cxa_init_primary_exception().
 */
#include "hooks/cxx_stripped.h"

#include "arch/probe_points.h"
#include "cxx_hooks.h"
#include "object/code_walk.h"

#define BLOCK_SIZE (1 << 20)
#define MARKER_LIMIT 64
/* In bytes. __cxa_throw() is smaller than this, and the function that raises is larger. */
#define THROW_SIZE 256

static void find_constant(struct object *object, u64 constant, address_list *out)
{
	AUTO_FREE u8 *block = xcalloc(BLOCK_SIZE + sizeof(constant), 1);
	u64 start, end;

	object_code_bounds(object, &start, &end);
	for (; start < end; start += BLOCK_SIZE) {
		size_t size = MIN(end - start, BLOCK_SIZE + sizeof(constant) - 1);
		size_t at = 0;

		if (object_read(object, start, block, size))
			continue;
		while (out->count < MARKER_LIMIT &&
		       (at = arch_find_constant(block, size, at, constant)) < size)
			vec_push(out, start + at++);
	}
}

static const struct code_part *small_function_at(struct file_code *code, u64 address)
{
	const struct code_part *part = file_code_part(code, address);

	return part && !part->is_guessed && part->end - part->start < THROW_SIZE ? part : NULL;
}

static bool returns(const struct code_part *part)
{
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		if (in.operation == OP_RETURN)
			return true;
	}
	return false;
}

/* The first large function that is called after `marked`, if that lies in __cxa_throw(). */
static u64 raise_after(struct file_code *code, u64 marked)
{
	const struct code_part *thrower = small_function_at(code, marked), *callee;
	struct instruction in;

	if (!thrower || returns(thrower))
		return 0;
	for (u64 at = thrower->start; at < thrower->end; at += in.size) {
		in = code_part_decode(thrower, at);
		if (at <= marked || in.operation != OP_CALL || small_function_at(code, in.target))
			continue;
		callee = file_code_part(code, in.target);
		return callee && !callee->is_guessed && callee->start == in.target ? in.target : 0;
	}
	return 0;
}

static u64 raise_after_call_of(struct probe_file *file, u64 marked)
{
	const struct code_part *marker = small_function_at(&file->code, marked);
	u64 raise = 0;

	if (!marker)
		return 0;
	vec_for_each(reference, probe_file_references(file)) {
		if (!raise && reference->target == marker->start &&
		    reference->kind == REFERENCE_CALL)
			raise = raise_after(&file->code, reference->place);
	}
	return raise;
}

u64 cxx_find_stripped_raise(struct probe_file *file, bool *can_throw)
{
	AUTO_VEC address_list marks = { 0 };
	u64 raise = 0;

	find_constant(file->object, CXX_CLASS_GNU, &marks);
	find_constant(file->object, CXX_CLASS_LLVM, &marks);
	*can_throw = marks.count;
	vec_for_each(mark, &marks)
		raise = raise ?: raise_after(&file->code, *mark);
	vec_for_each(mark, &marks)
		raise = raise ?: raise_after_call_of(file, *mark);
	return raise;
}
