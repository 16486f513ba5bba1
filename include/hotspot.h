/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the loader tells the HotSpot step about a JVM, and the frames that the step pushes. */
#pragma once

#include "arch.h"
#include "hash.h"
#include "hotspot_lock.h"
#include "tables.h"

#include ARCH_HEADER(hotspot_frames.h)

/*
 * Generated code has no CFI, so the loader derives rules from the instructions. A rule says where
 * four values are, each in a register or in memory at a register plus some words.
 */
enum hotspot_value {
	HOTSPOT_RETURN_ADDRESS,
	HOTSPOT_CALLER_SP,
	HOTSPOT_CALLER_FP,
	HOTSPOT_METHOD, /* the Method that the interpreter is running */
	HOTSPOT_VALUE_COUNT,
};

/* `how` is one of these plus the number of a register, or 0 if the value is lost. */
#define HOTSPOT_IS (1 * REG_COUNT)
#define HOTSPOT_AT (2 * REG_COUNT)
/* With this, the number counts words from sp to a slot that stands in for the register. */
#define HOTSPOT_VIA_SLOT (4 * REG_COUNT)

_Static_assert(HOTSPOT_VIA_SLOT <= 0x80, "`how` is a u8");

struct hotspot_rule {
	u8 how[HOTSPOT_VALUE_COUNT];
	s16 words[HOTSPOT_VALUE_COUNT];
};

#define HOTSPOT_ROW_KNOWN 1    /* the loader found an instruction here */
#define HOTSPOT_ROW_PARTIAL 2  /* a compiled method's frame is being built or removed */
#define HOTSPOT_ROW_CALL 4     /* a call that a compiled method makes with more on its stack */
#define HOTSPOT_ROW_NO_FRAME 8 /* a trampoline that belongs to the frame above */
/* In the interpreter, that bit says that the rule's frame pointer is the word that the real one
 * points to. */
#define HOTSPOT_ROW_NESTED (HOTSPOT_NESTS_RECORDS ? HOTSPOT_ROW_CALL : 0)
#define HOTSPOT_ROW_SHIFT 8
#define HOTSPOT_ROW_FLAGS                                                                          \
	(HOTSPOT_ROW_KNOWN | HOTSPOT_ROW_PARTIAL | HOTSPOT_ROW_CALL | HOTSPOT_ROW_NO_FRAME)

_Static_assert(HOTSPOT_ROW_FLAGS < 1 << HOTSPOT_ROW_SHIFT, "a row's flags lie below its offset");

INLINE bool hotspot_is_at_fp(const struct hotspot_rule *rule, enum hotspot_value value, s16 words)
{
	return rule->how[value] == (HOTSPOT_AT | REG_FP) && rule->words[value] == words;
}

/* Whether it is the rule of a whole interpreter frame. */
INLINE bool hotspot_rule_is_built(const struct hotspot_rule *rule)
{
	return hotspot_is_at_fp(rule, HOTSPOT_METHOD, HOTSPOT_METHOD_SLOT) &&
	       hotspot_is_at_fp(rule, HOTSPOT_RETURN_ADDRESS, FRAME_RECORD_RETURN / 8) &&
	       hotspot_is_at_fp(rule, HOTSPOT_CALLER_SP, HOTSPOT_CALLER_SP_SLOT) &&
	       hotspot_is_at_fp(rule, HOTSPOT_CALLER_FP, 0);
}

struct hotspot_row {
	u32 start; /* offset from the blob << HOTSPOT_ROW_SHIFT | flags; holds until the next row */
	struct hotspot_rule rule;
};

enum hotspot_kind {
	HOTSPOT_COMPILED = 1, /* address: pc; data: the nmethod; identity: its compile id */
	HOTSPOT_WRAPPER,      /* the same, for the glue of a native method */
	/* address: the Method; data: its class's fingerprint << 32 | bci; identity: its own */
	HOTSPOT_INTERPRETED,
	HOTSPOT_STUB,	    /* address: pc; data: the blob; identity: hotspot_stub_identity() */
	HOTSPOT_THAW,	    /* the stubs that thaw continuations; pushed as HOTSPOT_STUB */
	HOTSPOT_UNPACK,	    /* those that deoptimise; pushed as HOTSPOT_STUB */
	HOTSPOT_LOCK_CLASS, /* address: the Symbol of a class's name; identity: its fingerprint */
};

/* These go with the kind of a compiled frame. */
#define HOTSPOT_FRAME_PARTIAL 0x100 /* nothing is inlined at this pc */
#define HOTSPOT_FRAME_UNRULED                                                                      \
	0x200 /* the method's layout is wanted, and the frame was taken for whole */

/* A blob's layout is this header and then its rows. */
struct hotspot_layout {
	u32 identity;
	u32 row_count;
	u32 kind;
	u32 frame_words;
};

/* Layouts are found by their blob's address, in a table of buckets. */
#define HOTSPOT_BUCKET_BITS 12
#define HOTSPOT_BUCKET_SIZE 4

struct hotspot_bucket {
	u64 entries[HOTSPOT_BUCKET_SIZE]; /* hotspot_blob_key() << 32 | table_ref */
};

_Static_assert(sizeof(struct hotspot_bucket) == HOTSPOT_BUCKET_SIZE * sizeof(u64) &&
		       IS_POWER_OF_TWO(HOTSPOT_BUCKET_SIZE),
	       "no bucket may straddle two slabs");
_Static_assert(sizeof(struct hotspot_bucket) << HOTSPOT_BUCKET_BITS <= SLAB_SIZE,
	       "the buckets of one JVM take at most one slab");

/* Blobs are aligned to words, so this tells apart all blobs within 32 GiB. */
INLINE u32 hotspot_blob_key(u64 blob)
{
	return blob >> 3;
}

INLINE u32 hotspot_bucket_of(u64 blob)
{
	return blob * HASH_GOLDEN_RATIO >> (64 - HOTSPOT_BUCKET_BITS);
}

/* `name` is the address of the stub's name. Its low 20 bits tell most names apart. */
INLINE u32 hotspot_stub_identity(u64 name, u32 frame_words)
{
	return name ^ frame_words << 20;
}

/*
 * Freed metadata is reused, so an interpreted frame carries two fingerprints that are checked again
 * when it is named. One is of its ConstMethod. The other, unless its class is never unloaded, is of
 * the Symbol of the class's name, whose header holds a random number. No fingerprint is 0.
 */
INLINE u32 hotspot_fingerprint(u64 first, u64 second)
{
	u64 mixed = (first * HASH_GOLDEN_RATIO ^ second) * HASH_SPLITMIX;

	return (u32)(mixed >> 32) ?: 1;
}

#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_MAX_METADATA 1024 /* methods and classes in an nmethod that can be copied */
#define HOTSPOT_LASTING_LOADERS 3 /* boot, platform and system, which unload no class */
/* This much of a block of the code cache, a ConstMethod and a Klass holds all that is used. */
#define HOTSPOT_BLOCK_BYTES 352
#define HOTSPOT_CONST_METHOD_BYTES 48
#define HOTSPOT_CLASS_BYTES 176

struct hotspot_heap {
	u64 start;
	u64 segment_map;
	u64 usage; /* the address of its counts of used and free segments */
};

/* Offsets from the start of a CodeBlob, but for the first two. */
struct hotspot_blob_offsets {
	u16 block_size, block_used; /* of the HeapBlock in front */
	u16 name, header_size, frame_words, frame_complete;
	u16 code_begin; /* this and the deoptimisation handlers hold addresses or offsets */
	u16 compile_id, level, verified_entry, stubs, original_pc;
	u16 deopt_handler, deopt_mh_handler;
	u16 nmethod_size; /* the header size that only an nmethod has */
	u8 holds_addresses;
	u8 short_fields; /* `frame_complete` has 16 bits; `verified_entry` too, from the code */
	u8 segment_shift;
};

struct hotspot_method_offsets {
	u16 const_method;
	u16 pool, code_size, bytecodes; /* in a ConstMethod; its name's index follows `code_size` */
	u16 pool_holder;
	u16 class_name, class_loader;
	s16 bcp_slot, locals_slot; /* in words from an interpreter frame's fp */
	u64 symbol_mask;	   /* the bits of a Symbol's first word that never change */
	u64 lasting_loaders[HOTSPOT_LASTING_LOADERS];
};

/* What else the kernel needs to copy the names of a method. 0 for a field that the VM lacks. */
struct hotspot_name_offsets {
	u16 symbol_length, symbol_body;
	u16 pool_size, const_method_words;
	u16 pool_file, class_file; /* the index of the source file's name is in one of these */
	/* In an nmethod. Its metadata begins at the sum of two fields, in it or its mutable data.
	 */
	u16 method, blob_size, reference_maps;
	u16 metadata, metadata_more;
	u16 mutable_data, mutable_size, immutable_data, immutable_size;
};

enum hotspot_references {
	HOTSPOT_PLAIN,
	HOTSPOT_COMPRESSED,
	HOTSPOT_COLOURED, /* generational ZGC */
};

struct hotspot_heap_format {
	u64 base;
	u64 bad_colours; /* the address of the mask of references that may be outdated, or 0 */
	u8 references;
	u8 shift;
};

/* Where an object's header names its class. The value is the header's size. */
enum header_format {
	HEADER_COMPACT = 8, /* in the upper bits of the mark word */
	HEADER_COMPRESSED = 12,
	HEADER_WHOLE = 16,
};

struct object_format {
	u64 class_base;
	u8 class_shift;
	u8 header; /* enum header_format */
};

#define COMPACT_CLASS_SHIFT 42 /* in the mark word (markWord.hpp, from JDK 24 on) */
#define MARK_FORWARDED 3ULL /* in the low bits of a mark word, whose others are the new address */
#define HOTSPOT_STATUS_BLOCKED 0x400 /* JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER */

/* The fields of a StackChunk lie within this many bytes. */
#define HOTSPOT_CHUNK_HEADER_BYTES 64

/* The stubs that thaw frames, which the VM makes as it starts. Offsets count from `barrier`. */
struct hotspot_thaw_stubs {
	u64 barrier; /* the return address that stands for frozen frames */
	u16 thawing; /* from here on, the stub may have taken frames out of the chunk */
	u16 thawed;  /* and from here on, they are on the stack */
	u16 exception_barrier, exception_end; /* a stub that begins with the same code */
};

/* The offsets in objects, from classes that the VM loads as it starts. */
struct hotspot_continuation_fields {
	u16 thread_id, thread_continuation;
	u16 tail;
	u16 chunk_parent, chunk_size, chunk_sp, chunk_stack, chunk_thaw_size;
	u16 chunk_bottom, chunk_arguments; /* a VM has one of these two */
};

struct hotspot_continuations {
	struct hotspot_thaw_stubs stubs;
	struct hotspot_continuation_fields fields;
	u16 thread_entry, thread_object, thread_virtual; /* in a JavaThread */
	/* These are 0 until the first continuation has made the VM link enterSpecial. */
	u16 entry_size, entry_parent, entry_continuation;
	u64 enter_blob, enter_pc;
};

/* The array of the frames that deoptimisation is rebuilding. */
struct hotspot_unpacking {
	u16 thread_array; /* 0 if the VM does not describe the array */
	u16 array_count, array_elements;
	u16 element_size, element_method, element_bci;
};

struct hotspot_tables {
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS]; /* by the tag of the code range */
	u64 code_start, code_end;
	u64 call_stub_return;
	u64 unload_count; /* the address of 32 bits that change when classes are unloaded */
	u64 compile_count, collection_count; /* more such addresses; the first may be 0 */
	table_ref buckets;
	s16 thread_slot; /* from the thread pointer to the JavaThread's address; 0 if unknown */
	u16 thread_anchor, wrapper_anchor; /* where each keeps a last Java frame */
	struct hotspot_blob_offsets blob;
	struct hotspot_method_offsets method;
	struct hotspot_name_offsets names;
	struct hotspot_heap_format heap;
	struct hotspot_continuations continuations;
	struct hotspot_unpacking unpacking;
	/* The count before the VM last began to unload classes. */
	u32 settled_unload_count;
	u8 is_quiet; /* it has been watched long enough to tell that it seldom unloads */
	struct object_format objects;
	struct hotspot_lock_offsets locks;
};

/* The step's own state in a walk. */
struct hotspot_cursor {
	u64 called_sp; /* the sp at which the last Java frame returned */
	u32 epoch;     /* see hotspot_read_epoch() */
	u32 method_epoch;
	bool has_epoch, has_method_epoch;
	bool is_unloading; /* the VM has lately unloaded classes */
	bool is_frozen;	   /* the frames on the stack may be in the newest chunk too */
	bool is_unmounted; /* the walk began in `chunk`, and ends where that does */
	u64 pool;	   /* the last constant pool, and the fingerprint of its class */
	u32 class_fingerprint;
	u32 top_depth;	  /* 1 + the index of the first frame that runs bytecodes */
	u64 call_wrapper; /* of the last call from native code into Java */
	u64 rescued_sp;
	u64 unpacking_sp;  /* an interpreted frame with this sp may not be filled in yet */
	u32 unpacked;	   /* the number of such frames so far */
	u64 entry;	   /* the ContinuationEntry of the frames being walked */
	u64 tail;	   /* its newest StackChunk, or 0 if that is not known */
	u64 thaw_size;	   /* the words that it held before the thaw that is under way, or 0 */
	u64 expected_slot; /* a return address in the chunk that the walk has yet to meet, or 0 */
	u64 chunk;	   /* while the frames are frozen ones: their StackChunk */
	u64 chunk_end;	   /* and the end of its frames */
	u64 thawed_hash;   /* the walk's, and its depth, at the return barrier */
	u32 first_frozen;
	u32 repeats;	  /* frozen frames still to come that were on the stack too */
	u32 unload_count; /* 1 + the count when the walk was deferred, or 0 */
	/* While an nmethod is being copied. */
	bool may_be_unloaded, lacks_copy;
	u64 metadata, metadata_end, method_vtable;
};

/* The address in a reference as it is stored in a field. */
INLINE u64 hotspot_decode_reference(const struct hotspot_heap_format *heap, u64 stored)
{
	if (heap->references == HOTSPOT_COMPRESSED)
		return (u32)stored ? heap->base + ((u64)(u32)stored << (heap->shift & 7)) : 0;
	if (heap->references == HOTSPOT_PLAIN)
		return stored;
	return hotspot_uncolour(stored);
}

/* The class of an object that begins with these two words, or 0. */
INLINE u64 hotspot_decode_class(const struct object_format *format, u64 mark, u64 second)
{
	u64 narrow = format->header == HEADER_COMPACT ? mark >> COMPACT_CLASS_SHIFT : (u32)second;

	if (format->header == HEADER_WHOLE)
		return second;
	return narrow ? format->class_base + (narrow << (format->class_shift & 31)) : 0;
}

_Static_assert(sizeof(struct hotspot_row) == 16 && sizeof(struct hotspot_layout) == 16,
	       "no row may straddle two slabs");
_Static_assert(IS_POWER_OF_TWO(HOTSPOT_MAX_HEAPS), "a heap is chosen with a mask");
