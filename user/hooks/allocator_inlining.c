#include "hooks/allocator_inlining.h"

#include "base/text.h"
#include "hooks/allocator_names.h"
#include "object/code_walk.h"

/* The instructions between a branch and the call of the slow path, which prepare its arguments. */
#define SETUP_LIMIT 8

void allocator_inlining_deinit(struct allocator_inlining *inlining)
{
	vec_free(&inlining->frees);
	free(inlining->unseen_malloc);
	free(inlining->unseen_free);
}

static bool may_prepare_call(const struct instruction *in)
{
	static const u8 operations[] = { OP_OTHER,    OP_PADDING, OP_JUMP, OP_SUM,   OP_SUM_SCALED,
					 OP_CONSTANT, OP_INSERT,  OP_LOAD, OP_STORE, OP_POP };

	return memchr(operations, in->operation, sizeof(operations));
}

/* The register whose value the code at an address passes straight to a call, or NO_REGISTER. */
static u8 register_passed(const struct code_part *part, u64 at, u64 call)
{
	u8 origins[REG_COUNT];

	for (int reg = 0; reg < REG_COUNT; reg++)
		origins[reg] = reg;
	for (int i = 0; i < SETUP_LIMIT && at != call && code_part_holds(part, at); i++) {
		struct instruction in = code_part_decode(part, at);
		u8 copied = in.operation == OP_SUM && !in.offset ? origins[in.from] : NO_REGISTER;
		u32 written = instruction_written_registers(&in);

		if (!may_prepare_call(&in))
			break;
		for (int reg = 0; reg < REG_COUNT; reg++) {
			if (written >> reg & 1)
				origins[reg] = reg == in.to ? copied : NO_REGISTER;
		}
		at = in.operation == OP_JUMP ? in.target : at + in.size;
	}
	return at == call ? origins[CALL_ARGUMENT(0)] : NO_REGISTER;
}

static void note_jump_targets(const struct code_part *part, struct hashmap *out)
{
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		if (in.operation == OP_BRANCH || in.operation == OP_JUMP)
			hashmap_put(out, in.target);
	}
}

/*
 * The fast path checks several things, and each check branches to the `call` of the slow path. Of a
 * row of them only the first needs a probe. False if there is none.
 */
static bool add_free(struct allocator_inlining *inlining, struct file_code *code,
		     const struct code_part *part, u64 call)
{
	CLEANUP(code_walk_deinit) struct code_walk walk = { .code = code };
	CLEANUP(hashmap_deinit) struct hashmap targets = { 0 };
	size_t earlier = inlining->frees.count;
	bool is_covered = false;
	struct instruction in;

	code_walk_function(&walk, part->start);
	note_jump_targets(part, &targets);
	for (u64 at = part->start; at < part->end; at += in.size) {
		u8 block;

		in = code_part_decode(part, at);
		is_covered &= !hashmap_find(&targets, at);
		if (in.operation != OP_BRANCH || is_covered || !code_walk_proves(&walk, at))
			continue;
		block = register_passed(part, at == call ? call : in.target, call);
		if (block == NO_REGISTER)
			block = register_passed(part, at + in.size, call);
		is_covered = block != NO_REGISTER;
		if (is_covered)
			vec_push(&inlining->frees, { at, block });
	}
	return inlining->frees.count > earlier;
}

/* Redis's wrappers take the size first, as malloc does. A clone, with its dot, may not. */
static bool add_wrapper(struct allocator_functions *functions, u64 address, const char *name)
{
	struct allocator_function wrapper = { .address = address };

	if (!(starts_with(name, "zmalloc") || starts_with(name, "ztrymalloc")) || strchr(name, '.'))
		return false;
	allocator_name_signature("malloc", INTERFACE_C, &wrapper.signature);
	if (!allocator_function_at(functions, address))
		vec_push(&functions->list, wrapper);
	vec_sort(&functions->list, compare_leading_u64);
	return true;
}

static void add_copy(struct allocator_inlining *inlining, struct allocator_functions *functions,
		     const struct slow_path *slow_path, u64 call)
{
	struct file_code *code = &functions->file->code;
	const struct code_part *part = file_code_part(code, call);
	AUTO_FREE char *name = file_code_name(code, call);
	char **unseen = slow_path->frees ? &inlining->unseen_free : &inlining->unseen_malloc;

	/* That is the slow path of jemalloc's own operator new. */
	if (!part || !name || strstr(name, "fallback"))
		return;
	if (slow_path->frees ? add_free(inlining, code, part, call)
			     : add_wrapper(functions, part->start, name))
		return;
	*unseen = *unseen ?: TAKE(name);
}

void allocator_inlining_init(struct allocator_inlining *inlining,
			     struct allocator_functions *functions)
{
	CLEANUP(code_walk_deinit) struct code_walk own = { .code = &functions->file->code };
	/* The file's own index of them would stay in memory for the whole run. */
	AUTO_VEC code_reference_list references = { 0 };

	*inlining = (struct allocator_inlining){ 0 };
	if (!functions->slow_paths.count || functions->is_own_library)
		return;
	vec_for_each(function, &functions->list)
		code_walk_function(&own, function->address);
	code_references_find(own.code, &references);
	vec_for_each(reference, &references) {
		vec_for_each(slow_path, &functions->slow_paths) {
			if (reference->target == slow_path->address &&
			    (reference->kind == REFERENCE_CALL ||
			     reference->kind == REFERENCE_JUMP) &&
			    !hashmap_find(&own.sizes, reference->place))
				add_copy(inlining, functions, slow_path, reference->place);
		}
	}
}
