/* The units of code_map.h, and the names and lines that they give. */
#include "object/demangle.h"
#include "runtime/jit/code_map.h"
#include "runtime/jit/tail.h"

#define CODE_BYTES_LIMIT (1 << 20)
/* What object_memory() leaves out: malloc's share, and libdw's handle once lines were sought. */
#define OBJECT_OVERHEAD 512
#define DWARF_OVERHEAD 8192

struct code_unit *code_unit_create(enum code_source source)
{
	struct code_unit *unit = xcalloc(1, sizeof(*unit));

	unit->source = source;
	unit->references = 1;
	return unit;
}

void code_unit_charge(struct code_map *map, struct code_unit *unit, size_t extra)
{
	map->memory -= unit->memory;
	unit->memory = heap_size(sizeof(*unit)) + extra + heap_size(unit->files.capacity) +
		       heap_size(unit->lines.capacity * sizeof(struct code_line)) +
		       heap_size(unit->layout ? unit->layout->size : 0) +
		       heap_size(unit->bytes_size);
	if (unit->object)
		unit->memory += object_memory(unit->object) + OBJECT_OVERHEAD +
				(unit->was_symbolized ? DWARF_OVERHEAD : 0);
	map->memory += unit->memory;
}

void code_unit_retire(struct code_map *map, struct code_unit *unit, u64 time)
{
	unit->died = unit->died ?: MAX(time, 1);
	map->extents_changed |= unit->extent_count > 0;
}

void code_unit_drop_detail(struct code_map *map, struct code_unit *unit)
{
	if (unit->object)
		object_destroy(TAKE(unit->object));
	vec_free(&unit->lines);
	vec_free(&unit->files);
	free(TAKE(unit->bytes));
	unit->bytes_size = 0;
	code_unit_charge(map, unit, 0);
}

void code_unit_release(struct code_map *map, struct code_unit *unit)
{
	/* A list's entry needs nothing of its unit but the means to retire it. */
	if (!unit || --unit->references > unit->listed)
		return;
	free(TAKE(unit->layout));
	code_unit_drop_detail(map, unit);
	if (unit->references)
		return;
	map->memory -= unit->memory;
	free(unit);
}

static void add_line(const struct code_unit *unit, u64 offset, struct symbol *symbol)
{
	size_t count =
		count_up_to(unit->lines.items, unit->lines.count, sizeof(struct code_line), offset);

	if (count) {
		symbol->line = unit->lines.items[count - 1].line;
		symbol->file = unit->files.items + unit->lines.items[count - 1].file;
	}
}

/* A jitdump keeps the code as it was, also after the process has put other code there. */
const void *code_bytes(const struct code *code)
{
	struct code_unit *unit = code->unit;
	AUTO_FREE void *bytes = NULL;
	size_t size = code->size;

	if (!unit)
		return NULL;
	if (unit->bytes || !unit->dump || unit->dump->epoch != unit->dump_epoch ||
	    size > CODE_BYTES_LIMIT)
		return unit->bytes;
	bytes = xcalloc(1, size);
	if (pread(unit->dump->fd, bytes, size, (off_t)unit->bytes_at) == (ssize_t)size) {
		unit->bytes = TAKE(bytes);
		unit->bytes_size = size;
	}
	return unit->bytes;
}

static void add_from_object(struct code_unit *unit, struct symbol symbol, struct symbol_list *out)
{
	struct symbol_list found = { 0 };

	unit->was_symbolized = true;
	object_symbolize(unit->object, symbol.address, &found);
	vec_for_each(each, &found.symbols) {
		symbol.name = each->name;
		symbol.file = each->file;
		symbol.line = each->line;
		symbol.first_file = each->first_file;
		symbol.first_line = each->first_line;
		symbol.flags = each->flags;
		symbol_list_add(out, &symbol);
	}
	symbol_list_deinit(&found);
}

void code_symbolize(const struct code *code, u64 address, struct symbol_list *out)
{
	struct symbol symbol = {
		.name = code->name,
		.module = code_source_name(code_source_of(code)),
		.address = address,
		.language = code_source_of(code) == SOURCE_ART ? LANGUAGE_JAVA : LANGUAGE_JIT,
		.tier = TIER_OPTIMIZED,
	};
	struct code_unit *unit = code->unit;
	AUTO_FREE char *demangled = NULL;

	if (unit && unit->object) {
		add_from_object(unit, symbol, out);
	} else {
		if (unit && unit->source == SOURCE_JITDUMP)
			add_line(unit, address - code->start, &symbol);
		else if (unit) /* Its symbol file was dropped, which would have done this. */
			symbol.name = demangled = demangle(code->name);
		symbol_list_add(out, &symbol);
	}
	out->code_start = code->start;
	out->code_size = code->size;
	out->code = code_bytes(code);
}
