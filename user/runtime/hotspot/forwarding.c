#include "runtime/hotspot/forwarding.h"

#include "runtime/hotspot/vm.h"

#define GRANULE_SHIFT 21
#define MAX_PROBES 256
#define MAX_ZHEAP_SIZE (1 << 17)
/*
 * An entry is a bit that says it is in use, the new offset, and the old index
 * (zForwardingEntry.hpp).
 */
#define ENTRY_OFFSET_BITS 45
/* In a reference of generational ZGC (zAddress.hpp). */
#define REMAPPED_SHIFT 12
#define REMAPPED_MASK 0xf
#define REMEMBERED_BITS 0x30

enum generation {
	YOUNG,
	OLD
};

/* JDK 21 to 23 have both kinds of ZGC, and the names of the older one begin with X there. */
static u64 zgc_constant(const struct vm *vm, char letter, const char *pattern)
{
	AUTO_FREE char *name = xdup_string(pattern);

	for (char *at = name; (at = strchr(at, '?'));)
		*at = letter;
	return vm_constant(vm, name);
}

static u64 zgc_global(const struct vm *vm, char letter, const char *pattern)
{
	u64 globals = reader_u64(vm->reader,
				 zgc_constant(vm, letter, "?GlobalsForVMStructs::_instance_p"));

	return reader_u64(vm->reader, globals + zgc_constant(vm, letter, pattern));
}

/*
 * The VM's tables leave out the generations, which lie within the heap. Each has its number, then
 * pointers to the heap's allocator and page table, and then its forwarding table (zGeneration.hpp).
 */
static bool find_generations(struct forwarding *forwarding, const struct vm *vm, u64 heap)
{
	u64 size = vm_constant(vm, "sizeof ZHeap");
	u64 allocator = heap + vm_constant(vm, "ZHeap::_page_allocator");
	u64 page_table = heap + vm_constant(vm, "ZHeap::_page_table");
	u64 map_word = 3 + vm_constant(vm, "ZGranuleMapForForwarding::_map") / 8;
	AUTO_FREE u64 *words = reader_copy(vm->reader, heap, size, MAX_ZHEAP_SIZE);

	for (u64 i = 0; words && i + map_word < size / 8; i++) {
		if ((u8)words[i] <= OLD && words[i + 1] == allocator && words[i + 2] == page_table)
			forwarding->tables[(u8)words[i]] = words[i + map_word];
	}
	return forwarding->tables[YOUNG] && forwarding->tables[OLD];
}

static enum forwarding_kind find_zgc_tables(struct forwarding *forwarding, const struct vm *vm)
{
	bool has_generations = vm->tables.heap.references == HOTSPOT_COLOURED;
	char letter = !has_generations && vm_has(vm, "XCollectedHeap::_heap") ? 'X' : 'Z';
	u64 heap = vm_static(vm, "Universe::_collectedHeap", 8) +
		   zgc_constant(vm, letter, "?CollectedHeap::_heap");
	u64 table_at = zgc_constant(vm, letter, "?Heap::_forwarding_table");

	forwarding->offset_mask = reader_u64(
		vm->reader, zgc_global(vm, letter, "?GlobalsForVMStructs::_?AddressOffsetMask"));
	forwarding->shift_at = zgc_constant(vm, letter, "?Forwarding::_object_alignment_shift");
	forwarding->length_at = zgc_constant(vm, letter, "?Forwarding::_entries");
	forwarding->entries_at = zgc_constant(vm, letter, "sizeof ?Forwarding");
	if (!forwarding->offset_mask || !forwarding->shift_at || !forwarding->length_at)
		return FORWARDING_UNKNOWN;
	if (has_generations) {
		forwarding->colours = vm->tables.heap.bad_colours;
		return find_generations(forwarding, vm, heap) ? FORWARDING_GENERATIONAL_ZGC
							      : FORWARDING_UNKNOWN;
	}
	if (!table_at)
		return FORWARDING_UNKNOWN;
	forwarding->tables[0] = reader_u64(
		vm->reader,
		heap + table_at + zgc_constant(vm, letter, "?GranuleMapForForwarding::_map"));
	/* This mask has the colours of marking, but for the one in use. */
	forwarding->colours = zgc_global(vm, letter, "?GlobalsForVMStructs::_?AddressWeakBadMask");
	forwarding->view = forwarding->offset_mask + 1;
	return FORWARDING_ZGC;
}

void forwarding_init(struct forwarding *forwarding, const struct vm *vm)
{
	*forwarding = (struct forwarding){ 0 };
	if (vm_flag(vm, "UseShenandoahGC"))
		forwarding->kind = FORWARDING_SHENANDOAH;
	else if (vm_flag(vm, "UseZGC"))
		forwarding->kind = find_zgc_tables(forwarding, vm);
}

/* Thomas Wang's hash of 32 bits, by which ZGC places an entry. */
static u32 hash_index(u32 index)
{
	index = index * 32767 - 1;
	index = (index ^ index >> 12) * 5;
	index = (index ^ index >> 4) * 2057;
	return index ^ index >> 16;
}

static u64 find_table(const struct forwarding *forwarding, struct reader *reader,
		      enum generation generation, u64 offset)
{
	return reader_u64(reader, forwarding->tables[generation] + (offset >> GRANULE_SHIFT) * 8);
}

/*
 * An object that the table lacks has not been moved yet. The table begins with its page's offset.
 */
static u64 look_up(const struct forwarding *forwarding, struct reader *reader, u64 table,
		   u64 offset)
{
	u64 index, mask;

	if (!table)
		return offset;
	index = (offset - reader_u64(reader, table)) >>
		(reader_u64(reader, table + forwarding->shift_at) & 63);
	mask = reader_u64(reader, table + forwarding->length_at) - 1;
	for (u64 i = 0; i < MAX_PROBES; i++) {
		u64 slot = (hash_index(index) + i) & mask;
		u64 entry = reader_u64(reader, table + forwarding->entries_at + slot * 8);

		if (!(entry & 1))
			return offset;
		if (entry >> (1 + ENTRY_OFFSET_BITS) == index)
			return entry >> 1 & ((1ULL << ENTRY_OFFSET_BITS) - 1);
	}
	reader->failed = true;
	return offset;
}

/*
 * A reference has one of four colours. Bit 0 of the good one's number flips whenever the young
 * generation begins to move objects, and bit 1 for the old.
 */
static u64 find_generation_table(const struct forwarding *forwarding, struct reader *reader,
				 u64 stored, u64 offset)
{
	u32 good = ~reader_u64(reader, forwarding->colours) >> REMAPPED_SHIFT & REMAPPED_MASK;
	u32 colour = stored >> REMAPPED_SHIFT & REMAPPED_MASK;
	u32 flipped = good && colour ? __builtin_ctz(good) ^ __builtin_ctz(colour) : 0;
	u64 table = 0;

	/* If both have flipped, only a reference from old to old has both remembered bits. */
	if (flipped == 1 << YOUNG ||
	    (flipped >> YOUNG & 1 && (stored & REMEMBERED_BITS) != REMEMBERED_BITS))
		table = find_table(forwarding, reader, YOUNG, offset);
	if (!table && flipped >> OLD & 1)
		table = find_table(forwarding, reader, OLD, offset);
	return table;
}

u64 forwarding_follow(const struct forwarding *forwarding, struct reader *reader, u64 stored,
		      u64 address)
{
	u64 offset = address & forwarding->offset_mask, table = 0, mark;

	if (!address)
		return 0;
	switch (forwarding->kind) {
	case FORWARDING_SHENANDOAH:
		mark = reader_u64(reader, address);
		return (mark & MARK_FORWARDED) == MARK_FORWARDED && mark != MARK_FORWARDED
			       ? mark & ~MARK_FORWARDED
			       : address;
	case FORWARDING_ZGC:
		if (stored & reader_u64(reader, forwarding->colours))
			table = find_table(forwarding, reader, 0, offset);
		/*
		 * Every colour maps the heap. With the first for all, equal objects compare equal.
		 */
		return forwarding->view | look_up(forwarding, reader, table, offset);
	case FORWARDING_GENERATIONAL_ZGC:
		table = find_generation_table(forwarding, reader, stored, offset);
		return address - offset + look_up(forwarding, reader, table, offset);
	default:
		return address;
	}
}

bool forwarding_leads_to(const struct forwarding *forwarding, struct reader *reader, u64 held,
			 u64 object)
{
	u64 offset = held & forwarding->offset_mask;

	if (forwarding->kind != FORWARDING_GENERATIONAL_ZGC)
		return forwarding_follow(forwarding, reader, held, held) == object;
	for (enum generation generation = YOUNG; generation <= OLD; generation++) {
		u64 table = find_table(forwarding, reader, generation, offset);

		if (held - offset + look_up(forwarding, reader, table, offset) == object)
			return true;
	}
	return false;
}
