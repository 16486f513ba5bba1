// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The mappings of `-e leak`. Threads may unmap parts of one at once, and none of them can wait. */
#include "hooks/held_maps.h"

#define NO_PLACE (-1ULL)
#define NO_PROCESS 0
#define CUT_TRIES 8

ASSERT_SHORT_LOOP(HELD_GROUP_SIZE);
ASSERT_SHORT_LOOP(CUT_TRIES);

INLINE struct held_piece *piece_at(u64 place)
{
	struct held_group *group = held_groups_at(place / HELD_GROUP_SIZE);

	OPAQUE(place);
	return group ? &group->pieces[place % HELD_GROUP_SIZE] : NULL;
}

INLINE bool overlaps(struct held_piece *piece, u64 process, u64 start, u64 end)
{
	return SHARED(piece->process) == process && SHARED(piece->start) < end &&
	       SHARED(piece->end) > start && !SHARED(piece->is_unknown);
}

INLINE u64 claim_in_group(struct held_group *group)
{
	if (group->count >= HELD_GROUP_SIZE)
		return NO_PLACE;
	for (u64 i = 0; i < HELD_GROUP_SIZE; i++) {
		if (!group->pieces[i].process && try_lock(&group->pieces[i].in_use)) {
			__sync_fetch_and_add(&group->count, 1);
			return i;
		}
	}
	return NO_PLACE;
}

INLINE void remove_piece(struct held_group *group, struct held_piece *piece)
{
	SHARED(piece->process) = NO_PROCESS;
	__sync_fetch_and_add(&group->count, -1);
	unlock(&piece->in_use);
}

/* No other thread has a reason to change a piece that lies wholly in the range. */
INLINE u64 clear_in_group(struct held_group *group, u64 process, u64 start, u64 end)
{
	if (!group->count)
		return NO_PLACE;
	for (u64 i = 0; i < HELD_GROUP_SIZE; i++) {
		struct held_piece *piece = &group->pieces[i];

		if (!overlaps(piece, process, start, end))
			continue;
		if (SHARED(piece->start) < start || SHARED(piece->end) > end ||
		    (piece->start == start && piece->end == end))
			return i;
		remove_piece(group, piece);
	}
	return NO_PLACE;
}

/* As held_search(), for one group. A group that has never been used ends a search of a range. */
STEP u64 held_search_group(u64 index, u64 process, u64 start, u64 end)
{
	struct held_group *group = held_groups_at(index);
	u64 found;

	if (!group || (process && !group->was_used))
		return HELD_GROUP_LIMIT * HELD_GROUP_SIZE;
	if (!group->was_used)
		group->was_used = true;
	found = process ? clear_in_group(group, process, start, end) : claim_in_group(group);
	return found == NO_PLACE ? NO_PLACE : index * HELD_GROUP_SIZE + found;
}

/*
 * Removes the process's pieces that lie in the range, until it meets one that reaches beyond it or
 * has all of it, and returns that one's place. With NO_PROCESS it claims a free place instead. If
 * it finds none, piece_at() refuses the result.
 */
STEP u64 held_search(u64 process, u64 start, u64 end)
{
	u64 place = NO_PLACE;

#pragma nounroll
	for (u64 index = 0; index < HELD_GROUP_LIMIT && place == NO_PLACE; index++)
		place = held_search_group(index, process, start, end);
	return place;
}

/* Adds a piece of a new mapping, or of the one with this `number`. Returns the number, or 0. */
INLINE u64 add_piece(struct held_counts *counts, u64 process, u64 start, u64 end, u64 number)
{
	u64 place = held_search(NO_PROCESS, 0, 0);
	struct held_piece *piece = piece_at(place);

	if (!piece)
		return count_drop(counts);
	piece->uses += HELD_NEXT_USE;
	if (!number)
		number = piece->uses | HELD_MAPPING | place;
	SHARED(piece->start) = start;
	SHARED(piece->end) = end;
	SHARED(piece->number) = number;
	SHARED(piece->is_unknown) = false;
	SHARED(piece->process) = process;
	return number;
}

/* Returns the piece's number if it had all of the range. The caller has its lock `is_cut`. */
INLINE u64 cut_piece(struct held_counts *counts, u64 place, struct held_piece *piece, u64 start,
		     u64 end)
{
	u64 number = piece->start <= start && piece->end >= end ? piece->number : 0;
	struct held_group *group = held_groups_at(place / HELD_GROUP_SIZE);

	if (piece->start < start) {
		if (piece->end > end) {
			add_piece(counts, piece->process, end, piece->end, number);
			__sync_fetch_and_add(&counts->splits, 1);
		}
		SHARED(piece->end) = start;
	} else if (piece->end > end) {
		SHARED(piece->start) = end;
	} else if (group) {
		remove_piece(group, piece);
	}
	return number;
}

INLINE u64 remove_range(struct held_counts *counts, u64 process, u64 start, u64 end)
{
#pragma nounroll
	for (u64 try = 1; try <= CUT_TRIES; try++) {
		u64 splits = SHARED(counts->splits), number = 0;
		u64 place = held_search(process, start, end);
		struct held_piece *piece = piece_at(place);

		/* Another thread's split may move the range to a place that the search has passed.
		 */
		if (!piece && splits == SHARED(counts->splits))
			break;
		if (!piece)
			continue;
		if (try_lock(&piece->is_cut)) {
			if (overlaps(piece, process, start, end))
				number = cut_piece(counts, place, piece, start, end);
			unlock(&piece->is_cut);
		} else if (try > CUT_TRIES - 3) {
			/* That leaves a try for each of the range's other end and a new piece. */
			SHARED(piece->is_unknown) = true;
			count_drop(counts);
		}
		if (number)
			return number;
	}
	return 0;
}

STEP u64 held_act_on_range(u64 action, u64 address, u64 size, u64 block)
{
	const struct control *control = the_control();
	struct held_counts *counts = held_counts_at(0);
	u64 process, end, mask, removed = 0;

	if (!control || !counts || !counts->buckets)
		return 0;
	mask = control->page_size - 1;
	end = (address + size + mask) & ~mask;
	/* The kernel refuses such a range. */
	if (address & mask || end <= address)
		return 0;
	process = process_number(control, current_task(), 0);
	if (action != HELD_PUT_BACK) {
		if (has_run_ended(control))
			return 0;
		removed = remove_range(counts, process, address, end);
	}
	if (action == HELD_REMOVE)
		return removed;
	return note_process(process) ? add_piece(counts, process, address, end, block)
				     : count_drop(counts);
}
