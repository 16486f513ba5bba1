#include "object/code_walk.h"

#include "arch/probe_points.h"
#include "object/code_gaps.h"
#include "object/code_target.h"

#define INSTRUCTION_LIMIT (1 << 20)
#define PART_LIMIT 1024
#define TABLE_ENTRY_LIMIT 65536

#define THROUGH_POINTER "ends with a jump through a pointer"
#define UNREADABLE "has code that cannot be told from data"
#define TOO_LARGE "leads to too much code"

void code_walk_deinit(struct code_walk *walk)
{
	vec_free(&walk->returns);
	vec_free(&walk->imports);
	hashmap_deinit(&walk->sizes);
	vec_free(&walk->pending);
	vec_free(&walk->parts);
	vec_free(&walk->data);
	vec_free(&walk->labels);
}

/* The walk goes on, since what it reaches is still proven. The first obstacle stands. */
static void note_obstacle(struct code_walk *walk, const char *obstacle, u64 address)
{
	if (walk->obstacle)
		return;
	walk->obstacle = obstacle;
	walk->obstacle_address = address;
}

static void note_doubt(struct code_walk *walk, u64 address)
{
	note_obstacle(walk, UNREADABLE, address);
	walk->is_doubtful = true;
}

static void add_path(struct code_walk *walk, u64 address, const struct origins *origins)
{
	static const struct origins unknown;

	if (!hashmap_find(&walk->sizes, address))
		vec_push(&walk->pending, { address, *(origins ?: &unknown) });
}

/* The result lasts until the next call. */
static struct walked_part *enter_part(struct code_walk *walk, u64 address)
{
	vec_for_each(walked, &walk->parts) {
		if (code_part_holds(walked->part, address))
			return walked;
	}

	struct code_part *part = file_code_part(walk->code, address);

	if (!part || walk->parts.count == PART_LIMIT) {
		note_obstacle(walk, part ? TOO_LARGE : "leads to code of unknown bounds", address);
		return NULL;
	}
	walk->has_tail_calls |=
		walk->parts.count &&
		code_has_left_frame(walk->code, &(struct instruction){ 0 }, address);
	vec_push(&walk->parts, { .part = part });
	return &walk->parts.items[walk->parts.count - 1];
}

/* A resolver names its variants as constants. One that calls through a pointer may look one up. */
static void add_variants(struct code_walk *walk, u64 resolver)
{
	const struct code_part *part = file_code_part(walk->code, resolver);
	bool is_known = true, has_variant = false;
	struct instruction in;

	for (u64 at = resolver; part && at < part->end; at += in.size) {
		in = code_part_decode(part, at);

		const u8 *bytes = code_part_at(part, at);
		u64 operand = arch_operand_address(bytes, part->end - at, at)
				      ?: arch_slot_sequence(bytes, part->end - at, at, &(u64){ 0 });
		u64 constant = operand && file_code_is_slot(walk->code, operand)
				       ? file_code_pointer(walk->code, operand).address
				       : in.target;
		struct code_part *variant =
			in.operation == OP_OTHER ? file_code_part(walk->code, constant) : NULL;

		if (variant && code_part_has_boundary(variant, constant) &&
		    (operand || variant->start == constant)) {
			add_path(walk, constant, NULL);
			has_variant = true;
		}
		is_known &= in.operation != OP_INVALID && !(in.operation == OP_CALL && !in.target);
	}
	walk->has_tail_calls = true;
	if (!is_known || !has_variant)
		note_obstacle(walk, "ends in an indirect function whose variants are unknown",
			      resolver);
}

static void follow_slot(struct code_walk *walk, u64 slot, u64 jump)
{
	struct code_pointer pointer = file_code_pointer(walk->code, slot);

	walk->has_tail_calls = true;
	if (!file_code_is_slot(walk->code, slot))
		note_obstacle(walk, THROUGH_POINTER, jump);
	else if (pointer.kind == POINTER_IMPORT)
		vec_push(&walk->imports, pointer.name);
	else if (pointer.kind == POINTER_RESOLVED)
		add_variants(walk, pointer.address);
	else
		add_path(walk, pointer.address, NULL);
}

static u64 read_table_entry(struct code_walk *walk, struct origin table, u64 index)
{
	s32 distance;

	if (table.kind == ORIGIN_ENTRY) {
		struct code_pointer pointer =
			file_code_pointer(walk->code, table.address + index * sizeof(u64));

		return pointer.kind == POINTER_ADDRESS ? pointer.address : 0;
	}
	if (object_read(walk->code->object, table.address + index * sizeof(distance), &distance,
			sizeof(distance)))
		return 0;
	return table.address + distance;
}

/* A case in another part, such as the cold one, has the frame that the jump has. */
static bool is_case(struct code_walk *walk, struct code_part *part, u64 jump, u64 target)
{
	if (code_part_holds(part, target))
		return code_part_has_boundary(part, target);

	struct code_part *other = file_code_part(walk->code, target);
	const struct cfi_rule *here = file_code_rule(walk->code, jump);
	const struct cfi_rule *there = file_code_rule(walk->code, target);

	return other && code_part_has_boundary(other, target) && here->kind == there->kind &&
	       here->cfa_register == there->cfa_register && here->offset == there->offset;
}

/*
 * Nothing marks the end of a table, so this reads on while the entries look like cases. One too
 * many can only add probes that never fire. Returns whether the table is that of a switch, which
 * has some case in its own part, and not a list of functions.
 */
static bool follow_table(struct code_walk *walk, struct code_part *part, u64 jump,
			 const struct origins *origins, struct origin table)
{
	AUTO_VEC address_list cases = { 0 };
	bool is_switch = false;

	for (u64 i = 0; i < TABLE_ENTRY_LIMIT; i++) {
		u64 target = read_table_entry(walk, table, i);

		/* Clang sends impossible cases to the end of the function. */
		if (target == part->end && !is_case(walk, part, jump, target))
			continue;
		if (!is_case(walk, part, jump, target)) {
			vec_push(&walk->data, target);
			break;
		}
		is_switch |= target != part->start && code_part_holds(part, target);
		vec_push(&cases, target);
	}
	vec_for_each(target, &cases) {
		if (is_switch)
			add_path(walk, *target, origins);
	}
	return is_switch;
}

static void follow_indirect_jump(struct code_walk *walk, struct walked_part *walked,
				 const struct instruction *before, const struct instruction *jump,
				 const struct origins *origins)
{
	struct code_part *part = walked->part;
	struct origin origin = origins_of_jump(origins, jump, code_part_at(part, jump->address));
	bool stays = !code_has_left_frame(walk->code, before, jump->address);
	u64 slot = code_target_slot(part, jump);

	if (slot && !stays)
		return follow_slot(walk, slot, jump->address);
	if (origin.kind == ORIGIN_SUM && code_part_holds(part, origin.address)) {
		vec_push(&walk->labels, origin.address);
		stays = true;
	} else if (origin.kind == ORIGIN_SUM || origin.kind == ORIGIN_ENTRY) {
		stays |= follow_table(walk, part, jump->address, origins, origin);
	}
	if (stays)
		walked->has_switch = true;
	else
		note_obstacle(walk, THROUGH_POINTER, jump->address);
}

/* The thunks that guard against speculation call a label of their own, which returns elsewhere. */
static void follow_call(struct code_walk *walk, struct walked_part *walked,
			const struct instruction *call)
{
	const struct code_part *part = walked->part;

	walked->has_calls = true;
	if (call->target == part->start || !code_part_holds(part, call->target))
		return;

	struct instruction first = code_part_decode(part, call->target);

	if (first.operation == OP_STORE && first.to == REG_SP && !first.offset)
		note_obstacle(walk, THROUGH_POINTER, call->address);
	else if (first.operation == OP_SUM && first.to == REG_SP && first.offset > 0)
		add_path(walk, call->target, NULL);
}

static void follow_instruction(struct code_walk *walk, struct walked_part *walked,
			       const struct instruction *before, const struct instruction *in,
			       const struct origins *origins)
{
	const struct code_part *part = walked->part;
	u64 operand = arch_operand_address(code_part_at(part, in->address), in->size, in->address);

	switch (in->operation) {
	case OP_CALL:
		return follow_call(walk, walked, in);
	case OP_BRANCH:
	case OP_JUMP:
		return add_path(walk, in->target, origins);
	case OP_JUMP_IMPORT:
		return follow_slot(walk, operand, in->address);
	case OP_JUMP_INDIRECT:
		return follow_indirect_jump(walk, walked, before, in, origins);
	case OP_RETURN:
		if (!code_has_left_frame(walk->code, before, in->address))
			return note_doubt(walk, in->address);
		vec_push(&walk->returns, in->address);
		return;
	case OP_INVALID:
		return note_doubt(walk, in->address);
	default:
		if (code_part_holds(part, operand ?: in->target))
			vec_push(&walk->data, operand ?: in->target);
	}
}

/* Assembly may run on into the next function, with padding in between. */
static void run_past_end(struct code_walk *walk, u64 address)
{
	u8 bytes[INSTRUCTION_SIZE_LIMIT];

	while (!file_code_part(walk->code, address)) {
		size_t size = file_code_read(walk->code, address, bytes, sizeof(bytes));
		struct instruction in = instruction_decode(bytes, size, address);

		if (in.operation != OP_PADDING)
			break;
		address += in.size;
	}
	add_path(walk, address, NULL);
}

static void follow_path(struct code_walk *walk, struct code_path *path)
{
	u64 at = path->address;
	u64 slot = hashmap_find(&walk->sizes, at) ? 0 : file_code_stub_slot(walk->code, at);
	struct instruction before = { 0 };
	bool after_call = false;

	if (slot) {
		hashmap_put(&walk->sizes, at)->value = 1;
		return follow_slot(walk, slot, at);
	}

	struct walked_part *walked = enter_part(walk, at);

	while (walked && instruction_falls_through(&before) && !hashmap_find(&walk->sizes, at)) {
		/* A call at the end of a part does not return. */
		if (at == walked->part->end)
			return after_call ? (void)0 : run_past_end(walk, at);

		struct instruction in = code_part_decode(walked->part, at);

		hashmap_put(&walk->sizes, at)->value = in.size;
		walked->is_new = true;
		follow_instruction(walk, walked, &before, &in, &path->origins);
		origins_step(&path->origins, &in, code_part_at(walked->part, at));
		after_call = in.operation == OP_CALL || (after_call && in.operation == OP_PADDING);
		at += in.size;
		before = in;
	}
}

static void examine_gaps(struct code_walk *walk)
{
	vec_for_each(walked, &walk->parts) {
		AUTO_VEC address_list blocks = { 0 };
		u64 unreadable = walked->is_new ? code_gaps_examine(walk, walked, &blocks) : 0;

		walked->is_new = false;
		/* Those blocks may yet show a way into the gap. */
		if (unreadable && !blocks.count)
			note_obstacle(walk, UNREADABLE, unreadable);
		vec_for_each(block, &blocks)
			add_path(walk, *block, NULL);
	}
}

static void run(struct code_walk *walk)
{
	while (walk->pending.count) {
		struct code_path path = walk->pending.items[--walk->pending.count];

		if (walk->sizes.count + walk->pending.count > INSTRUCTION_LIMIT)
			return note_obstacle(walk, TOO_LARGE, path.address);
		follow_path(walk, &path);
		if (!walk->pending.count)
			examine_gaps(walk);
	}
	vec_for_each(address, &walk->returns) {
		if (!code_walk_proves(walk, *address))
			note_doubt(walk, *address);
	}
}

void code_walk_function(struct code_walk *walk, u64 entry)
{
	add_path(walk, entry, NULL);
	run(walk);
}

void code_walk_variants(struct code_walk *walk, u64 resolver)
{
	add_variants(walk, resolver);
	run(walk);
}

bool code_walk_proves(const struct code_walk *walk, u64 address)
{
	for (u64 back = 1; back < INSTRUCTION_SIZE_LIMIT; back++) {
		const struct hashmap_entry *earlier = hashmap_find(&walk->sizes, address - back);

		if (earlier && earlier->value > back)
			return false;
	}
	return !walk->is_doubtful && hashmap_find(&walk->sizes, address);
}
