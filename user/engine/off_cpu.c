#include "engine/off_cpu.h"

#include "base/clock.h"

void off_cpu_deinit(struct off_cpu *off_cpu)
{
	hashmap_deinit_and_free(&off_cpu->sleepers);
}

/* The thread has run again, but nobody knows when. So the rest of its wait is not reported. */
static void lose(struct off_cpu *off_cpu, struct sleeper *sleeper)
{
	off_cpu->lost++;
	off_cpu->lost_pieces += sleeper->counted;
	if (sleeper->is_named)
		free(sleeper);
	else
		sleeper->lost = true;
}

struct sleeper *off_cpu_begin(struct off_cpu *off_cpu, u32 tid)
{
	struct hashmap_entry *entry = hashmap_put(&off_cpu->sleepers, tid);

	if (entry->pointer)
		lose(off_cpu, entry->pointer);
	return entry->pointer = xcalloc(1, sizeof(struct sleeper));
}

static void hand_out(struct off_cpu *off_cpu, struct sleeper *sleeper, u64 time)
{
	struct named_sample named = sleeper->named;
	u64 end = MIN(time, off_cpu->control->deadline);

	named.sample.weight = end - MIN(end, named.sample.time);
	if (!named.sample.weight && sleeper->counted)
		return;
	if (time < sleeper->walked_at) {
		named.sample.stack = sleeper->marked_stack;
		named.virtual_thread = 0;
		named.gil = GIL_UNKNOWN;
		named.is_left_out = off_cpu->control->wants_locks;
	}
	named.sample.labels = time < sleeper->labels_read_at ? NULL : sleeper->labels.packed;
	off_cpu->sink(off_cpu->arg, &named, sleeper->counted);
	sleeper->named.sample.time += named.sample.weight;
	sleeper->counted = true;
}

void off_cpu_named(struct off_cpu *off_cpu, struct sleeper *sleeper)
{
	sleeper->is_named = true;
	if (sleeper->ended_at)
		hand_out(off_cpu, sleeper, sleeper->ended_at);
	if (sleeper->ended_at || sleeper->lost)
		free(sleeper);
}

void off_cpu_end(struct off_cpu *off_cpu, u32 tid, u64 time)
{
	struct sleeper *sleeper = hashmap_get(&off_cpu->sleepers, tid);

	if (!sleeper)
		return;
	hashmap_remove(&off_cpu->sleepers, tid);
	sleeper->ended_at = time;
	if (sleeper->is_named)
		off_cpu_named(off_cpu, sleeper);
}

void off_cpu_await_labels(struct off_cpu *off_cpu, u32 tid, u64 began_at)
{
	((struct sleeper *)hashmap_get(&off_cpu->sleepers, tid))->labels_asked_for = began_at;
}

void off_cpu_set_labels(struct off_cpu *off_cpu, u32 tid, u64 began_at, const u8 *packed,
			u64 read_at)
{
	struct sleeper *sleeper = hashmap_get(&off_cpu->sleepers, tid);

	if (!sleeper || sleeper->labels_asked_for != began_at)
		return;
	sleeper->labels_asked_for = 0;
	if (!packed)
		return;
	memcpy(&sleeper->labels, packed, sample_labels_size(packed));
	sleeper->labels_read_at = read_at;
}

static bool kernel_has_wait(const struct off_cpu *off_cpu, u32 tid)
{
	return off_cpu->control->waiting[tid % PID_LIMIT / 64] >> tid % 64 & 1;
}

/* A wait that the kernel has ended is lost if its record has not come by the time that it must. */
static void find_lost_waits(struct off_cpu *off_cpu, u64 time, bool run_is_over)
{
	AUTO_VEC VEC(u32) lost = { 0 };

	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;

		if (!sleeper->found_awake_at && !kernel_has_wait(off_cpu, entry->key))
			sleeper->found_awake_at = clock_now();
		if (sleeper->found_awake_at && (run_is_over || sleeper->found_awake_at < time))
			vec_push(&lost, entry->key);
	}
	vec_for_each(tid, &lost) {
		lose(off_cpu, hashmap_get(&off_cpu->sleepers, *tid));
		hashmap_remove(&off_cpu->sleepers, *tid);
	}
}

void off_cpu_flush(struct off_cpu *off_cpu, u64 time, u64 least)
{
	u64 lost_resumes = off_cpu->control->lost_resumes;

	if (lost_resumes != off_cpu->lost_resumes) {
		off_cpu->lost_resumes = lost_resumes;
		off_cpu->loss_noticed_at = clock_now();
	}
	/* Until the ring is read that far, a thread's bit may be that of its next wait. */
	if (least && time < off_cpu->loss_noticed_at)
		return;
	if (lost_resumes)
		find_lost_waits(off_cpu, time, !least);
	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;
		bool due = sleeper->named.sample.time + least <= time &&
			   !sleeper->labels_asked_for &&
			   MAX(sleeper->walked_at, sleeper->labels_read_at) <= time;

		if (sleeper->is_named && !sleeper->found_awake_at && (due || !least))
			hand_out(off_cpu, sleeper, time);
	}
}

void off_cpu_move_ids(struct off_cpu *off_cpu, struct profile_copier *copier)
{
	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;

		if (!sleeper->is_named)
			continue;
		sleeper->named.sample = profile_copy_sample(copier, &sleeper->named.sample);
		sleeper->marked_stack = profile_copy_stack(copier, sleeper->marked_stack);
	}
}
