/* What an interpreter's binary says: its release, its offsets and where its evaluation loop is. */
#pragma once

#include "cpython.h"
#include "target/process.h"

struct cpython_release {
	u8 minor;
	bool free_threaded;
	struct cpython_offsets fixed;
	/* For each member that is not 0, where the binary's _Py_DebugOffsets holds its value. */
	struct cpython_offsets in_table;
	struct cpython_frame_objects objects;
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
