#include "object/code_target.h"

#include "arch/probe_points.h"

struct code_pointer code_target(struct file_code *code, const struct code_part *part,
				const struct instruction *in)
{
	u64 slot;

	if (in->operation == OP_JUMP_IMPORT || (in->operation == OP_CALL && !in->target)) {
		slot = arch_operand_address(code_part_at(part, in->address), in->size, in->address);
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
