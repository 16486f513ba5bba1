/*
 * One sample as the records of include/events.h, so that the engine treats it as one of the
 * kernel's. This is also where the steps of bpf/copy/ send their pieces on the host.
 */
#pragma once

#include "control.h"
#include "events.h"
#include "unwind/host.h"

/* It is filled in again for each sample. */
struct batch {
	struct host_walk host; /* first, so that a step's walk leads here */
	struct control *control;
	struct sample_event sample;
	u64 main_stack_top; /* of the sampled process */
	bool has_room;	    /* for copies of stacks and heaps */
	VEC(u8) records;    /* each follows its size, as a u64 */
};

struct batch *batch_create(struct control *control, const struct store *store);
void batch_destroy(struct batch *batch);

/* Adds the pieces of the runtimes' heaps that the engine will need. */
void batch_add_heaps(struct batch *batch);
/* Adds the labels of the thread, which must not have run on. */
void batch_add_labels(struct batch *batch);
/* Adds the walk's state, from which the engine goes on. One of the next two must follow. */
void batch_add_unfinished(struct batch *batch);
/* Adds the stack from the walk's sp up. It reads the process, whose thread must not have run on. */
void batch_add_live_stack(struct batch *batch);
void batch_add_stack(struct batch *batch, const struct piece *stack);
/* Adds the frames of a walk that nobody will take further. */
void batch_add_finished(struct batch *batch);
/* Ends the batch with the sample itself, which says where the walk has stopped. */
void batch_add_sample(struct batch *batch);

/* Hands records to `visit`, but for the frames of a stack that it has had. Only the drain may. */
void batch_deliver(const u8 *records, size_t size, struct control *control,
		   void (*visit)(void *arg, const void *record, size_t size), void *arg);
/* Whether the drain has had the frames of the stack with this hash. */
bool batch_stack_is_known(struct control *control, u64 hash);
