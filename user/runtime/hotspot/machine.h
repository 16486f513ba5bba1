/* What HotSpot's generated code does on this processor. The files with its name implement it. */
#pragma once

#include "arch/frame_state.h"
#include "hotspot.h"
#include "runtime/common/reader.h"

/* What holds where code is entered. */
enum entry_kind {
	ENTRY_CALLED,	  /* a call has just been made */
	ENTRY_TRAMPOLINE, /* the same, in code that is part of its caller */
	ENTRY_FRAME,	  /* a compiled method's frame is whole */
	ENTRY_FP_FRAME,	  /* the frame pointer points at the saved one, and sp is anywhere */
	ENTRY_METHOD, /* the interpreter's entry: registers hold the method and the caller's sp */
	ENTRY_INTERPRETER, /* an interpreter's frame is whole */
	ENTRY_THROWN, /* an exception is being passed on, with the return address in a register */
	ENTRY_POLLED, /* a signal has left the return address in the thread's record */
	ENTRY_LOST,   /* nothing is known */
};

struct blob_traits {
	u32 frame_words;	/* of a compiled method, else 0 */
	u32 thread_saved_pc;	/* where ENTRY_POLLED has the return address */
	u8 caller_sp_register;	/* where ENTRY_METHOD has the caller's sp, or NO_REGISTER */
	bool is_nmethod;	/* count from sp where the frame pointer would do too */
	bool caller_is_aligned; /* to 16 bytes, as compiled methods are */
	bool sp_is_optional;	/* the caller's sp is lost only where the caller does not need it */
};

struct frame_state machine_entry_state(enum entry_kind entry, const struct blob_traits *traits);

/* The thread pointer of the thread with this pthread_t, or 0 if its libc does not show that. */
u64 machine_thread_pointer(struct reader *reader, u64 pthread);

/* As instruction_decode(), at an offset in code that ends at `end`, and with HotSpot's idioms. */
void machine_decode(const u8 *code, u32 offset, u32 end, struct instruction *in);

/* The register in which the methods of the interpreter, whose code this is, get the caller's sp. */
u8 machine_caller_sp_register(const u8 *code, u32 size);
/* How the SafepointBlob whose code this is gets entered. */
enum entry_kind machine_safepoint_entry(const u8 *code, size_t size);
/* Where a stub that deoptimises builds its own frame over the new ones, or 0. */
u32 machine_find_unpack_entry(const u8 *code, u32 size);
/* Sets the fields that the return barrier shows, from the stubs that thaw. False if it has none. */
bool machine_read_thaw_stubs(const u8 *code, u32 size, u64 address,
			     struct hotspot_continuations *out);

/* Continuation.doYield ends by moving sp to the frame of enterSpecial, and returning from that. */
struct unmount {
	u32 start;	 /* the offset after the move */
	u32 frame_words; /* of enterSpecial */
	u32 shared;	 /* where a yield that failed joins it, with the frame pointer set; or 0 */
};

/* False for any other code. */
bool machine_find_unmount(const u8 *code, u32 size, u16 thread_entry, struct unmount *out);
/* Sets the fields that the code of Continuation.enterSpecial shows. False if it shows too little.
 */
bool machine_read_enter(const u8 *code, u32 size, u64 address, u32 frame_words,
			struct hotspot_continuations *out);
