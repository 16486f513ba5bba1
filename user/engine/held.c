#include "engine/held.h"

#include "base/clock.h"
#include "base/log.h"
#include "export/measure.h"
#include "kernel/held_blocks.h"

/* The table is made for this many held bytes, at which it is half full. */
#define EXPECTED_BYTES (2ULL << 30)
#define LEAST_PLACES (1 << 17)
/* Each place takes its part of a bucket, and may need a sample here. */
#define BYTES_PER_PLACE 128
#define BUDGET_SHARE 8
/* The samples are swept when they have grown by a quarter and this many. */
#define SWEEP_SLACK 4096
#define REMOVAL_PERIOD SECOND
/* A process that exits within this time of the run's end may have ended together with it. */
#define LAST_MOMENTS SECOND
#define NO_EXIT 0
#define EVERY_EXIT (-1ULL)

struct kept {
	struct named_sample named; /* it owns its labels */
	u64 block;
	bool was_missing; /* at the last sweep, as it is during a realloc or mremap that fails */
	bool is_jvm_overhead;
};

struct held {
	struct held_blocks table;
	const struct control *control;
	const pid_list *named;
	VEC(struct kept) samples;
	size_t sweep_at, label_bytes;
	u64 removed_at;
	u64 jvm_bytes; /* that the last visit left out */
	u64 unnamed;   /* blocks that were held at the end, and whose samples were lost */
	bool is_command, shows_present, is_finished, told_of_drops;
};

size_t held_places(size_t memory_limit, u64 sample_bytes)
{
	size_t wanted = MAX(2 * EXPECTED_BYTES / MAX(sample_bytes, 1), LEAST_PLACES);
	size_t places = HELD_PLACE_MASK + 1;

	while (places > HELD_WAYS &&
	       places > MIN(wanted, memory_limit / BUDGET_SHARE / BYTES_PER_PLACE))
		places /= 2;
	return places;
}

int held_create(struct kernel *kernel, size_t places, const pid_list *named, bool is_command,
		struct held **out)
{
	struct held *held = xcalloc(1, sizeof(*held));
	int err = held_blocks_init(&held->table, kernel, places);

	if (err) {
		held_destroy(held);
		return log_failure(err, "cannot follow the blocks of -e leak: %s", strerror(-err));
	}
	held->control = kernel_control(kernel);
	held->named = named;
	held->is_command = is_command;
	held->sweep_at = SWEEP_SLACK;
	*out = held;
	return 0;
}

static void free_labels(struct held *held, const struct kept *kept)
{
	held->label_bytes -= sample_labels_size(kept->named.sample.labels);
	free((u8 *)kept->named.sample.labels);
}

void held_destroy(struct held *held)
{
	vec_for_each(kept, &held->samples)
		free_labels(held, kept);
	vec_free(&held->samples);
	held_blocks_deinit(&held->table);
	free(held);
}

static u8 leak_event(const struct held *held)
{
	return held->control->event_of_hooks[HOOKED_LEAK];
}

static bool samples_malloc(const struct held *held)
{
	return held->control->hooked_events >> HOOKED_MALLOC & 1;
}

static enum held_state state_of(const struct held *held, const struct hashmap *mappings, u64 block)
{
	if (!(block & HELD_MAPPING))
		return held_blocks_state(&held->table, block);
	return hashmap_find(mappings, block) ? BLOCK_HELD : BLOCK_IN_REALLOC;
}

static void sweep(struct held *held)
{
	CLEANUP(hashmap_deinit) struct hashmap mappings = { 0 };
	size_t count = 0;

	held_blocks_list_mappings(&held->table, &mappings);
	vec_for_each(kept, &held->samples) {
		enum held_state state = state_of(held, &mappings, kept->block);

		if (state == BLOCK_FREED || (state != BLOCK_HELD && kept->was_missing)) {
			free_labels(held, kept);
			continue;
		}
		kept->was_missing = state != BLOCK_HELD;
		held->samples.items[count++] = *kept;
	}
	held->samples.count = count;
	held->sweep_at = count + count / 4 + SWEEP_SLACK;
	if (held->samples.capacity > 2 * held->sweep_at)
		vec_shrink(&held->samples);
}

/*
 * Whether a JVM took the block to create itself, or as scratch memory that its compilers share.
 * Both come to megabytes for each CPU and then stop growing, and would hide a young process's
 * leaks.
 */
static bool is_jvm_overhead(const struct profile *profile, u32 stack)
{
	bool is_in_arena = false;

	for (; stack; stack = profile_stack_caller(profile, stack)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, stack));

		if (frame.language != LANGUAGE_NATIVE)
			continue;
		is_in_arena |= !strcmp(frame.name, "Arena::grow");
		if (!strcmp(frame.name, "JNI_CreateJavaVM") ||
		    (is_in_arena && !strcmp(frame.name, "CompileBroker::compiler_thread_loop")))
			return true;
	}
	return false;
}

bool held_add(struct held *held, const struct profile *profile, const struct named_sample *named,
	      u64 block)
{
	size_t size = sample_labels_size(named->sample.labels);
	struct kept kept = { .named = *named, .block = block };

	if (!block ||
	    (!(block & HELD_MAPPING) && held_blocks_state(&held->table, block) == BLOCK_FREED))
		return samples_malloc(held);
	if (held->samples.count >= held->sweep_at)
		sweep(held);
	kept.is_jvm_overhead = is_jvm_overhead(profile, named->sample.stack);
	kept.named.sample.event = leak_event(held);
	kept.named.sample.labels = size ? xdup(named->sample.labels, size) : NULL;
	held->label_bytes += size;
	vec_push(&held->samples, kept);
	return samples_malloc(held);
}

static void remove_gone(struct held *held, u64 exited_before)
{
	held_blocks_remove_gone(&held->table, held->shows_present ? EVERY_EXIT : exited_before,
				held->named);
	held->removed_at = clock_now();
}

void held_update(struct held *held)
{
	u64 now = clock_now();

	/* Those of a command count if it runs to its end, so they stay while there is room. */
	if (now >= held->removed_at + REMOVAL_PERIOD)
		remove_gone(held, held->is_command && !held_blocks_are_crowded(&held->table)
					  ? NO_EXIT
					  : now - LAST_MOMENTS);
	if (held->shows_present && held->table.counts->dropped && !held->told_of_drops) {
		held->told_of_drops = true;
		log_warning(
			"the table of -e leak is full, so some blocks are dropped and the totals are too low; raise --sample-bytes");
	}
}

void held_move_ids(struct held *held, struct profile_copier *copier)
{
	sweep(held);
	vec_for_each(kept, &held->samples)
		kept->named.sample = profile_copy_sample(copier, &kept->named.sample);
}

size_t held_memory(const struct held *held)
{
	return held->samples.capacity * sizeof(struct kept) + held->label_bytes;
}

void held_show_present(struct held *held)
{
	static const pid_list none;

	held->shows_present = true;
	held->named = &none;
}

/* Returns how many blocks are held without a sample. */
static u64 visit_held(struct held *held, held_visitor visit, void *arg)
{
	CLEANUP(hashmap_deinit) struct hashmap mappings = { 0 };
	u64 unnamed;

	held_blocks_list_mappings(&held->table, &mappings);
	unnamed = held->table.counts->blocks + mappings.count;
	held->jvm_bytes = 0;
	vec_for_each(kept, &held->samples) {
		const struct hashmap_entry *mapped = hashmap_find(&mappings, kept->block);
		struct named_sample named = kept->named;

		if (state_of(held, &mappings, kept->block) != BLOCK_HELD)
			continue;
		if (mapped && mapped->value < named.size) {
			named.sample.weight =
				(unsigned __int128)named.sample.weight * mapped->value / named.size;
			named.size = mapped->value;
		}
		unnamed -= unnamed != 0;
		if (kept->is_jvm_overhead)
			held->jvm_bytes += named.sample.weight;
		else
			visit(arg, &named);
	}
	return unnamed;
}

void held_each(struct held *held, held_visitor visit, void *arg)
{
	remove_gone(held, EVERY_EXIT);
	visit_held(held, visit, arg);
}

/* The processes that exited before this time hold nothing. */
static u64 earliest_counted_exit(const struct held *held, enum run_end end)
{
	if (end == RUN_ENDS_WITH_TARGET && held->is_command)
		return NO_EXIT;
	/* A terminal's Ctrl-C reaches the command too. */
	if (end == RUN_ENDS_WITH_TARGET || (end == RUN_ENDS_BY_SIGNAL && held->is_command))
		return held->control->deadline - LAST_MOMENTS;
	return EVERY_EXIT;
}

void held_finish(struct held *held, enum run_end end, held_visitor visit, void *arg)
{
	const struct held_counts *counts = held->table.counts;

	remove_gone(held, earliest_counted_exit(held, end));
	held->unnamed = visit_held(held, visit, arg);
	held->is_finished = true;
	if (held->table.removed_exits && !held->shows_present)
		log_info(
			"-e leak leaves out the blocks of %llu process%s that ended during the run",
			held->table.removed_exits, held->table.removed_exits == 1 ? "" : "es");
	if (held->jvm_bytes && !held->shows_present)
		log_info(
			"-e leak leaves out the %s that a JVM holds from its own creation and as its compilers' scratch memory",
			measure_amount(MEASURE_BYTES, held->jvm_bytes).text);
	if (counts->longest_distance)
		log_info(
			"the table of -e leak was crowded, so later blocks were sampled up to %llu bytes apart, and weigh more",
			counts->longest_distance);
	if (counts->dropped)
		log_warning(
			"the table of -e leak had no room for %llu sampled blocks, which were dropped, so the totals may be too low; raise --sample-bytes",
			counts->dropped);
	if (held->unnamed)
		log_warning(
			"the samples of %llu held blocks were lost, so the totals of -e leak are too low; raise --buffer or --sample-bytes",
			held->unnamed);
}

void held_count_losses(const struct held *held, struct engine_stats *stats)
{
	u64 *lost = &stats->lost_in[leak_event(held)];
	const struct control *control = held->control;
	/* A sample that finds no slot adds no block, so the table cannot tell of it. */
	u64 slotless =
		MIN(control->lost_slot, control->lost_in[control->event_of_hooks[HOOKED_MALLOC]]);
	u64 change = held->table.counts->dropped +
		     (held->is_finished ? held->unnamed + slotless - *lost : 0);

	stats->taken += change;
	stats->lost += change;
	*lost += change;
}
