/* The code in which OpenJ9's step runs, found without symbols. */
#pragma once

#include "runtime/openj9/vm.h"

struct j9_code {
	range_list fixed;  /* in the VM's libraries */
	range_list caches; /* of the JIT */
	u32 mappings_seen;
};

/* Claims the VM's code as it is now, and notes its bounds in the tables. */
void j9_code_update(struct j9_code *code, struct j9 *vm);
void j9_code_deinit(struct j9_code *code);
