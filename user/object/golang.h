/* The function table of a Go program (.gopclntab), which stripping leaves in. Go 1.18 and later. */
#pragma once

#include "object/cfi_builder.h"
#include "object/lines.h"

#define GO_TOP_FRAME 1 /* Go's own tracebacks end here */
#define GO_WRITES_SP 2 /* it sets the stack pointer in a way that the table does not follow */
#define GO_ASSEMBLY 4

struct go_function {
	struct address_range range; /* with the padding after it */
	const char *name;
	u8 flags;
	/* Offsets of its value tables; 0 for none. */
	u32 heights, files, lines, inlines;
	u32 unit;
	u32 inline_tree; /* from the module's function data; ~0 for none */
};

/* Reads a table that gives a value to each run of a function's instructions. */
struct go_values {
	struct cursor cursor;
	u64 start, end, limit;
	s32 value;
	u8 unit; /* bytes of code in which the runs are counted */
};

struct golang;
struct object;

/* NULL for a file that has no such table. `file` is borrowed. */
struct golang *golang_create(const struct elf_file *file);
/*
 * The same, but cheaply: the result may have only the names and bounds of the first few thousand
 * functions. Those of Go's runtime are among them.
 */
struct golang *golang_create_partly(const struct elf_file *file);
/* That for an object's file. */
struct golang *object_create_partial_golang(const struct object *object);
void golang_destroy(struct golang *golang);
DEFINE_AUTO(golang)
size_t golang_memory(const struct golang *golang);
const struct elf_file *golang_file(const struct golang *golang);
/* False if the record that leads to them was not found, or has a layout that is not known. */
bool golang_knows_inlined_calls(const struct golang *golang);
/* The address from which the names of its types are counted, or 0. */
u64 golang_types(const struct golang *golang);
/* The release that built the program, such as "go1.26.3", cut to fit; or "". */
void golang_version(const struct golang *golang, char *out, size_t size);

/* Functions are numbered in the order of their addresses. False past the last, or a damaged one. */
bool golang_function(const struct golang *golang, u32 index, struct go_function *out);
/* The function at an address. False for C code. */
bool golang_function_at(const struct golang *golang, u64 address, struct go_function *out);

struct go_values golang_values(const struct golang *golang, const struct go_function *function,
			       u32 table);
bool go_values_next(struct go_values *values);

/* As lines_find(); every frame has a name. */
size_t golang_find(const struct golang *golang, u64 address,
		   struct source_frame frames[INLINE_DEPTH_LIMIT], struct address_range *bounds);

/* The last three are particular to the processor. */

/* Adds a function's rules to the builder's lower layer. */
void golang_add_rules(const struct golang *golang, u32 index, struct cfi_builder *builder);
/* Where a thread's record keeps its goroutine, by the code of runtime.systemstack; 0 if unknown. */
s32 golang_current_goroutine(const u8 *code, size_t size);
/* Where a goroutine saves its link register, by the code of runtime.morestack; 0 if it has none. */
s32 golang_saved_link(const u8 *code, size_t size);
