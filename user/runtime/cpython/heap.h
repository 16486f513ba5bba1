/* Python objects in a running process. Any address may be rubbish, or an object that has died. */
#pragma once

#include "base/cleanup.h"
#include "cpython.h"
#include "frame.h"
#include "runtime/common/reader.h"

/* The addresses of PyCode_Type, PyUnicode_Type and PyBytes_Type. */
struct cpython_types {
	u64 code, string, bytes;
};

struct cpython_heap {
	struct reader *reader;
	const struct cpython_layout *layout;
	struct cpython_types types;
};

/* A copy of the start of a structure, for cpython_word() and cpython_part(). */
typedef u64 cpython_view[CPYTHON_VIEW_SIZE / sizeof(u64)];

bool cpython_read_view(const struct cpython_heap *heap, u64 address, size_t size, cpython_view out);

#define CPYTHON_TYPE_NAME_SIZE 32

/* The tp_name of an object's type, or "". */
void cpython_type_name(const struct cpython_heap *heap, u64 object,
		       char out[CPYTHON_TYPE_NAME_SIZE]);

/* A str as UTF-8, which the caller frees; NULL if it is none. A long one is cut. */
char *cpython_read_string(const struct cpython_heap *heap, u64 string);

/* All that names the frames of a code object, kept for when that is gone. */
struct cpython_code {
	char *name;
	char *file; /* NULL if it has died */
	u8 *lines;  /* likewise */
	u32 lines_size;
	u32 first_line;
};

/* NULL unless it is a code object with a name. */
struct cpython_code *cpython_code_create(const struct cpython_heap *heap, u64 address);
void cpython_code_destroy(struct cpython_code *code);
DEFINE_AUTO(cpython_code)

/* The identity that the step would give a code object; 0 if there is none at this address. */
u32 cpython_code_identity(const struct cpython_heap *heap, u64 address, bool with_name);
/* Whether the frame's code object is still the one that the step saw. */
bool cpython_code_unchanged(const struct cpython_heap *heap, const struct frame *frame);

/* The file of a CPYTHON_MODULE frame, which the caller frees; NULL if that has died too. */
char *cpython_read_module_file(const struct cpython_heap *heap, const struct frame *frame);

/* Tries the offsets on the process's threads. If it refutes them, `*what` did not fit. */
enum cpython_trust cpython_check_layout(const struct cpython_heap *heap, const char **what);
