#include "runtime/hotspot/collector.h"

#include <unistd.h>

#include "base/clock.h"

#define POLL_MICROSECONDS 300

bool collector_find_counters(struct collector *collector, const struct vm *vm)
{
	if (!collector->full_began || !collector->full_ended) {
		collector->full_began = vm_find_counter(vm, "sun.gc.collector.1.lastEntryTime");
		collector->full_ended = vm_find_counter(vm, "sun.gc.collector.1.lastExitTime");
	}
	return collector->full_began && collector->full_ended;
}

/* Without the counters, as under -XX:-UsePerfData, any pause may be a full collection. */
static bool pause_may_be_full(struct collector *collector, const struct vm *vm)
{
	return !collector_find_counters(collector, vm) ||
	       reader_u64(vm->reader, collector->full_began) >
		       reader_u64(vm->reader, collector->full_ended);
}

u64 collector_pause_flag(const struct vm *vm)
{
	return vm->tables.collection_count - vm_constant(vm, "CollectedHeap::_total_collections") +
	       vm_constant(vm, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active");
}

static bool is_pausing(const struct vm *vm)
{
	return reader_u8(vm->reader, collector_pause_flag(vm));
}

struct collector_state collector_state(struct collector *collector, const struct vm *vm)
{
	struct collector_state state = { 0 };

	state.collections = reader_u32(vm->reader, vm->tables.collection_count);
	if (vm->tables.heap.bad_colours)
		state.bad_colours = reader_u64(vm->reader, vm->tables.heap.bad_colours);
	state.is_pausing = is_pausing(vm);
	state.is_compacting = state.is_pausing && pause_may_be_full(collector, vm);
	return state;
}

bool collector_has_moved_on(struct collector *collector, const struct vm *vm,
			    const struct collector_state *earlier)
{
	struct collector_state now = collector_state(collector, vm);

	return now.collections != earlier->collections || now.bad_colours != earlier->bad_colours ||
	       now.is_pausing != earlier->is_pausing || now.is_compacting != earlier->is_compacting;
}

bool collector_await(struct collector *collector, const struct vm *vm, u64 patience,
		     struct collector_state *out)
{
	u64 began = clock_now();

	for (reader_forget_pages(vm->reader); is_pausing(vm); reader_forget_pages(vm->reader)) {
		u32 collections = reader_u32(vm->reader, vm->tables.collection_count);

		if (!collector->pause_seen_at || collections != collector->paused_collection) {
			collector->pause_seen_at = clock_now();
			collector->paused_collection = collections;
		}
		if (clock_now() - MIN(collector->pause_seen_at, began) > patience)
			return false;
		usleep(POLL_MICROSECONDS);
	}
	collector->pause_seen_at = 0;
	*out = collector_state(collector, vm);
	return true;
}
