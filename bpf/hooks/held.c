// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The blocks of `-e leak` that are freed whole. held_mappings.c has the others. */
#include "hooks/held_maps.h"

/* From half full, the distance between samples doubles with each of this many parts that fills. */
#define CROWDING_STEPS 64
#define LEAST_CROWDED_DISTANCE 32
#define LONGEST_CROWDED_DISTANCE (1ULL << 31)
#define CHOICES (2 * HELD_WAYS) /* of a place for a key */

ASSERT_SHORT_LOOP(CHOICES);

INLINE u64 sample_distance(struct held_counts *counts, u64 distance)
{
	u64 steps;

	if (!counts->buckets || distance >= LONGEST_CROWDED_DISTANCE)
		return distance;
	steps = counts->blocks * CROWDING_STEPS / (counts->buckets * HELD_WAYS);
	if (steps <= CROWDING_STEPS / 2 || steps > CROWDING_STEPS)
		return distance;
	if (distance < LEAST_CROWDED_DISTANCE)
		distance = LEAST_CROWDED_DISTANCE;
	distance <<= steps - CROWDING_STEPS / 2;
	if (distance > LONGEST_CROWDED_DISTANCE)
		distance = LONGEST_CROWDED_DISTANCE;
	if (distance > counts->longest_distance)
		counts->longest_distance = distance;
	return distance;
}

/* The choices alternate between two buckets, so that these fill evenly. */
INLINE u64 place_of(const struct held_counts *counts, u64 key, u64 choice)
{
	return (key >> (16 + choice % 2 * 24) & (counts->buckets - 1)) * HELD_WAYS + choice / 2;
}

/* Returns the number of the block that had this key, or 0. */
INLINE u64 remove_block(const struct control *control, struct held_counts *counts, u64 key,
			enum held_key afterwards)
{
	for (u64 choice = 0; choice < 2; choice++) {
		struct held_bucket *bucket =
			held_buckets_at(place_of(counts, key, choice) / HELD_WAYS);
		u64 way = 0, number;

		while (bucket && way < HELD_WAYS && bucket->keys[way] != key)
			way++;
		if (!bucket || way == HELD_WAYS || has_run_ended(control))
			continue;
		number = SHARED(bucket->blocks[way].number);
		SHARED(bucket->keys[way]) = afterwards;
		unlock(&bucket->blocks[way].in_use);
		__sync_fetch_and_add(&counts->blocks, -1);
		return number;
	}
	return 0;
}

/* Puts a new block at this place, or the one with this `number` back. Returns its number, or 0. */
INLINE u64 enter_place(struct held_counts *counts, u64 place, u64 process, u64 key, u64 number)
{
	struct held_bucket *bucket = held_buckets_at(place / HELD_WAYS);
	struct held_block *block;
	u64 way = place;

	OPAQUE(way);
	way %= HELD_WAYS;
	if (!bucket || bucket->keys[way] >= HELD_KEY_FIRST)
		return 0;
	block = &bucket->blocks[way];
	if (!try_lock(&block->in_use))
		return 0;
	if (number && number != SHARED(block->number)) {
		unlock(&block->in_use);
		return 0;
	}
	if (!number)
		number = (SHARED(block->number) + HELD_NEXT_USE) | place;
	SHARED(block->number) = number;
	SHARED(block->process) = process;
	SHARED(bucket->keys[way]) = key;
	__sync_fetch_and_add(&counts->blocks, 1);
	return number;
}

INLINE u64 add_block(struct held_counts *counts, u64 process, u64 key)
{
	u64 number = 0;

	if (!note_process(process))
		return 0;
#pragma nounroll
	for (u64 choice = 0; choice < CHOICES && !number; choice++)
		number = enter_place(counts, place_of(counts, key, choice), process, key, 0);
	return number;
}

STEP u64 held_act_on_block(u64 action, u64 address, u64 block)
{
	const struct control *control = the_control();
	struct held_counts *counts = held_counts_at(0);
	u64 process, key;

	if (!control || !counts)
		return 0;
	if (action == HELD_TELL_DISTANCE)
		return sample_distance(counts, control->sample_bytes);
	if (!counts->buckets)
		return 0;
	process = process_number(control, current_task(), 0);
	key = walk_mix(walk_mix(walk_mix(0, process), address), 0) | HELD_KEY_FIRST;
	if (action == HELD_PUT_BACK)
		return enter_place(counts, block & HELD_PLACE_MASK, process, key, block)
			       ?: count_drop(counts);
	block = remove_block(control, counts, key,
			     action == HELD_TAKE ? HELD_KEY_TAKEN : HELD_KEY_NONE);
	if (action != HELD_ADD)
		return block;
	if (has_run_ended(control))
		return 0;
	return add_block(counts, process, key) ?: count_drop(counts);
}
