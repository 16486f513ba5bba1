/* Reads strings, symbols and classes from a Ruby process. All that it returns, the caller frees. */
#pragma once

#include "base/vec.h"
#include "runtime/common/reader.h"
#include "ruby.h"

/* tools/offsets/ruby_offsets.py names the member behind each. A release that lacks one has 0. */
struct ruby_release {
	u32 major, minor;
	u32 frame_size, tag_previous, tag_resume;
	u32 body_lines, body_line_count, body_line_index, body_local, line_size;
	u32 string_embedded, array_length_mask, last_operator, singleton_flag;
	u32 class_extension, class_methods, class_path, class_attached;
	/* Before 3.3 a class has those last two among its variables: by a table, then by shapes. */
	u32 class_variables, table_entries, table_bound;
	u32 vm_shapes, shape_size, shape_name, shape_count, shape_parent;
};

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
