#include "profile/bounded.h"

/* A process that has added more than one part in this many of the profile gives way first. */
#define FAIR_PARTS 8

void bounded_profile_deinit(struct bounded_profile *bounded)
{
	profile_copier_destroy(TAKE(bounded->copier));
	hashmap_deinit(&bounded->bytes_by_pid);
}

void bounded_profile_follow(struct bounded_profile *bounded, const struct profile *from)
{
	profile_copier_destroy(bounded->copier);
	bounded->copier = profile_copier_create(bounded->profile, from);
	bounded->from = from;
}

size_t bounded_profile_memory(const struct bounded_profile *bounded)
{
	return profile_memory(bounded->profile) +
	       (bounded->copier ? profile_copier_memory(bounded->copier) : 0) +
	       bounded->bytes_by_pid.capacity * sizeof(struct hashmap_entry);
}

static u32 add_marker(struct profile *profile)
{
	static const struct symbol marker = { .name = "[truncated: memory limit]",
					      .language = LANGUAGE_NONE,
					      .flags = SYMBOL_TRUNCATED };

	return profile_add_stack(profile, 0, profile_add_frame(profile, &marker));
}

void bounded_profile_add(struct bounded_profile *bounded, const struct profile_sample *sample,
			 size_t held_elsewhere, size_t limit)
{
	u32 pid = profile_context(bounded->from, sample->context).pid;
	const struct hashmap_entry *added = hashmap_find(&bounded->bytes_by_pid, pid);
	bool over_share = !bounded->comes_heaviest_first && added &&
			  added->value > profile_memory(bounded->profile) / FAIR_PARTS;
	size_t stacks_limit = over_share ? limit / 2 : limit / 8 * 7;
	size_t samples_limit = over_share ? limit / 4 * 3 : limit;
	size_t memory = held_elsewhere + bounded_profile_memory(bounded);
	size_t interned = profile_interned_size(bounded->profile);
	struct profile_sample copy = *sample;
	bool cut = memory >= stacks_limit && !profile_stack_is_copied(bounded->copier, copy.stack);

	if (memory >= samples_limit) {
		bounded->dropped_samples++;
		return;
	}
	if (cut)
		copy.stack = 0;
	copy = profile_copy_sample(bounded->copier, &copy);
	if (cut)
		copy.stack = add_marker(bounded->profile);
	bounded->dropped_stacks += cut;
	profile_add_sample(bounded->profile, &copy);
	hashmap_put(&bounded->bytes_by_pid, pid)->value += profile_interned_size(bounded->profile) -
							   interned + sizeof(copy) +
							   sample_labels_size(copy.labels);
}
