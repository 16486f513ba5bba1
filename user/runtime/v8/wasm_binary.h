/* The names in a WebAssembly module's binary, from its name section. */
#pragma once

#include "base/vec.h"
#include "runtime/common/reader.h"

struct wasm_name {
	u64 function;
	u32 offset, size; /* in the section */
};

struct wasm_names {
	u8 *section; /* NULL if the module has none */
	size_t section_size;
	VEC(struct wasm_name) functions; /* by index */
	char *module; /* its own name, or else one that tells it from other modules */
};

/* False if the binary at `address` could not be read. One with no names is no failure. */
bool wasm_names_read(struct wasm_names *names, struct reader *reader, u64 address, u64 size);
void wasm_names_deinit(struct wasm_names *names);
size_t wasm_names_memory(const struct wasm_names *names);

/* A hash of the binary's size and both its ends, or 0 if they cannot be read. */
u64 wasm_fingerprint(struct reader *reader, u64 address, u64 size);

/* The function's name, or else V8's own wasm-function[N]. The caller frees it. */
char *wasm_function_name(const struct wasm_names *names, u32 function);
