/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What the parts of OpenJ9's step share. Java frames are on a stack of their own. Each call from C
 * into Java leaves a call-in frame there, and on the C stack an entry record and one frame of
 * c_cInterpreter. So a walk alternates: native frames up to the VM's code, Java frames up to a
 * call-in, and then native frames again from that entry's C frame.
 */
#pragma once

#include "openj9.h"
#include "unwind/step.h"

#define SLOT 8ULL
#define UNTAGGED(pointer) ((pointer) & ~3ULL)
/* A method has at most 255 slots of arguments, and one more may align them. */
#define ARGUMENT_BYTES (256 * SLOT)
/* In a special frame, `literals` counts the bytes that were pushed on it. */
#define PUSHED_LIMIT 4096
/* The flags of a JNI call from compiled code have this one, and no other, in their top bits. */
#define IS_CALL_OUT(flags) ((flags) >> 28 == J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME >> 28)

_Static_assert(PUSHED_LIMIT > ARGUMENT_BYTES,
	       "a special frame can have a call's arguments pushed on it");

/* Every frame of the interpreter ends in these slots; `bp` is the address of the last. */
#define FRAME_METHOD(bp) ((bp)-4 * SLOT)
#define FRAME_FLAGS(bp) ((bp)-3 * SLOT)
#define FRAME_LITERALS(bp) ((bp)-2 * SLOT)
#define FRAME_PC(bp) ((bp)-SLOT)

/* Each state is a step of its own, which also keeps the calls within BPF's 8 frames. */
enum openj9_state {
	IN_C_CALL,	/* the cursor has the thread's fields: compiled code is on the C stack, */
	IN_HELPER,	/* or a helper is, */
	IN_INTERPRETER, /* or the interpreter is */
	AT_INTERPRETED, /* sp, pc, literals and a0 describe a frame */
	AT_RUNNING,	/* a0 and literals do; pc may be stale, and sp is unknown */
	AT_COMPILED,	/* pc is a return address, and sp the bottom of its frame */
	AT_EDGE,	/* the same, but the frame may not be whole */
	AT_LEAF,	/* the same, and pc was running */
	AT_GLUE,	/* a return address is at sp, or a few saved registers above it */
	AT_GAP,		/* the rest of the Java stack is lost */
};

struct openj9_cursor {
	u64 sp, pc, literals, a0;
	u64 slot; /* where `pc` was read, for a return address */
	u64 i2j;  /* the J9I2JState of the interpreter's frame that called the compiled ones */
	u64 thread;
	u64 entry, older_entry; /* J9VMEntryLocalStorage */
	u64 carrier;		/* the J9VMContinuation that holds the carrier's state */
	u64 stack_start, stack_end, on_virtual_stack;
	u64 state;
	u64 started;
	u64 special;	/* the thread's fields describe a special frame that is there now */
	u64 running;	/* the leaf is the interpreter itself */
	u64 setting_up; /* and its object is not to be trusted yet */
};

/* A stale slot may be taken for a method, and must not meet another kind of memo. */
#define POOL_KEY(pool) ((pool) | 1ULL << 62)
#define SITE_KEY(pc) ((pc) | 1ULL << 61)

_Static_assert(ARCH_ADDRESS_BITS <= 61, "these bits must lie above every address");

/* A memo of a method. */
struct openj9_method {
	u64 bytecodes;
	u32 size, slots; /* of its bytecodes; of its arguments and locals */
	u32 identity;
	u16 lasting, native;
};

_Static_assert(sizeof(struct openj9_method) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "a method must fit a memo");

/* Words of `w->scratch`. A body or a ROM method is read to its start. */
#define SCRATCH_NAME 32
#define SCRATCH_METHOD 40

_Static_assert(OPENJ9_BODY_BYTES <= SCRATCH_NAME * SLOT &&
		       OPENJ9_ROM_METHOD_BYTES + sizeof(u32) <= SCRATCH_NAME * SLOT &&
		       OPENJ9_NAME_TAIL <= (SCRATCH_METHOD - SCRATCH_NAME) * SLOT &&
		       SCRATCH_METHOD * SLOT + sizeof(struct openj9_method) <=
			       FIELD_SIZE(struct walk, scratch),
	       "these are in scratch at the same time");

#define openj9_tables_of(w) walk_runtime_data(w, OWNER_OPENJ9, struct openj9_tables)
#define openj9_cursor_of(w) walk_side(w, OWNER_OPENJ9, struct openj9_cursor)
#define openj9_method_of(w) ((struct openj9_method *)&(w)->scratch[SCRATCH_METHOD])

/* A word of the VM's data, or of a stack; 0 where it cannot be read. */
u64 openj9_word(struct walk *w, u64 address);
u64 openj9_slot(struct walk *w, u64 address);
/* Whether a compiled method may return here. */
int openj9_is_return(struct walk *w, u64 pc);
int openj9_is_i2j(struct walk *w, u64 pc);
int openj9_use_stack(struct walk *w, u64 stack);
/* 0 for a class that is never unloaded, else its fingerprint. */
u64 openj9_fingerprint_class(struct walk *w, u64 pool);
/* Fills openj9_method_of(). */
int openj9_find_method(struct walk *w, u64 address, u64 pc);
/* Whether the caller of the frame at `bp` has invoked another method than this one. */
int openj9_contradicts_caller(struct walk *w, u64 bytecodes, u64 bp);
/* Sets the cursor on the innermost Java frame, from code with this tag. */
int openj9_start(struct walk *w, u64 tag);
int openj9_start_in_call(struct walk *w);
int openj9_start_in_interpreter(struct walk *w);
int openj9_compiled_step(struct walk *w);

/* Each architecture has its own of the next five. */
/* The size of the frame of the body at `start`, where it may not be whole; -1 in a snippet. */
u64 openj9_edge_size(struct walk *w, u64 start, u64 size);
/* Sets the cursor on the compiled frame that called the glue. */
int openj9_glue_step(struct walk *w);
/* Sets it on the one that called a helper on the C stack. */
int openj9_start_in_helper(struct walk *w);
/* Sets it if compiled code has just entered the interpreter, which has no frame yet; else false. */
int openj9_start_in_transition(struct walk *w);
/* Goes on in the native caller of the current entry's c_cInterpreter. */
int openj9_leave(struct walk *w);

/* The VM's own thread-local variable leads to its thread, so none needs to be announced. */
INLINE u64 openj9_current_thread(struct walk *w, const struct openj9_tables *vm)
{
	u64 thread = openj9_word(w, w->at.tls + vm->os_thread_slot);

	thread = openj9_word(w, thread + vm->omr_thread_slot);
	return openj9_word(w, thread + vm->at.omr_language_thread);
}

INLINE bool openj9_in_code_cache(const struct openj9_tables *vm, u64 pc)
{
	return pc - vm->code_start < vm->code_size;
}

INLINE bool openj9_in_glue(const struct openj9_tables *vm, u64 pc)
{
	return pc - vm->glue_start < vm->glue_size;
}

/* The pc of a call-in frame moves past one invoke bytecode, of 3 bytes, when the call returns. */
INLINE bool openj9_is_call_in(const struct openj9_tables *vm, u64 pc)
{
	return pc - vm->call_in_pc <= 3;
}

INLINE bool openj9_on_stack(const struct openj9_cursor *c, u64 address)
{
	return address - c->stack_start <= c->stack_end - c->stack_start;
}

INLINE int openj9_lose(struct walk *w)
{
	openj9_cursor_of(w)->state = AT_GAP;
	return 0;
}

/* The `bp` of the special frame at the cursor. */
INLINE u64 openj9_special_top(const struct openj9_cursor *c)
{
	u64 slots = 4 + (c->pc != J9SF_FRAME_TYPE_GENERIC_SPECIAL) +
		    2 * (c->pc == J9SF_FRAME_TYPE_METHODTYPE);

	return c->sp + c->literals + (slots - 1) * SLOT;
}

/* Moves to the caller of a frame that the interpreter called. */
INLINE int openj9_pop_frame(struct walk *w, u64 bp)
{
	struct openj9_cursor *c = openj9_cursor_of(w);

	env_note(w, FRAME_LITERALS(bp), "caller's method");
	env_note(w, FRAME_PC(bp), "caller's bytecode pc");
	env_note(w, bp, "caller's first argument");
	c->sp = c->a0 + SLOT;
	c->literals = openj9_slot(w, FRAME_LITERALS(bp));
	c->pc = openj9_slot(w, FRAME_PC(bp));
	c->a0 = UNTAGGED(openj9_slot(w, bp));
	c->state = AT_INTERPRETED;
	return 0;
}

/*
 * The architecture also defines these, which are inlined:
 *
 *   int openj9_go_compiled(w, state, pc, sp)   Sets the cursor on a compiled frame.
 *   int openj9_leave_compiled(w, size)         Moves it to the caller of a frame of this size.
 *   int openj9_start_in_glue(w, vm, tag)       Sets it from glue that runs on the Java stack.
 */
#include ARCH_HEADER(openj9_step.h)
