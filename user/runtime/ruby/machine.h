/* What the Ruby runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "base/vec.h"

typedef VEC(u64) ruby_addresses;

/*
 * Appends what `size` bytes of code that begin with an instruction at `address` call or jump to,
 * and the aligned variables that they use.
 */
void ruby_find_operands(const u8 *code, size_t size, u64 address, ruby_addresses *calls,
			ruby_addresses *variables);

#define RUBY_YJIT_START_BYTES 16

/* Whether this code is the first that YJIT writes into its memory. */
bool ruby_is_yjit_start(const u8 code[RUBY_YJIT_START_BYTES]);
