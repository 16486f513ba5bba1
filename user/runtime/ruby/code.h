/* A copy of what names a Ruby frame. */
#pragma once

#include "base/cleanup.h"
#include "runtime/ruby/heap.h"

struct ruby_line {
	u64 position; /* the first word of code that is on this line */
	u32 line;
};

struct ruby_code {
	char *name; /* "block in Parser#parse" */
	char *file; /* NULL for a C function */
	VEC(struct ruby_line) lines;
	u32 identity; /* as the step computes it */
};

/* Either address may be 0. NULL if they do not lead to code that was alive throughout the call. */
struct ruby_code *ruby_code_create(const struct ruby_heap *heap, u64 iseq, u64 entry);
void ruby_code_destroy(struct ruby_code *code);
DEFINE_AUTO(ruby_code)

/* The line of a frame whose pc is at `position`, or 0. */
u32 ruby_code_line(const struct ruby_code *code, u32 position);

/* The code and the id of the name of a method entry. False unless it is written in Ruby. */
bool ruby_read_method(const struct ruby_heap *heap, u64 entry, u64 *iseq, u64 *id);
