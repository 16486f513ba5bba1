/* What the OpenJ9 runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "openj9.h"
#include "target/process.h"

/* Appends the JIT's assembly code at `address`, in parts tagged by how the step leaves them. */
void j9_split_glue(const struct openj9_offsets *at, const u8 *code, size_t size, u64 address,
		   range_list *out);
