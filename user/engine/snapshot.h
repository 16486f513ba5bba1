/* One thread's stack at one moment, read while that thread alone is paused. */
#pragma once

#include "engine/subject.h"
#include "unwind/capture.h"

struct described_slot {
	struct slot_note note;
	u64 value;
};

struct snapshot {
	pid_t tid;
	char *name;
	char state; /* as in /proc, before the pause */
	u64 time;
	u64 paused; /* for how long */
	u64 label;
	VEC(struct frame) frames;
	enum stop_reason outcome;
	VEC(struct described_slot) slots;
	struct capture capture;
};

#define SNAPSHOT_SLOTS 1
#define SNAPSHOT_CAPTURE 2

/* Fails as thread_hold() does. Deinit it either way. */
int snapshot_init(struct snapshot *snapshot, struct subject *subject, pid_t tid, int extras);
void snapshot_deinit(struct snapshot *snapshot);
