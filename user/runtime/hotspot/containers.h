/*
 * Finds virtual threads where a thread dump does, and divides them into places.
 *
 *   the root container's set ──────────────────────────────► threads
 *   the registry's set ─► weak references ─► executors' sets ─► threads
 *   any thread ─► its structured scopes ─► their sets ───────► threads
 *
 * A place is a range of hashes in a set, with all that hangs from the members there, or one
 * platform thread. A large set is taken out of its place and gets places of its own.
 */
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/thread_set.h"

#define MAX_PATH_STEPS 8
/* Listing a place, or reading its threads, fails if it takes longer. */
#define PLACE_TIME_LIMIT (2 * SECOND)

enum origin {
	ORIGIN_ROOT,
	ORIGIN_REGISTRY,
	ORIGIN_PLATFORM, /* the VM's list of threads */
	ORIGIN_COUNT,
};

/* The way to a set. It holds no address in the heap, so it outlasts collections. */
struct set_path {
	u32 origin, length;
	struct path_step {
		u64 member; /* its hash, or a JavaThread */
		u64 index;  /* among the sets that it holds */
	} steps[MAX_PATH_STEPS];
};

/* A set that has places, or will have from the next round on. */
struct area {
	u64 first_place;
	struct set_path path;
	/* How it is divided in this round. */
	u32 place_count, modulus;
	bool skips_empty_bins;
	bin_list occupied;
	u32 to_scout, next_scouted;
	/* What it was like when it was last found. The length is 0 if it is gone. */
	u32 last_length;
	u64 last_size, sized_at;
	struct heap_array table; /* which holds while `table_view` is the current view */
	u64 table_view;
};

struct containers {
	struct fields *fields;
	u64 searched_from; /* the newest of the boot loader's classes at the last search */
	struct set_holder {
		u64 class;
		u32 offset;
	} holders[ORIGIN_PLATFORM];
	bool has_scopes;
	u64 rounds;		/* that have been scouted */
	VEC(struct area) areas; /* the first are the origins */
	struct hashmap by_path; /* to an index in `areas` */
	u64 view;
	/* Of this round. */
	bool wants_all;
	size_t place_count, scouted_area;
};

void containers_deinit(struct containers *containers);
size_t containers_memory(const struct containers *containers);
/* Makes the next calls find the sets again, since they may have moved. */
void containers_forget_addresses(struct containers *containers);

void containers_begin_round(struct containers *containers, bool wants_all);
/*
 * Gives the next place that is to be listed only so that large sets are found. Once it is false,
 * `place_count` holds for the round.
 */
bool containers_choose_scouted(struct containers *containers, size_t *place);
/* False under -Djdk.trackAllThreads=false, where only executors and scopes keep their threads. */
bool containers_track_all(const struct containers *containers);
/* Appends the threads of a place. Some may be platform threads. `out` may be NULL. */
void containers_list(struct containers *containers, size_t place, member_list *out);
