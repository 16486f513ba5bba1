#include "runtime/hotspot/collector.h"

/* Without the counters, as under -XX:-UsePerfData, any pause may be a full collection. */
static bool pause_may_be_full(struct collector *collector, const struct vm *vm)
{
	if (!collector->full_began || !collector->full_ended) {
		collector->full_began = vm_find_counter(vm, "sun.gc.collector.1.lastEntryTime");
		collector->full_ended = vm_find_counter(vm, "sun.gc.collector.1.lastExitTime");
	}
	return !collector->full_began || !collector->full_ended ||
	       reader_u64(vm->reader, collector->full_began) >
		       reader_u64(vm->reader, collector->full_ended);
}

struct collector_state collector_state(struct collector *collector, const struct vm *vm)
{
	u64 heap = vm_static(vm, "Universe::_collectedHeap", 8);
	struct collector_state state = { 0 };

	state.collections = reader_u32(vm->reader, vm->tables.collection_count);
	if (vm->tables.heap.bad_colours)
		state.bad_colours = reader_u64(vm->reader, vm->tables.heap.bad_colours);
	state.is_pausing = vm_field(
		vm, heap, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active", 1);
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
