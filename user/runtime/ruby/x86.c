#include "runtime/ruby/x86.h"

#include "base/cursor.h"

#define FUNCTION_SIZE_LIMIT (64 << 10)
#define REFERENCE_LIMIT 256
/* The loop has about 20 KB. */
#define LOOP_SIZE_LEAST (8 << 10)

#define CALL 0xe8
#define JMP 0xe9
#define MODRM_MASK 0xc7
#define MODRM_RIP 0x05

struct references {
	range_list callees;
	ruby_addresses data; /* most are real, and the rest do no harm */
};

static void references_deinit(struct references *references)
{
	vec_free(&references->callees);
	vec_free(&references->data);
}

/* Adds the targets of all that looks like an operand relative to the pc. */
static void find_references(struct object *object, struct code_range function,
			    struct references *out)
{
	u64 size = MIN(function.end - function.start, FUNCTION_SIZE_LIMIT);
	AUTO_FREE u8 *code = xcalloc(size + 1, 1);

	if (object_read(object, function.start, code, size))
		return;
	for (u64 i = 0; i + 5 <= size && out->callees.count < REFERENCE_LIMIT; i++) {
		u64 target = function.start + i + 5 + (s32)uint_at(code, size, i + 1, 4);
		struct code_range callee = { 0 };

		if ((code[i] & MODRM_MASK) == MODRM_RIP && target % 8 == 0 &&
		    out->data.count < REFERENCE_LIMIT)
			vec_push(&out->data, target);
		if ((code[i] == CALL || code[i] == JMP) &&
		    object_function_bounds(object, target, &callee.start, &callee.end) &&
		    callee.start == target)
			vec_push(&out->callees, callee);
	}
}

static bool find_function(struct object *object, const char *name, struct code_range *out)
{
	struct object_symbol symbol;

	if (!object_find_symbol(object, name, &symbol) || !symbol.size)
		return false;
	*out = (struct code_range){ .start = symbol.address, .end = symbol.address + symbol.size };
	return true;
}

/* vm_exec is a callee of rb_iseq_eval, and the loop is by far the largest that any of those has. */
bool ruby_find_loop(struct object *object, struct code_range *exec, struct code_range *loop)
{
	CLEANUP(references_deinit) struct references candidates = { 0 };
	struct code_range function;

	if (find_function(object, "rb_vm_exec", exec)) {
		if (find_function(object, "vm_exec_core", loop))
			return true;
		vec_push(&candidates.callees, *exec);
	} else if (find_function(object, "rb_iseq_eval", &function)) {
		find_references(object, function, &candidates);
	}
	*loop = (struct code_range){ 0 };
	vec_for_each(candidate, &candidates.callees) {
		CLEANUP(references_deinit) struct references next = { 0 };

		find_references(object, *candidate, &next);
		vec_for_each(callee, &next.callees) {
			if (callee->end - callee->start > loop->end - loop->start) {
				*exec = *candidate;
				*loop = *callee;
			}
		}
	}
	return loop->end - loop->start >= LOOP_SIZE_LEAST;
}

/* rb_id2str, or a function that it calls, refers to that member or to the start of its struct. */
void ruby_find_symbol_tables(struct object *object, ruby_addresses *out)
{
	CLEANUP(references_deinit) struct references found = { 0 };
	struct code_range function;

	if (!find_function(object, "rb_id2str", &function))
		return;
	find_references(object, function, &found);
	for (size_t i = 0, direct = found.callees.count; i < direct; i++)
		find_references(object, found.callees.items[i], &found);
	vec_for_each(address, &found.data) {
		vec_push(out, *address);
		vec_push(out, *address + 16);
	}
}

/* It begins with an entry, which saves r13, r12 and rbx, or in 3.1 with the matching exit. */
bool ruby_is_yjit_start(const struct memory *memory, u64 address)
{
	static const char *const starts[] = {
		"\x41\x55\x41\x54\x53",
		"\x55\x48\x89\xe5\x55\x41\x55\x41\x54\x53", /* --yjit-perf */
		"\x5b\x41\x5c\x41\x5d\xc3",
	};
	char code[16] = { 0 };

	if (memory_read(memory, address, code, sizeof(code) - 1))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (starts_with(code, starts[i]))
			return true;
	}
	return false;
}
