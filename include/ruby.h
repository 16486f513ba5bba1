/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the Ruby step is told about an interpreter, and what its frames mean. */
#pragma once

#include "arch.h"
#include "hash.h"

/*
 * The starts of the structures that a walk reads. They are the same in every release, which
 * tools/offsets/ruby_offsets.py asserts, member by member, along with the constants.
 */
struct ruby_context { /* rb_execution_context_t, one for each fiber */
	u64 stack, stack_words, frame, tag;
};

#define RUBY_CONTEXT_THREAD 48 /* where a context points to its thread */

struct ruby_thread { /* rb_thread_t, in the list of its ractor's threads */
	u64 next, previous, self, ractor;
};

struct ruby_control_frame {
	u64 pc, sp, iseq, self, environment;
};

struct ruby_environment { /* a pointer to one points at `flags` */
	u64 entry, outer, flags;
};

struct ruby_iseq {
	u64 flags, wrapper, body;
};

struct ruby_body { /* rb_iseq_constant_body */
	u32 type, size;
	u64 code, parameters[6];
	u64 path, base_label, label;
};

struct ruby_entry { /* rb_callable_method_entry_t; a vm_svar has its entry in `holder` */
	u64 flags, holder, definition, called_id, owner;
};

struct ruby_definition {
	u64 type, function, rest[2], id, serial;
};

struct ruby_string { /* a short one has its text in place of the last words */
	u64 flags, class, length, text, rest;
};

/* An environment's flags (vm_core.h): VM_FRAME_MAGIC_MASK, three of its values, and single bits. */
#define RUBY_FRAME_TYPE 0x7fff0001
#define RUBY_FRAME_METHOD 0x11110001
#define RUBY_FRAME_C_FUNCTION 0x55550001
#define RUBY_FRAME_DUMMY 0x79990001
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_IN_C 0x80
#define RUBY_ENVIRONMENT_LOCAL 2

#define RUBY_INTERNAL_TYPE 0xf01f /* T_IMEMO, and which of those */
#define RUBY_INTERNAL_SVAR 0x201a
#define RUBY_INTERNAL_ENTRY 0x601a
#define RUBY_INTERNAL_ISEQ 0x701a

struct ruby_layout {
	u64 text_start, text_end; /* the interpreter's machine code */
	u32 frame_size;
	u32 tag_previous;
	u32 tag_resume; /* where a tag's jump buffer has its pc */
	u32 refuted;	/* the offsets do not fit the process */
};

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
	u32 vm_main_ractor, ractor_threads, thread_native, native_id;
	u32 ractor_holder, thread_queued; /* of the ractor's lock, and a node in the lock's queue */
	u32 thread_unblock;		  /* only where that node serves in another list too */
	u32 mutex_size;			  /* of the C library for which these offsets hold */
};

/* The way to the collector's state, as its functions rb_during_gc and rb_gc_count go it. */
struct ruby_collector {
	u64 vm;		  /* the address of ruby_current_vm_ptr */
	u32 objspace;	  /* in the rb_vm_t; 0 if the way is not known */
	u32 flags, count; /* in the rb_objspace_t */
	u32 old_flags;	  /* an object of the old generation has all of these */
};

/* The end of rb_objspace_t's `profile` (gc.c, and gc/default/default.c since 3.4). */
struct ruby_collections {
	u64 minor, major, rest[5], count;
};

/* The first byte of its `flags`. */
#define RUBY_COLLECTOR_MODE 3
#define RUBY_COLLECTOR_IDLE 0
#define RUBY_COLLECTOR_MARKING 1
#define RUBY_COLLECTOR_SWEEPING 2
#define RUBY_COLLECTOR_RUNNING 0x20

#define RUBY_SYMBOL_TABLE_LIMIT 32

/* All that is published: the layout, the collector, and what the kernel needs to copy a frame's
 * names. */
struct ruby_data {
	struct ruby_layout layout;
	struct ruby_collector collector;
	struct ruby_release release;
	u64 vm;					    /* the address of ruby_current_vm_ptr */
	u64 symbol_tables[RUBY_SYMBOL_TABLE_LIMIT]; /* where ruby_global_symbols.ids may be */
};

/* The tags of code ranges. */
enum ruby_range {
	RUBY_RANGE_EXEC, /* vm_exec */
	RUBY_RANGE_LOOP, /* vm_exec_core */
	RUBY_RANGE_YJIT,
};

/*
 * A Ruby frame has its instruction sequence in `address`, or 0 if it is a C function. Its `data` is
 * its method entry, if any, above the number of words by which its pc is into the code. A
 * position beyond the bits that the entry leaves has no line.
 */
#define RUBY_POSITION_BITS (64 - (ARCH_ADDRESS_BITS - 3))
#define RUBY_NO_POSITION ((1U << RUBY_POSITION_BITS) - 1)
#define RUBY_DATA(entry, position) ((entry) >> 3 << RUBY_POSITION_BITS | (position))
#define RUBY_DATA_ENTRY(data) ((data) >> RUBY_POSITION_BITS << 3)
#define RUBY_DATA_POSITION(data) (RUBY_NO_POSITION & (u32)(data))

_Static_assert(RUBY_POSITION_BITS >= 19, "half a million words of code must have their lines");

enum ruby_frame_kind {
	RUBY_INTERPRETED,
	RUBY_COMPILED,
};

/*
 * A frame's identity is the sum of these. Addresses alone would not do, since the next method that
 * is compiled gets a dead one's. No two methods have one serial number; code outside any method has
 * the text of its label instead.
 */
INLINE u32 ruby_hash(u64 a, u64 b, u64 c)
{
	return (a * HASH_GOLDEN_RATIO + b * HASH_MURMUR_FIRST + c * HASH_MURMUR_SECOND) >> 32;
}

INLINE u32 ruby_hash_body(const struct ruby_body *body)
{
	return ruby_hash(body->code ^ (u64)body->size << 40, body->path, body->label);
}

INLINE u32 ruby_hash_method(const struct ruby_entry *entry, const struct ruby_definition *method)
{
	return ruby_hash(method->id, method->serial, entry->owner);
}

INLINE u32 ruby_hash_label(const struct ruby_string *label)
{
	/* A product's upper half would lose most of a word's own. */
	return ruby_hash(label->rest ^ label->rest >> 32, label->length ^ label->length >> 32,
			 label->text ^ label->text >> 32);
}
