/* The walks of one thread that lead to its snapshot, and the two ways to catch the thread. */
#pragma once

#include "engine/snapshot.h"
#include "unwind/moment.h"

struct thread_walk {
	struct snapshot_reader *reader;
	struct snapshot *snapshot; /* each walk replaces its frames, which may not be true */
	pid_t inner_tid;
	struct registers registers; /* of the last walk */
	struct moment moment;
};

/* What is known of the last walk. */
enum walk_verdict {
	WALK_TRUE,
	WALK_COPIED, /* the copy is true, but the walk read more, which may have changed */
	WALK_MISSED,
};

/* Call it before each look at the thread, so that little is left to do while that sleeps. */
void thread_walk_prepare(struct thread_walk *walk);
/* Walks from `walk->registers`, over the reader's copy. */
enum walk_verdict thread_walk_copy(struct thread_walk *walk);
/* The same for a thread that is held. */
void thread_walk_held(struct thread_walk *walk);
/* The same for one that is on no CPU, but may wake. This makes the copy. */
enum walk_verdict thread_walk_asleep(struct thread_walk *walk, bool (*is_unmoved)(void *arg),
				     void *arg);
/* After WALK_COPIED, walks again as the engine does late. That is true, but may be marked. */
void thread_walk_late(struct thread_walk *walk);

/* These leave a true walk in the snapshot, or fail as snapshot_init() does. */
int thread_catch_with_bpf(struct thread_walk *walk);
int thread_catch_without_bpf(struct thread_walk *walk);
