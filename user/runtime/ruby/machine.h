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

/* What a function that only fetches a member has read by its first return. */
struct ruby_getter {
	u64 variable; /* the first address that it names */
	u32 word;     /* the offset of the last word that it loads through a pointer */
	u32 byte;     /* and that of the last byte; or 0 */
};

/* All is 0 if the code has no return. */
struct ruby_getter ruby_read_getter(const u8 *code, size_t size, u64 address);

#define RUBY_YJIT_START_BYTES 16

/* Whether this code is the first that YJIT writes into its memory. */
bool ruby_is_yjit_start(const u8 code[RUBY_YJIT_START_BYTES]);
