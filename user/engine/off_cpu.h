/*
 * Threads that are off their CPU. A wait's weight is known only when its thread runs again, and its
 * stack only when that has been named. Either may come first.
 */
#pragma once

#include "base/hashmap.h"
#include "control.h"
#include "profile/profile.h"

struct named_sample {
	struct profile_sample sample; /* its labels are without the next three */
	u64 virtual_thread;	      /* its id, or 0 */
	u64 size;		      /* of an allocation, or 0 */
	u8 gil;			      /* enum gil_state */
	u8 language;
	bool is_left_out; /* since its stack shows that it does not count for its event */
};

struct sleeper {
	struct named_sample named; /* its time is when the wait began, or was last handed out */
	/* A stack that was read from the live thread holds only if that slept until this time. */
	u64 walked_at;
	u32 marked_stack;
	/* The same holds for labels. */
	u64 labels_read_at;
	struct sample_labels labels;
	u64 labels_asked_for; /* the time of its sample, while they are being read; else 0 */

	u64 ended_at;	    /* if it ended before it was named */
	u64 found_awake_at; /* when the kernel was first seen to have no such wait, or 0 */
	bool is_named, lost;
	bool counted; /* a piece of it has been handed out */
};

/* `repeated` is set for every piece of a wait but its first. */
typedef void (*off_cpu_sink)(void *arg, const struct named_sample *named, bool repeated);

struct off_cpu {
	struct hashmap sleepers;       /* by thread id */
	const struct control *control; /* waits are counted up to its deadline */
	u64 lost;		       /* waits whose end was never seen */
	u64 lost_pieces;  /* the last pieces of such waits, after others were handed out */
	u64 lost_resumes; /* the kernel's count, as of `loss_noticed_at` */
	u64 loss_noticed_at;
	off_cpu_sink sink;
	void *arg;
};

void off_cpu_deinit(struct off_cpu *off_cpu);
/* Begins a wait. The caller fills in its members up to `labels`, and then calls off_cpu_named(). */
struct sleeper *off_cpu_begin(struct off_cpu *off_cpu, u32 tid);
void off_cpu_named(struct off_cpu *off_cpu, struct sleeper *sleeper);
void off_cpu_end(struct off_cpu *off_cpu, u32 tid, u64 time);
/*
 * The labels of the thread's wait, which began at this time, are being read, and have been.
 * `packed` may be NULL. A wait that ends in between has none.
 */
void off_cpu_await_labels(struct off_cpu *off_cpu, u32 tid, u64 began_at);
void off_cpu_set_labels(struct off_cpu *off_cpu, u32 tid, u64 began_at, const u8 *packed,
			u64 read_at);
/* Makes the waits refer to another profile. */
void off_cpu_move_ids(struct off_cpu *off_cpu, struct profile_copier *copier);
/*
 * All records up to `time` have been handled. Hands out, up to then, the waits that have lasted for
 * `least`, so that long ones show. With a `least` of 0, the run is over.
 */
void off_cpu_flush(struct off_cpu *off_cpu, u64 time, u64 least);
