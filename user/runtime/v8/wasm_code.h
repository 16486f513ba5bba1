/*
 * Finds WebAssembly's modules and code, which V8 keeps in C++ objects outside its heap
 * (src/wasm/wasm-code-manager.h). No constant gives their layout, and it differs in every release.
 * So each member is recognised by what it holds.
 */
#pragma once

#include "runtime/v8/heap.h"

/* The offsets in a WasmCode. They are learned once, and are all 0 until then. */
struct wasm_layout {
	u32 size, index, flags, kind_bits;
};

/* Set the first two members, and leave the other zero. */
struct wasm_engine {
	struct reader *reader;
	u64 state; /* the address of the build's `wasm_state`, or 0 */
	struct wasm_layout layout;
};

/* Memory that is reserved for the code of one NativeModule. */
struct wasm_space {
	u64 start, end, module;
};

typedef VEC(struct wasm_space) wasm_space_list;

struct wasm_code {
	u64 start, size;
	s32 function; /* its index in the module; negative for a table of jumps or a wrapper */
	enum tier tier;
	u64 positions; /* the address of its source positions, which its inlining positions follow
			*/
	u32 positions_size, inlinings_size;
};

/* Adds those of all living modules, by address. */
void wasm_list_spaces(struct wasm_engine *engine, wasm_space_list *out);
/* The NativeModule whose code may lie at `pc`, or 0. */
u64 wasm_module_at(struct wasm_engine *engine, u64 pc);
/* The NativeModule of a module's Script, or 0 if that has died or has another id. */
u64 wasm_module_of_script(struct v8_heap *heap, u64 script, u32 id);

bool wasm_find_code(struct wasm_engine *engine, u64 module, u64 pc, struct wasm_code *out);
/* Where the module's binary is. */
bool wasm_find_binary(struct wasm_engine *engine, u64 module, u64 *address, u64 *size);
