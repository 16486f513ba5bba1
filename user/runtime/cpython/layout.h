/* What an interpreter's binary says: its release, its offsets and where its evaluation loop is. */
#pragma once

#include "cpython.h"
#include "cpython_hooks.h"
#include "target/process.h"

/* Offsets that only user space needs. They are generated as those of the step are. */
struct cpython_object_offsets {
	u32 type_flags, type_base, type_size, type_item_size, type_dict_offset, type_shared_keys;
	u32 dict_count, dict_keys, dict_values, set_mask, set_table, list_items, tuple_items;
	u32 function_code, function_closure;
	/* The others are there since 3.11. */
	u32 managed_dict; /* how far the pointer to an instance's dict lies before the instance */
	u32 values_items;
	u32 generator_state, generator_frame, frame_locals, frame_top;
	u32 thread_dict;
	u32 table_thread_size; /* where _Py_DebugOffsets has the size of a PyThreadState, or 0 */
	/* Values of `generator_state`. Before 3.13 the last two are the same. */
	u32 state_created, state_suspended, state_delegating;
};

struct cpython_release {
	u8 minor;
	bool free_threaded;
	struct cpython_offsets fixed;
	/* For each member that is not 0, where the binary's _Py_DebugOffsets holds its value. */
	struct cpython_offsets in_table;
	struct cpython_frame_objects objects;
	struct cpython_object_offsets heap;
	struct cpython_raise_offsets raises;
};

extern const struct cpython_release cpython_releases[];
extern const size_t cpython_release_count;

/* As much of the start of _PyRuntime as any release's _Py_DebugOffsets needs. */
#define CPYTHON_TABLE_SIZE 1024

struct cpython_build {
	const struct cpython_release *release;
	char version[48]; /* "3.13.1, free-threaded" */
	struct cpython_layout layout;
};

/* Whether the object has a section of this name, and at which of its addresses. */
bool cpython_find_section(struct object *object, const char *name, u64 *address);

/* Whether an object holds a CPython of any release. */
bool cpython_is_interpreter(struct object *object);

/* `layout.runtime` is left as an address in the object. On failure `*why` is a sentence. */
int cpython_read_build(struct object *object, struct cpython_build *out, char **why);

/*
 * The same from the version, as PY_VERSION_HEX, and the first CPYTHON_TABLE_SIZE bytes of
 * _PyRuntime. Offsets that cannot be true leave the layout refuted.
 */
int cpython_resolve_build(u32 version, const u8 *table, struct cpython_build *out, char **why);

/* Appends the parts of _PyEval_EvalFrameDefault, its entry first, at their addresses in the object.
 */
void cpython_find_loop(struct object *object, range_list *out);
