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

#include "runtime/hotspot/thread_set.h"

#define MAX_PATH_STEPS 8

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

/* A set that has places. */
struct area {
	u64 first_place;
	struct set_path path;
	u32 modulus, bins_per_place; /* in this round; the modulus is 0 if it has no places */
	u32 last_length;	     /* of the table; 0 if the set is gone */
	u64 last_size, sized_at;
	struct heap_array table; /* which holds while `table_view` is the current view */
	u64 table_view;
	u32 next_scouted;
};

struct containers {
	struct fields *fields;
	u64 searched_from; /* the newest of the boot loader's classes at the last search */
	struct set_holder {
		u64 class;
		u32 offset;
	} holders[ORIGIN_PLATFORM];
	bool has_scopes, has_scouted;
	VEC(struct area) areas; /* the first are the origins */
	struct hashmap by_path; /* to an index in `areas` */
	u64 view;
};

void containers_deinit(struct containers *containers);
/* Makes the next calls find the sets again, since they may have moved. */
void containers_forget_addresses(struct containers *containers);

/* Begins a round, and gives the number of places. */
size_t containers_count_places(struct containers *containers, bool wants_all);
/* False under -Djdk.trackAllThreads=false, where only executors and scopes keep their threads. */
bool containers_track_all(const struct containers *containers);
/* Appends the threads of a place. Some may be platform threads. */
void containers_list(struct containers *containers, size_t place, member_list *out);
