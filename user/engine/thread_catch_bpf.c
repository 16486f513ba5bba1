/* Catches a thread with BPF: where it is if it is on no CPU, and else by a sample. */
#include <errno.h>

#include "engine/thread_walk.h"

/* After so many copies that lacked something, a late walk will do if it is whole. */
#define COPIES_BEFORE_LATE_WALK 32
/* After so many, it will do even if it is marked. */
#define COPY_LIMIT 500
/* A look misses only a thread that enters or leaves a CPU just then. */
#define LOOK_LIMIT 20000

struct sighting {
	struct peek *peek;
	struct thread_look look;
};

static bool is_unmoved(void *arg)
{
	struct sighting *seen = arg;

	return peek_is_unmoved(seen->peek, &seen->look);
}

static enum walk_verdict walk_sighted(struct thread_walk *walk, struct sighting *seen)
{
	walk->snapshot->state = seen->look.is_on_cpu ? 'R' : seen->look.state;
	if (seen->look.is_worker) {
		walk->snapshot->outcome = STOP_ROOT;
		return WALK_TRUE;
	}
	if (!seen->look.is_on_cpu)
		return thread_walk_asleep(walk, is_unmoved, seen);
	return peek_sample(seen->peek, &walk->registers) ? thread_walk_copy(walk) : WALK_MISSED;
}

int thread_catch_with_bpf(struct thread_walk *walk)
{
	struct sighting seen = { .peek = walk->reader->peek };
	int err = peek_select(seen.peek, walk->snapshot->tid);

	for (int looks = 0, copies = 0; !err && looks < LOOK_LIMIT; looks++) {
		enum walk_verdict verdict;

		thread_walk_prepare(walk);
		err = peek_look(seen.peek, &seen.look, &walk->registers);
		verdict = err ? WALK_MISSED : walk_sighted(walk, &seen);
		if (verdict == WALK_TRUE)
			return 0;
		if (verdict == WALK_MISSED || ++copies < COPIES_BEFORE_LATE_WALK)
			continue;
		thread_walk_late(walk);
		if (snapshot_is_whole(walk->snapshot) || copies == COPY_LIMIT)
			return 0;
	}
	return err ?: -EBUSY;
}
