#include "runtime/jit/symfile.h"

#include <errno.h>
#include <gelf.h>
#include <stdint.h>

#include "runtime/jit/skipped.h"

struct loading {
	struct code_map *map;
	struct code_unit *unit;
	u64 born;
};

static int add_function(void *arg, const struct object_symbol *symbol)
{
	const struct loading *loading = arg;

	if (symbol->type != STT_FUNC || !code_bounds_valid(symbol->address, symbol->size))
		return 0;
	if (code_map_full(loading->map)) {
		loading->map->names_dropped++;
		return 0;
	}
	code_map_add(loading->map, loading->unit, symbol->address, symbol->size, loading->born,
		     symbol->name, SIZE_MAX);
	/* ART's packed .text has holes, which hold the methods of other files. */
	if (loading->unit->source == SOURCE_ART)
		code_map_add_extent(loading->map, loading->unit, symbol->address, symbol->size,
				    loading->born);
	return 0;
}

/* Sections also cover the functions that have a layout but no symbol. */
static void add_sections(const struct loading *loading)
{
	Elf *elf = object_elf(loading->unit->object);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    header.sh_addr && code_bounds_valid(header.sh_addr, header.sh_size))
			code_map_add_extent(loading->map, loading->unit, header.sh_addr,
					    header.sh_size, loading->born);
	}
}

int symfile_add(struct code_map *map, const void *image, size_t size, enum code_source source,
		u64 born, struct code_unit **out)
{
	struct loading loading = { map, NULL, born };
	size_t count = map->count;
	struct object *object;
	int err;

	if (code_map_refuses(map))
		return -ENOSPC;
	err = object_open_memory(image, size, code_source_name(source), &object);
	if (err)
		return err;
	if (map->warned_of_damage)
		object_silence(object);
	loading.unit = code_unit_create(source);
	loading.unit->object = object;
	if (object_build_cfi(object, &loading.unit->layout) || loading.unit->layout->rule_count < 2)
		free(TAKE(loading.unit->layout));
	code_unit_charge(map, loading.unit, 0);
	object_each_symbol(object, add_function, &loading);
	if (source != SOURCE_ART)
		add_sections(&loading);
	map->warned_of_damage |= object_has_warned(object);
	/* Most of these files are never sampled. */
	object_trim(object);
	code_unit_charge(map, loading.unit, 0);
	/* With no code in it, no sweep would ever come to it. */
	if (map->count == count)
		code_unit_drop_detail(map, loading.unit);
	*out = loading.unit;
	return 0;
}

const char *symfile_error(int err)
{
	switch (err) {
	case -ENOSPC:
		return REASON_FULL;
	case -EOPNOTSUPP:
		return "its ELF file is for another architecture";
	default:
		return "its ELF file is corrupt";
	}
}
