#include "object/record_index.h"

#include <dwarf.h>
#include <xxhash.h>

#define DEPTH_LIMIT 32
#define RECORD_LIMIT (4U << 20)

void record_index_deinit(struct record_index *index)
{
	hashmap_deinit(&index->declared);
	hashmap_deinit_and_free(&index->defined);
}

static void add_record(struct record_index *index, Dwarf_Die *die, u64 full_name)
{
	struct hashmap_entry *known = hashmap_find(&index->defined, full_name);

	if (dwarf_hasattr(die, DW_AT_declaration))
		hashmap_put(&index->declared, (uintptr_t)die->addr)->value = full_name;
	else if (!known)
		hashmap_put(&index->defined, full_name)->pointer = xdup(die, sizeof(*die));
	else if (known->pointer && dwarf_bytesize(known->pointer) != dwarf_bytesize(die))
		free(TAKE(known->pointer));
}

/* Sound entries come in the order of the file, after `*last`, and so each comes once. */
static void add_scope(struct record_index *index, Dwarf_Die *parent, u64 scope, int depth,
		      const void **last)
{
	Dwarf_Die die;

	entry_for_each_child(&die, parent) {
		int tag = dwarf_tag(&die);

		if (die.addr <= *last ||
		    index->declared.count + index->defined.count >= RECORD_LIMIT)
			return;
		*last = die.addr;
		/* One with a specification stands outside the scope that it belongs to. */
		if ((!debug_tag_is_record(tag) && tag != DW_TAG_namespace) ||
		    dwarf_hasattr(&die, DW_AT_specification))
			continue;

		const char *name = entry_string(die, DW_AT_name);
		u64 full_name = XXH3_64bits_withSeed(name, strlen(name), scope) | 1;

		/* What is in an anonymous namespace belongs to its unit alone. */
		if (!*name)
			continue;
		if (tag != DW_TAG_namespace)
			add_record(index, &die, full_name);
		if (depth < DEPTH_LIMIT)
			add_scope(index, &die, full_name, depth + 1, last);
	}
}

static void build(struct record_index *index, const struct lines *dwarf)
{
	AUTO_VEC dwarf_entry_list units = { 0 };

	lines_list_units(dwarf, &units);
	vec_for_each(unit, &units)
		add_scope(index, unit, 0, 0, &(const void *){ unit->addr });
	index->is_built = true;
}

void record_index_complete(struct record_index *index, const struct lines *dwarf,
			   struct debug_type *record)
{
	const struct hashmap_entry *declared;
	const Dwarf_Die *defined;

	if (!record->is_incomplete)
		return;
	if (!index->is_built)
		build(index, dwarf);
	declared = hashmap_find(&index->declared, (uintptr_t)record->die.addr);
	defined = declared ? hashmap_get(&index->defined, declared->value) : NULL;
	if (defined)
		*record = debug_type_at(*defined);
}
