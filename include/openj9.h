/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What OpenJ9's step is told about a VM, and what its frames mean. */
#pragma once

#include "hash.h"
#include "types.h"

/* X(our name, struct, field): offsets from the VM's DDR blob. */
#define OPENJ9_FIELDS(X)                                                                           \
	X(omr_language_thread, "OMR_VMThread", "_language_vmthread")                               \
	X(thread_vm, "J9VMThread", "javaVM")                                                       \
	X(thread_a0, "J9VMThread", "arg0EA")                                                       \
	X(thread_sp, "J9VMThread", "sp")                                                           \
	X(thread_pc, "J9VMThread", "pc")                                                           \
	X(thread_literals, "J9VMThread", "literals")                                               \
	X(thread_return, "J9VMThread", "jitReturnAddress")                                         \
	X(thread_action, "J9VMThread", "returnValue")                                              \
	X(thread_stack, "J9VMThread", "stackObject")                                               \
	X(thread_entry, "J9VMThread", "entryLocalStorage")                                         \
	X(thread_j2i, "J9VMThread", "j2iFrame")                                                    \
	X(thread_decompilations, "J9VMThread", "decompilationStack")                               \
	X(thread_object, "J9VMThread", "threadObject")                                             \
	X(stack_end, "J9JavaStack", "end")                                                         \
	X(stack_size, "J9JavaStack", "size")                                                       \
	X(entry_older, "J9VMEntryLocalStorage", "oldEntryLocalStorage")                            \
	X(entry_i2j, "J9VMEntryLocalStorage", "i2jState")                                          \
	X(entry_frame, "J9VMEntryLocalStorage", "machineSPSaveSlot")                               \
	X(i2j_sp, "J9I2JState", "returnSP")                                                        \
	X(i2j_a0, "J9I2JState", "a0")                                                              \
	X(i2j_literals, "J9I2JState", "literals")                                                  \
	X(i2j_pc, "J9I2JState", "pc")                                                              \
	X(j2i_i2j, "J9SFJ2IFrame", "i2jState")                                                     \
	X(j2i_top, "J9SFJ2IFrame", "taggedReturnSP")                                               \
	X(decompilation_next, "J9JITDecompilationInfo", "next")                                    \
	X(decompilation_pc, "J9JITDecompilationInfo", "pc")                                        \
	X(decompilation_slot, "J9JITDecompilationInfo", "pcAddress")                               \
	X(method_bytecodes, "J9Method", "bytecodes")                                               \
	X(method_pool, "J9Method", "constantPool")                                                 \
	X(rom_modifiers, "J9ROMMethod", "modifiers")                                               \
	X(rom_size_low, "J9ROMMethod", "bytecodeSizeLow")                                          \
	X(rom_size_high, "J9ROMMethod", "bytecodeSizeHigh")                                        \
	X(rom_arguments, "J9ROMMethod", "argCount")                                                \
	X(rom_temporaries, "J9ROMMethod", "tempCount")                                             \
	X(pool_class, "J9ConstantPool", "ramClass")                                                \
	X(class_rom, "J9Class", "romClass")                                                        \
	X(class_loader, "J9Class", "classLoader")                                                  \
	X(rom_class_name, "J9ROMClass", "className")                                               \
	X(tree_root, "J9AVLTree", "rootNode")                                                      \
	X(node_left, "J9AVLTreeNode", "leftChild")                                                 \
	X(node_right, "J9AVLTreeNode", "rightChild")                                               \
	X(table_buckets, "J9JITHashTable", "buckets")                                              \
	X(table_start, "J9JITHashTable", "start")                                                  \
	X(table_end, "J9JITHashTable", "end")                                                      \
	X(body_pool, "J9JITExceptionTable", "constantPool")                                        \
	X(body_method, "J9JITExceptionTable", "ramMethod")                                         \
	X(body_start, "J9JITExceptionTable", "startPC")                                            \
	X(body_warm_end, "J9JITExceptionTable", "endWarmPC")                                       \
	X(body_cold_start, "J9JITExceptionTable", "startColdPC")                                   \
	X(body_end, "J9JITExceptionTable", "endPC")                                                \
	X(body_frame_slots, "J9JITExceptionTable", "totalFrameSize")

/* These are all 0 in a VM without virtual threads. */
#define OPENJ9_VIRTUAL_FIELDS(X)                                                                   \
	X(thread_continuation, "J9VMThread", "currentContinuation")                                \
	X(thread_carrier, "J9VMThread", "carrierThreadObject")                                     \
	X(stack_virtual, "J9JavaStack", "isVirtual")                                               \
	X(carrier_a0, "J9VMContinuation", "arg0EA")                                                \
	X(carrier_sp, "J9VMContinuation", "sp")                                                    \
	X(carrier_pc, "J9VMContinuation", "pc")                                                    \
	X(carrier_literals, "J9VMContinuation", "literals")                                        \
	X(carrier_stack, "J9VMContinuation", "stackObject")                                        \
	X(carrier_i2j, "J9VMContinuation", "i2jState")                                             \
	X(carrier_older_entry, "J9VMContinuation", "oldEntryLocalStorage")

/* X(the VM's name, value): what the step's branches are built on. The blob must agree. */
#define OPENJ9_CONSTANTS(X)                                                                        \
	X(J9SF_FRAME_TYPE_GENERIC_SPECIAL, 1)                                                      \
	X(J9SF_FRAME_TYPE_METHOD, 2)                                                               \
	X(J9SF_FRAME_TYPE_NATIVE_METHOD, 3)                                                        \
	X(J9SF_FRAME_TYPE_JIT_RESOLVE, 5)                                                          \
	X(J9SF_FRAME_TYPE_JIT_JNI_CALLOUT, 6)                                                      \
	X(J9SF_FRAME_TYPE_JNI_NATIVE_METHOD, 7)                                                    \
	X(J9SF_FRAME_TYPE_METHODTYPE, 8)                                                           \
	X(J9SF_MAX_SPECIAL_FRAME_TYPE, 16)                                                         \
	X(J9SF_A0_INVISIBLE_TAG, 2)                                                                \
	X(J9_STACK_FLAGS_JIT_RESOLVE_FRAME, 0x80000)                                               \
	X(J9_STACK_FLAGS_JIT_CALL_IN_FRAME, 0x10000000)                                            \
	X(J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME, 0x20000000)                                       \
	X(J9_STACK_FLAGS_JIT_NATIVE_TRANSITION, 0x40000000)                                        \
	X(J9_STACK_FLAGS_JIT_FRAME_SUB_TYPE_MASK, 0x1f00000)                                       \
	X(J9_STACK_FLAGS_JIT_STACK_OVERFLOW_RESOLVE_FRAME, 0x700000)                               \
	X(J9_STACK_FLAGS_JIT_EXCEPTION_CATCH_RESOLVE, 0x1100000)                                   \
	X(J9AccSynchronized, 0x20)                                                                 \
	X(J9AccNative, 0x100)                                                                      \
	X(J9AccEmptyMethod, 0x4000)                                                                \
	X(J9AccMethodObjectConstructor, 0x400000)                                                  \
	X(J9SW_JIT_RETURN_TABLE_SIZE, 9)

enum {
#define X(name, value) name = (value),
	OPENJ9_CONSTANTS(X)
#undef X
};

#define OPENJ9_SUBTYPE_SHIFT 20
#define OPENJ9_SUBTYPE_COUNT 32
#define OPENJ9_BUCKET_SHIFT 9	   /* util/jithash.c */
#define OPENJ9_POOL_TAGS 15ULL	   /* the low bits of a method's constant pool pointer */
#define OPENJ9_POOL_ROM_POOL 8	   /* J9ConstantPool.romConstantPool */
#define OPENJ9_BODY_BYTES 128	   /* the body_ fields lie within these */
#define OPENJ9_ROM_METHOD_BYTES 32 /* and the rom_ fields within these */
#define OPENJ9_NAME_TAIL 48	   /* this much of a class's name goes into its fingerprint */

_Static_assert(J9_STACK_FLAGS_JIT_FRAME_SUB_TYPE_MASK == (OPENJ9_SUBTYPE_COUNT - 1)
								 << OPENJ9_SUBTYPE_SHIFT,
	       "every subtype of frame has its place in `resolve_pushes`");
_Static_assert(IS_POWER_OF_TWO(OPENJ9_BODY_BYTES) && IS_POWER_OF_TWO(OPENJ9_ROM_METHOD_BYTES),
	       "a field's offset is bounded by a mask");
_Static_assert(OPENJ9_NAME_TAIL % sizeof(u64) == 0, "a name is hashed in whole words");

struct openj9_offsets {
#define X(name, type, field) u16 name;
	OPENJ9_FIELDS(X)
	OPENJ9_VIRTUAL_FIELDS(X)
#undef X
};

struct openj9_tables {
	u64 vm;			   /* the J9JavaVM */
	u64 call_in_pc;		   /* the pc of a call-in frame; 3 more while it returns */
	u64 interpreter;	   /* cInterpreter, where all Java code returns to C */
	u64 bodies;		   /* the JIT's tree of hash tables, or 0 */
	u64 code_start, code_size; /* spans the code caches */
	u64 glue_start, glue_size; /* spans the JIT library's assembly code */
	u64 lasting_loaders[3];	   /* those whose classes are never unloaded */
	u64 i2j_returns[J9SW_JIT_RETURN_TABLE_SIZE];
	u64 action_j2i, action_return;		 /* why the interpreter was entered */
	u8 resolve_pushes[OPENJ9_SUBTYPE_COUNT]; /* slots that the glue keeps over each subtype of
						    frame */
	u16 os_thread_slot;			 /* from the thread pointer to the J9Thread */
	u16 omr_thread_slot;			 /* from there to the OMR_VMThread */
	u16 thread_id;				 /* of `tid` in a java.lang.Thread, or 0 */
	u16 rom_method_size;
	struct openj9_offsets at;
};

/* The tags of code ranges. */
enum openj9_code {
	OPENJ9_CODE_CACHE,
	OPENJ9_GLUE,	    /* the JIT library's assembly code */
	OPENJ9_GLUE_POPPED, /* the same, while the thread holds its return address */
	OPENJ9_ENTRY,	    /* c_cInterpreter */
	OPENJ9_LOOP_SETUP,  /* the function that makes the interpreter's object, and calls: */
	OPENJ9_LOOP,	    /* the interpreter itself */
};

/* The kinds of frames. */
enum openj9_frame {
	OPENJ9_INTERPRETED, /* address: the J9Method; data: 1 + the bytecode index, or 0 */
	OPENJ9_COMPILED,    /* address: the pc; data: the J9JITExceptionTable */
};

INLINE u32 openj9_mix(u64 hash, u64 word)
{
	hash = (hash * HASH_GOLDEN_RATIO ^ word) * HASH_MURMUR_FIRST;
	return hash >> 32;
}

/* Tells apart classes that had one address in turn. It is never 0, which is a lasting class's. */
INLINE u32 openj9_class_fingerprint(const u64 name_tail[OPENJ9_NAME_TAIL / 8])
{
	u32 fingerprint = 0;

#pragma GCC unroll 6
	for (int i = 0; i < OPENJ9_NAME_TAIL / 8; i++)
		fingerprint = openj9_mix(fingerprint, name_tail[i]);
	return fingerprint | 1;
}

INLINE u32 openj9_body_identity(u32 class_fingerprint, u64 method, u64 start, u64 end)
{
	return openj9_mix(openj9_mix(openj9_mix(class_fingerprint, method), start), end);
}

_Static_assert(FIELD_SIZE(struct openj9_tables, lasting_loaders) == 3 * sizeof(u64),
	       "the next function names each loader");

INLINE bool openj9_loader_lasts(const struct openj9_tables *vm, u64 loader)
{
	return loader == vm->lasting_loaders[0] || loader == vm->lasting_loaders[1] ||
	       loader == vm->lasting_loaders[2];
}
