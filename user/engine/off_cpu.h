/* Threads that are off their CPU: a sample's weight is known only when its thread runs again. */
#pragma once

#include "base/hashmap.h"
#include "profile/profile.h"

struct named_sample {
	struct profile_sample sample;
	u8 language;
};

struct sleeper {
	struct named_sample named; /* its time is when the wait began, or was last handed out */
	/* A stack that was read from the live thread holds only if that slept until this time. */
	u64 walked_at;
	u32 doubtful_stack;
	bool counted;
};

/* `repeated` is set for every piece of a wait but its first. */
typedef void (*off_cpu_sink)(void *arg, const struct named_sample *named, bool repeated);

struct off_cpu {
	struct hashmap sleepers; /* by thread id */
	const u64 *deadline;	 /* waits are counted up to this time */
	off_cpu_sink sink;
	void *arg;
};

void off_cpu_deinit(struct off_cpu *off_cpu);
/* False if it takes the place of a wait whose end was never seen, which is lost. */
bool off_cpu_begin(struct off_cpu *off_cpu, u32 tid, const struct sleeper *sleeper);
void off_cpu_end(struct off_cpu *off_cpu, u32 tid, u64 time);
/* Makes the waits refer to another profile. */
void off_cpu_move_ids(struct off_cpu *off_cpu, const struct profile *from, struct profile *to);
/* Hands out, up to `time`, the waits that have lasted for `least`, so that long ones show. */
void off_cpu_flush(struct off_cpu *off_cpu, u64 time, u64 least);
