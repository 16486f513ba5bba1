/* Reads one virtual thread that is on no carrier: its state, its name and its frozen frames. */
#pragma once

#include "runtime/hotspot/fields.h"
#include "runtime/hotspot/nmethods.h"
#include "runtime/waits.h"

#define VIRTUAL_STATE_COUNT 32

typedef VEC(struct frame) frame_list;

struct unmounted {
	struct fields *fields;
	struct nmethods *nmethods;
	u64 class;    /* VirtualThread */
	u32 ready_at; /* a static field that is set once the class is in use */
	bool is_in_use;
	/* By the numbers of this release; NULL for a state in which a thread has a carrier. */
	const struct virtual_state *states[VIRTUAL_STATE_COUNT];
	struct hashmap yields; /* the frames that are known to be in Continuation.yield0 */
	/* These hold until unmounted_forget_addresses(). */
	u64 empty_name;
	u32 epoch, method_epoch;
};

void unmounted_deinit(struct unmounted *unmounted);
/* Whether the program has begun to use virtual threads. Nothing else works before it is true. */
bool unmounted_may_exist(struct unmounted *unmounted);
void unmounted_forget_addresses(struct unmounted *unmounted);

/*
 * Reads the thread that a field refers to. False if it is no unmounted virtual thread, or not one
 * that `reader` wants. The task's frames are appended to `frames`, and the caller frees its name.
 */
bool unmounted_read(struct unmounted *unmounted, u64 slot, struct task_reader *reader,
		    frame_list *frames, struct parked_task *out);
