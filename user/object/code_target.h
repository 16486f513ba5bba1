/* Says where a call or a jump leads, also through the PLT and the GOT. */
#pragma once

#include "object/file_code.h"

/* The fixed address from which an indirect call or jump has its target, or 0. */
u64 code_target_slot(const struct code_part *part, const struct instruction *instruction);

/* For any other instruction, and for one that goes through a variable, that is the address 0. */
struct code_pointer code_target(struct file_code *code, const struct code_part *part,
				const struct instruction *instruction);

/* Where that is in this file, or 0. An import that the file itself exports is taken to be that. */
u64 code_target_address(const struct file_code *code, struct code_pointer target);

static inline bool code_target_is_named(struct code_pointer target, const char *name)
{
	return target.kind == POINTER_IMPORT && target.name && !strcmp(target.name, name);
}
