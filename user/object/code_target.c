#include "object/code_target.h"

#include "arch/probe_points.h"

/* Whether a jump within the part leads to an instruction after `first`, up to `last`. */
static bool is_joined(const struct code_part *part, u64 first, u64 last)
{
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		if ((in.operation == OP_JUMP || in.operation == OP_BRANCH) && in.target > first &&
		    in.target <= last)
			return true;
	}
	return false;
}

u64 code_target_slot(const struct code_part *part, const struct instruction *in)
{
	u64 reach = MIN(in->address - part->start, SLOT_SEQUENCE_LIMIT), jump;

	for (u64 back = in->size; back <= reach; back += in->size) {
		u64 at = in->address - back;
		u64 slot = arch_slot_sequence(code_part_at(part, at), part->end - at, at, &jump);

		if (jump == in->address)
			return is_joined(part, at, jump) ? 0 : slot;
	}
	return in->operation == OP_JUMP_INDIRECT
		       ? 0
		       : arch_operand_address(code_part_at(part, in->address), in->size,
					      in->address);
}

struct code_pointer code_target(struct file_code *code, const struct code_part *part,
				const struct instruction *in)
{
	u64 slot;

	if (in->operation == OP_JUMP_IMPORT || in->operation == OP_JUMP_INDIRECT ||
	    (in->operation == OP_CALL && !in->target)) {
		slot = code_target_slot(part, in);
		return slot && file_code_is_slot(code, slot) ? file_code_pointer(code, slot)
							     : (struct code_pointer){ 0 };
	}
	if (in->operation != OP_CALL && in->operation != OP_JUMP && in->operation != OP_BRANCH)
		return (struct code_pointer){ 0 };
	slot = code_part_holds(part, in->target) ? 0 : file_code_stub_slot(code, in->target);
	return slot ? file_code_pointer(code, slot)
		    : (struct code_pointer){ .kind = POINTER_ADDRESS, .address = in->target };
}

u64 code_target_address(const struct file_code *code, struct code_pointer target)
{
	if (target.kind == POINTER_IMPORT && target.name)
		return object_export_address(code->object, target.name);
	return target.kind == POINTER_ADDRESS ? target.address : 0;
}
