/*
 * Derives the rules of generated code. It follows the instructions from each entry, and keeps track
 * of where the return address, the caller's rsp and rbp, and the interpreter's method go.
 */
#pragma once

#include "base/vec.h"
#include "hotspot.h"

/* What holds where a flow begins. */
enum flow_start {
	FLOW_CALLED,	  /* the return address is on top of the stack */
	FLOW_TRAMPOLINE,  /* the same, in code that is part of its caller */
	FLOW_FRAME,	  /* a compiled method's frame is whole */
	FLOW_RBP_FRAME,	  /* rbp points at the saved rbp, and rsp is anywhere */
	FLOW_METHOD,	  /* an interpreter's entry: the method is in rbx, the caller's sp in r13 */
	FLOW_INTERPRETER, /* an interpreter's frame is whole */
	FLOW_THROWN,	  /* the return address is in rdx */
	FLOW_POLLED,	  /* a signal has left it in the thread */
	FLOW_LOST,
};

struct flow_options {
	u32 frame_words;	/* of a compiled method, else 0 */
	u32 thread_saved_pc;	/* for FLOW_POLLED */
	bool is_nmethod;	/* count from rsp where rbp would do too */
	bool caller_is_aligned; /* to 16 bytes, as compiled methods are */
	bool sp_is_optional; /* the caller's rsp is lost only where the caller does not need it */
};

typedef VEC(struct hotspot_row) row_list;

struct flow;

/* `code` is a whole blob, and is borrowed. All offsets count from its start. */
struct flow *flow_create(const u8 *code, u32 size, const struct flow_options *options);
void flow_destroy(struct flow *flow);

/* Keeps the next flows within these bounds. */
void flow_limit(struct flow *flow, u32 start, u32 end);
/* Follows the code from `offset` as far as no earlier flow has been. */
void flow_from(struct flow *flow, u32 offset, enum flow_start start);
/* The same from what may be the entry of a function; nothing is kept if its code says no. */
void flow_from_entry(struct flow *flow, u32 offset);
/* Follows everything within the bounds that no flow has reached. */
void flow_from_gaps(struct flow *flow, enum flow_start start);
/* The same for stubs with unknown entries: it keeps the start that agrees with their returns. */
void flow_from_stubs(struct flow *flow);
/* Gives one rule to all that is left within the bounds, whatever code is put there later. */
void flow_fill(struct flow *flow, enum flow_start start);

/* Appends the rows, the first of which starts at 0. */
void flow_rows(const struct flow *flow, row_list *rows);
