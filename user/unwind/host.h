/* Runs the steps of bpf/unwind/ in user space. */
#pragma once

#include "base/cleanup.h"
#include "os/memory.h"
#include "target/store.h"
#include "unwind/frame_sizes.h"
#include "unwind/leaf_callers.h"
#include "unwind/pieces.h"
#include "walk.h"

/* A stack slot that a step explained. */
struct slot_note {
	u32 depth; /* the frames pushed before the step began */
	u64 address;
	const char *meaning;
	bool relative;
	u64 real;
};

struct host_walk {
	struct walk walk;
	const struct memory *memory;
	const struct store *store;  /* or NULL, and then `tables` holds them */
	const struct pieces *stack; /* a late walk's copy of the stack */
	const struct pieces *heap;  /* and its copies from the runtimes' heaps, or NULL */
	struct pieces *tables;	    /* with a store: if set, it collects what the walk reads */
	bool heap_is_later;	    /* those copies were made after the thread had run on */
	bool hands_over;	    /* another walk will finish this one, if it is deferred */
	bool describe;		    /* fills `notes` */
	VEC(struct slot_note) notes;
	u32 step_depth;
	struct frame_sizes *frame_sizes; /* if set, it finds a frame pointer that the leaf lacked */
	struct leaf_callers *leaf_callers; /* and this a link register */
	struct registers leaf;		   /* where the walk was started, with what those found */
};

struct host_walk *host_walk_create(void);
void host_walk_destroy(struct host_walk *host);
DEFINE_AUTO(host_walk)

/* Empties the caches that outlast a walk. */
void host_walk_forget(struct host_walk *host);
/* Sets a walk at a thread's leaf. */
void host_walk_start(struct host_walk *host, const struct registers *registers, pid_t inner_tid);
/* Walks until it stops. A deferred walk can be run again with newer tables. */
void host_walk_run(struct host_walk *host, const struct process_tables *tables);

const char *stop_reason_text(enum stop_reason reason);
