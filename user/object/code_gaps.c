#include "object/code_gaps.h"

#include "arch/probe_points.h"

/* Whether a rule describes a frame, as opposed to none or to nothing at all. */
static bool has_frame(const struct cfi_rule *rule)
{
	return (rule->kind == CFI_OFFSET && !arch_rule_is_frameless(rule)) ||
	       rule->kind == CFI_DEREF || rule->kind == CFI_REALIGNED || rule->kind == CFI_INDEXED;
}

bool code_has_left_frame(struct file_code *code, const struct instruction *before, u64 address)
{
	/* Older compilers and much assembly do not describe their epilogues. */
	if (before->operation == OP_POP || before->operation == OP_LEAVE ||
	    (before->operation == OP_LOAD && before->from == REG_SP && before->advance > 0) ||
	    (before->operation == OP_SUM && before->to == REG_SP && before->offset >= 0))
		return true;
	return !has_frame(file_code_rule(code, address));
}

static bool leads_to_boundary(struct file_code *code, u64 target)
{
	struct code_part *part = file_code_part(code, target);

	return (part && code_part_has_boundary(part, target)) || file_code_stub_slot(code, target);
}

static bool is_plausible(struct file_code *code, const struct code_part *part,
			 const struct instruction *before, const struct instruction *in)
{
	switch (in->operation) {
	case OP_INVALID:
	case OP_SYSTEM:
		return false;
	case OP_RETURN:
		return code_has_left_frame(code, before, in->address);
	case OP_BRANCH:
	case OP_JUMP:
		return in->target == part->end || leads_to_boundary(code, in->target);
	default:
		return !arch_looks_like_data(code_part_at(part, in->address), in->size);
	}
}

/* The end of the straight code from `start`, or 0 if that does not read as code within the gap. */
static u64 read_block(struct file_code *code, const struct code_part *part, u64 start, u64 gap_end)
{
	struct instruction before = { 0 };
	u64 at = start;

	while (at < gap_end && instruction_falls_through(&before)) {
		struct instruction in = code_part_decode(part, at);

		if (!is_plausible(code, part, &before, &in))
			return 0;
		at += in.size;
		before = in;
	}
	return at <= gap_end ? at : 0;
}

static bool is_label(const struct code_walk *walk, u64 address)
{
	vec_for_each(label, &walk->labels) {
		if (*label == address)
			return true;
	}
	return false;
}

static bool may_be_data(const struct code_walk *walk, u64 start, u64 end)
{
	vec_for_each(address, &walk->data) {
		if (*address >= start && *address < end && !is_label(walk, *address))
			return true;
	}
	return false;
}

/* Where zeros are no instruction, Go fills the end of a function with them. */
static bool is_filler(const struct code_part *part, const struct instruction *in)
{
	if (in->operation == OP_INVALID)
		return code_part_holds(part, in->address + in->size - 1) &&
		       arch_looks_like_data(code_part_at(part, in->address), in->size);
	return in->operation == OP_PADDING || in->operation == OP_TRAP;
}

static u64 examine_gap(const struct code_walk *walk, const struct walked_part *walked, u64 start,
		       u64 end, address_list *blocks)
{
	for (u64 at = start; at < end;) {
		struct instruction first = code_part_decode(walked->part, at);

		if (is_filler(walked->part, &first)) {
			at += first.size;
			continue;
		}

		/* In a frame, the rules vouch for each return: data has no epilogue. */
		bool in_frame = has_frame(file_code_rule(walk->code, at));
		u64 next = read_block(walk->code, walked->part, at, end);

		if (!next || (!in_frame && may_be_data(walk, start, end)))
			return walked->has_switch ? at : 0;
		if (in_frame || walked->has_switch)
			vec_push(blocks, at);
		at = next;
	}
	return 0;
}

u64 code_gaps_examine(const struct code_walk *walk, const struct walked_part *walked,
		      address_list *blocks)
{
	const struct code_part *part = walked->part;
	u64 unreadable = 0;

	if (!walked->has_calls && !walked->has_switch)
		return 0;
	for (u64 at = part->start; at < part->end;) {
		const struct hashmap_entry *reached = hashmap_find(&walk->sizes, at);
		u64 start = at;

		if (reached) {
			at += reached->value;
			continue;
		}
		while (at < part->end && !hashmap_find(&walk->sizes, at))
			at++;
		unreadable = examine_gap(walk, walked, start, at, blocks) ?: unreadable;
	}
	return unreadable;
}
