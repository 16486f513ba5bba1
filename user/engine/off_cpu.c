#include "engine/off_cpu.h"

void off_cpu_deinit(struct off_cpu *off_cpu)
{
	hashmap_deinit_and_free(&off_cpu->sleepers);
}

bool off_cpu_begin(struct off_cpu *off_cpu, u32 tid, const struct sleeper *sleeper)
{
	struct hashmap_entry *entry = hashmap_put(&off_cpu->sleepers, tid);
	AUTO_FREE struct sleeper *before = entry->pointer;

	entry->pointer = xdup(sleeper, sizeof(*sleeper));
	return !before || before->counted;
}

static void hand_out(struct off_cpu *off_cpu, struct sleeper *sleeper, u64 time)
{
	struct named_sample named = sleeper->named;
	u64 end = MIN(time, *off_cpu->deadline);

	named.sample.weight = end - MIN(end, named.sample.time);
	if (!named.sample.weight && sleeper->counted)
		return;
	if (time < sleeper->walked_at)
		named.sample.stack = sleeper->doubtful_stack;
	off_cpu->sink(off_cpu->arg, &named, sleeper->counted);
	sleeper->named.sample.time += named.sample.weight;
	sleeper->counted = true;
}

void off_cpu_end(struct off_cpu *off_cpu, u32 tid, u64 time)
{
	AUTO_FREE struct sleeper *sleeper = hashmap_get(&off_cpu->sleepers, tid);

	if (!sleeper)
		return;
	hashmap_remove(&off_cpu->sleepers, tid);
	hand_out(off_cpu, sleeper, time);
}

void off_cpu_flush(struct off_cpu *off_cpu, u64 time, u64 least)
{
	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;

		if (!least ||
		    (sleeper->named.sample.time + least <= time && sleeper->walked_at <= time))
			hand_out(off_cpu, sleeper, time);
	}
}

void off_cpu_move_ids(struct off_cpu *off_cpu, const struct profile *from, struct profile *to)
{
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(to, from);

	hashmap_for_each(entry, &off_cpu->sleepers) {
		struct sleeper *sleeper = entry->pointer;

		sleeper->named.sample = profile_copy_sample(copier, &sleeper->named.sample);
		sleeper->doubtful_stack = profile_copy_stack(copier, sleeper->doubtful_stack);
	}
}
