/*
 * Whether code has its frame at a pc. Builtins and optimised WebAssembly build one only to call.
 */
#pragma once

#include <stddef.h>

#include "types.h"

enum v8_frame_state {
	V8_FRAME_IS_UNKNOWN,
	V8_FRAME_IS_BUILT,
	V8_FRAME_IS_ABSENT, /* the return address is where the call left it */
};

/* `code` is the whole function, and `offset` that of an instruction in it. */
enum v8_frame_state v8_frame_at(const u8 *code, u32 size, u32 offset);
