#include "engine/off_cpu.h"

void off_cpu_deinit(struct off_cpu *off_cpu)
{
	hashmap_deinit_and_free(&off_cpu->sleepers);
}

struct sleeper *off_cpu_begin(struct off_cpu *off_cpu, u32 tid)
{
	struct hashmap_entry *entry = hashmap_put(&off_cpu->sleepers, tid);
	struct sleeper *before = entry->pointer;

	off_cpu->lost += before && !before->counted;
	if (before && !before->is_named)
		before->lost = true;
	else
		free(before);
	return entry->pointer = xcalloc(1, sizeof(*before));
}

static void hand_out(struct off_cpu *off_cpu, struct sleeper *sleeper, u64 time)
{
	struct named_sample named = sleeper->named;
	u64 end = MIN(time, *off_cpu->deadline);

	named.sample.weight = end - MIN(end, named.sample.time);
	if (!named.sample.weight && sleeper->counted)
		return;
	if (time < sleeper->walked_at)
		named.sample.stack = sleeper->marked_stack;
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

void off_cpu_flush(struct off_cpu *off_cpu, u64 time, u64 least)
{
	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;
		bool due = sleeper->named.sample.time + least <= time && sleeper->walked_at <= time;

		if (sleeper->is_named && (due || !least))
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
