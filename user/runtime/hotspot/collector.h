/* What the garbage collector is doing, and so how far a reading of the heap can be trusted. */
#pragma once

#include "runtime/hotspot/vm.h"

struct collector {
	/* The addresses of the counters that hold when the last full collection began and ended. */
	u64 full_began, full_ended;
	/* When the pause of this collection was first met; 0 once it has been seen to end. */
	u64 pause_seen_at;
	u32 paused_collection;
};

struct collector_state {
	u32 collections;
	u64 bad_colours;    /* ZGC changes these with each phase */
	bool is_pausing;    /* objects may be copied, and the old copies stay whole meanwhile */
	bool is_compacting; /* objects slide over one another, so a reference may lead anywhere */
};

/* Sets `full_began` and `full_ended`. False if the VM has no such counters, or not yet. */
bool collector_find_counters(struct collector *collector, const struct vm *vm);
/* The address of a byte that is set while a collection stops all threads. */
u64 collector_pause_flag(const struct vm *vm);

struct collector_state collector_state(struct collector *collector, const struct vm *vm);
/* Whether a collection or one of its phases has begun or ended since `earlier` was taken. */
bool collector_has_moved_on(struct collector *collector, const struct vm *vm,
			    const struct collector_state *earlier);
/*
 * Waits until the collector is in no pause, and gives its state then. False if the pause has lasted
 * for `patience` since any call first met it.
 */
bool collector_await(struct collector *collector, const struct vm *vm, u64 patience,
		     struct collector_state *out);
