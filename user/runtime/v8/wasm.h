/* Names WebAssembly's frames. */
#pragma once

#include "runtime/common/code_cache.h"
#include "runtime/runtime.h"
#include "runtime/v8/wasm_code.h"

#define V8_STUB_NAME "[V8 regexp or stub]"

struct v8_wasm {
	struct v8_heap *heap;
	struct wasm_engine engine;
	struct code_cache names; /* of binaries, by their fingerprint */
	/* The code that frames have been in, by address. It is kept until other code is met there.
	 */
	VEC(struct wasm_copy) codes;
	size_t code_bytes;
	u64 wrappers_block; /* the block of memory in which a shared wrapper was last met */
};

/* `state` is the address in the process of the build's `wasm_state`, or 0. */
void v8_wasm_init(struct v8_wasm *wasm, struct v8_heap *heap, u64 state);
/* Frees all copies. It can be used again afterwards. */
void v8_wasm_clear(struct v8_wasm *wasm);
size_t v8_wasm_memory(const struct v8_wasm *wasm);

/* For a frame of the kinds from V8_FRAME_WRAPPER to V8_FRAME_WASM_CALLER. */
enum naming v8_name_wasm_frame(struct v8_wasm *wasm, const struct frame_query *query,
			       struct symbol_list *out);
/* Adds `symbol` with the name of an exported function, as JavaScript has inlined it. */
bool v8_name_wasm_export(struct v8_wasm *wasm, u64 shared, struct symbol symbol,
			 struct symbol_list *out);
