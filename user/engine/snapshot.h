/* One thread's stack at one moment, read so that the thread does not notice. */
#pragma once

#include "engine/subject.h"
#include "kernel/peek.h"
#include "unwind/capture.h"

struct described_slot {
	struct slot_note note;
	u64 value;
};

struct snapshot {
	pid_t tid;
	char *name;
	char state; /* as in /proc */
	u64 time;
	u64 label;
	VEC(struct frame) frames;
	enum stop_reason outcome;
	VEC(struct described_slot) slots;
	struct capture capture;
};

#define SNAPSHOT_SLOTS 1
#define SNAPSHOT_CAPTURE 2

/* What the snapshots of one process share. */
struct snapshot_reader {
	struct subject *subject;
	int extras;
	struct peek *peek; /* NULL where BPF cannot be used */
	struct thread_copy *copy;
	struct host_walk *host;
	struct frame_sizes frame_sizes;
	struct leaf_callers leaf_callers;
	bool has_warned; /* that running threads may be paused */
};

struct snapshot_reader *snapshot_reader_create(struct subject *subject, int extras);
void snapshot_reader_destroy(struct snapshot_reader *reader);
DEFINE_AUTO(snapshot_reader)

/*
 * -ESRCH if the thread has ended, -EBUSY if no moment of it could be read, and -ETIMEDOUT if it had
 * to be paused and did not stop. The last two leave its name and state. Deinit it either way.
 */
int snapshot_init(struct snapshot *snapshot, struct snapshot_reader *reader, pid_t tid);
void snapshot_deinit(struct snapshot *snapshot);

/* Whether no other walk could do better. */
static inline bool snapshot_is_whole(const struct snapshot *snapshot)
{
	return snapshot->outcome == STOP_ROOT || snapshot->outcome == STOP_DEPTH;
}
