/* Whether a WebAssembly function has its frame at a pc. Optimised code builds one only to call. */
#pragma once

#include <stddef.h>

#include "types.h"

enum wasm_frame {
	WASM_FRAME_UNKNOWN,
	WASM_FRAME_BUILT,
	WASM_FRAME_ABSENT, /* the return address is at sp */
};

/* `code` is the whole function, and `offset` that of an instruction in it. */
enum wasm_frame wasm_frame_at(const u8 *code, u32 size, u32 offset);
