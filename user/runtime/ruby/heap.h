/* Reads strings, symbols and classes from a Ruby process. All that it returns, the caller frees. */
#pragma once

#include "base/vec.h"
#include "runtime/common/reader.h"
#include "ruby.h"

extern const struct ruby_release ruby_releases[];
extern const size_t ruby_release_count;

struct ruby_heap {
	struct reader *reader;
	const struct ruby_release *at;
	u64 vm;	     /* the address of ruby_current_vm_ptr */
	u64 symbols; /* that of ruby_global_symbols.ids */
};

/* These give NULL where the heap has no such thing. */
char *ruby_read_string(const struct ruby_heap *heap, u64 string);
char *ruby_read_id(const struct ruby_heap *heap, u64 id);
/* What stands before the name of a method of `owner`: "Parser#" or "Parser.". */
char *ruby_read_qualifier(const struct ruby_heap *heap, u64 owner);
/* A source file, from a string or from an array of it and its real path. */
char *ruby_read_path(const struct ruby_heap *heap, u64 path);

/* The address of a class's table of methods. */
u64 ruby_method_table(const struct ruby_heap *heap, u64 class);
