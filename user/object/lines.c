#include "object/lines.h"

#include <dwarf.h>

#include "object/debug_file.h"
#include "object/inlined_calls.h"

#define RANGE_LIMIT (4U << 20)
/* Roughly what libdw keeps for each unit that it has seen, and for each that was read. */
#define UNIT_BYTES 1024
#define INDEXED_UNIT_BYTES (16 << 10)

/* Code that belongs to a unit, by its index; or to a function, by the offset of its DIE. */
struct span {
	u64 start, end;
	u64 owner;
};

struct spans {
	VEC(struct span) list;
};

struct unit {
	Dwarf_Die die; /* in the program's own DWARF, which has the lines */
	struct unit_parts parts;
	u8 *split_strings; /* of its split unit, unless they are the package's */
	struct spans functions;
	bool is_indexed;
};

struct lines {
	struct dwarf_sources sources;
	struct dwarf_image main, shared;
	struct split_file package;
	VEC(struct unit) units;
	struct spans unit_spans;
	struct inlined_calls calls;
	size_t memory, range_count;
	char *problem;
};

#define note_problem(lines, ...) ((lines)->problem = (lines)->problem ?: xformat(__VA_ARGS__))

static u64 own_size(const struct dwarf_sources *sources)
{
	return dwarf_parts_size(sources->file, "") +
	       (sources->shared ? dwarf_parts_size(sources->shared, "") : 0);
}

/* Every skeleton has addresses in this section, so most files need no search. */
bool lines_may_be_split(const struct elf_file *file)
{
	return dwarf_part_section(file, PART_ADDR, "");
}

static struct elf_file *find_package(const struct dwarf_sources *sources)
{
	if (!sources->path || !lines_may_be_split(sources->file))
		return NULL;
	return debug_file_find_package(sources->path, sources->root_fd);
}

size_t lines_cost(const struct dwarf_sources *sources)
{
	AUTO(elf_file) struct elf_file *package = NULL;
	u64 size = own_size(sources), with_package;

	if (!dwarf_part_section(sources->file, PART_INFO, "") || size > DWARF_SIZE_LIMIT)
		return 0;
	package = find_package(sources);
	with_package = size + (package ? split_file_cost(package) : 0);
	return with_package <= DWARF_SIZE_LIMIT ? with_package : size;
}

static void add_spans(struct lines *lines, const struct unit *unit, struct spans *spans,
		      Dwarf_Die *die, u64 owner)
{
	AUTO_VEC address_ranges ranges = { 0 };

	unit_read_ranges(&unit->parts, die, RANGE_LIMIT - lines->range_count, &ranges);
	lines->range_count += ranges.count;
	vec_for_each(range, &ranges) {
		/* The linker leaves functions that it discarded at address 0 or thereabouts. */
		if (range->start < range->end &&
		    elf_file_code_at(lines->sources.file, range->start))
			vec_push(&spans->list, { range->start, range->end, owner });
	}
}

static const struct span *find_span(const struct spans *spans, u64 address)
{
	const struct span *list = spans->list.items;
	size_t n = count_up_to(list, spans->list.count, sizeof(*list), address);

	return n && address < list[n - 1].end ? &list[n - 1] : NULL;
}

/* dwarf_get_units() would open the files of split units. */
static void list_units(Dwarf *dwarf, dwarf_entry_list *out)
{
	Dwarf_Off next;
	size_t header_size;
	Dwarf_Die die;

	for (Dwarf_Off at = 0;
	     dwarf && !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) && next > at;
	     at = next) {
		if (dwarf_offdie(dwarf, at + header_size, &die))
			vec_push(out, die);
	}
}

void lines_list_units(const struct lines *lines, dwarf_entry_list *out)
{
	list_units(lines->main.dwarf, out);
	list_units(lines->shared.dwarf, out);
}

/* Clang writes no .debug_aranges. */
static void index_units(struct lines *lines)
{
	AUTO_VEC dwarf_entry_list tops = { 0 };

	list_units(lines->main.dwarf, &tops);
	vec_for_each(top, &tops) {
		size_t before = lines->unit_spans.list.count;
		struct unit unit = { .die = *top };

		lines->memory += UNIT_BYTES;
		add_spans(lines, &unit, &lines->unit_spans, &unit.die, lines->units.count);
		if (lines->unit_spans.list.count > before)
			vec_push(&lines->units, unit);
	}
	vec_sort(&lines->unit_spans.list, compare_leading_u64);
}

static void load_shared(struct lines *lines)
{
	const struct dwarf_sources *sources = &lines->sources;
	AUTO_FREE char *name = debug_file_shared_name(sources->file);

	if (name && sources->shared && dwarf_image_init(&lines->shared, sources->shared, false))
		dwarf_setalt(lines->main.dwarf, lines->shared.dwarf);
	else if (name)
		note_problem(
			lines,
			"its frames may lack inlined calls, since dwz moved some of its DWARF to %s, which is missing or unreadable; install that file",
			name);
}

static void load_package(struct lines *lines)
{
	AUTO(elf_file) struct elf_file *package = find_package(&lines->sources);
	u64 cost = package ? split_file_cost(package) : 0;

	if (lines->memory + cost > DWARF_SIZE_LIMIT) {
		note_problem(
			lines,
			"its frames may lack inlined calls, since its DWARF and its .dwp file take over %llu MiB; keep the .dwo files instead",
			DWARF_SIZE_LIMIT >> 20);
	} else if (package) {
		split_file_init(&lines->package, package);
		lines->memory += cost;
	}
}

struct lines *lines_create(const struct dwarf_sources *sources)
{
	struct lines *lines;

	if (!dwarf_part_section(sources->file, PART_INFO, ""))
		return NULL;
	lines = xcalloc(1, sizeof(*lines));
	lines->sources = *sources;
	if (own_size(sources) > DWARF_SIZE_LIMIT) {
		note_problem(
			lines,
			"its frames get no lines or inlined calls, since its DWARF takes over %llu MiB; build it with -g1 or -gsplit-dwarf",
			DWARF_SIZE_LIMIT >> 20);
	} else if (!dwarf_image_init(&lines->main, sources->file, sources->with_locations)) {
		dwarf_image_deinit(&lines->main);
		note_problem(
			lines,
			"its frames get no lines or inlined calls, since its DWARF is damaged, or is compressed with neither zlib nor zstd; reinstall or rebuild it");
	} else {
		lines->memory = own_size(sources);
		load_shared(lines);
		load_package(lines);
		index_units(lines);
	}
	return lines;
}

void lines_destroy(struct lines *lines)
{
	if (!lines)
		return;
	vec_for_each(unit, &lines->units) {
		vec_free(&unit->functions.list);
		split_unit_destroy(unit->parts.split);
		line_table_deinit(&unit->parts.lines);
		free(unit->split_strings);
	}
	inlined_calls_deinit(&lines->calls);
	vec_free(&lines->units);
	vec_free(&lines->unit_spans.list);
	dwarf_image_deinit(&lines->main);
	dwarf_image_deinit(&lines->shared);
	split_file_deinit(&lines->package);
	free(lines->problem);
	free(lines);
}

size_t lines_memory(const struct lines *lines)
{
	return lines ? lines->memory + lines->calls.memory +
			       lines->range_count * sizeof(struct span)
		     : 0;
}

const char *lines_problem(const struct lines *lines)
{
	return lines ? lines->problem : NULL;
}

static Dwarf_Die top_die(const struct unit *unit)
{
	return unit->parts.split ? split_unit_die(unit->parts.split) : unit->die;
}

struct unit_in_file {
	struct lines *lines;
	struct unit *unit;
};

/* Functions lie at any depth: in namespaces, in classes, and as lambdas in other functions. */
static bool index_entry(void *arg, Dwarf_Die *die)
{
	const struct unit_in_file *at = arg;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram)
		add_spans(at->lines, at->unit, &at->unit->functions, die, dwarf_dieoffset(die));
	return tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type;
}

static void index_functions(struct lines *lines, struct unit *unit)
{
	entry_walk(top_die(unit), index_entry, &(struct unit_in_file){ lines, unit });
	vec_sort(&unit->functions.list, compare_leading_u64);
}

static bool take_split_unit(void *arg, const struct elf_file *candidate)
{
	const struct unit_in_file *search = arg;
	struct lines *lines = search->lines;
	struct unit *unit = search->unit;
	struct split_file file;

	if (lines->memory + split_file_cost(candidate) > DWARF_SIZE_LIMIT) {
		note_problem(
			lines,
			"some of its frames lack inlined calls, since its DWARF and its .dwo files take over %llu MiB; build it with -g1",
			DWARF_SIZE_LIMIT >> 20);
		return false;
	}
	split_file_init(&file, candidate);
	unit->parts.split = split_unit_create(&lines->main, &unit->die, &file);
	if (unit->parts.split) {
		lines->memory += file.parts[PART_STR].size;
		unit->split_strings = TAKE(file.parts[PART_STR].data);
	}
	split_file_deinit(&file);
	return unit->parts.split;
}

static void load_split_unit(struct lines *lines, struct unit *unit, const char *name)
{
	const struct dwarf_sources *sources = &lines->sources;
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));

	if (lines->memory < DWARF_SIZE_LIMIT)
		unit->parts.split = split_unit_create(&lines->main, &unit->die, &lines->package);
	if (!unit->parts.split && sources->path)
		debug_file_find_split(sources->path, sources->root_fd, folder ?: ".", name,
				      take_split_unit, &(struct unit_in_file){ lines, unit });
	if (unit->parts.split)
		lines->memory += split_unit_memory(unit->parts.split) + INDEXED_UNIT_BYTES;
	else
		note_problem(
			lines,
			"its frames may lack inlined calls, since its split DWARF in %s is missing or from another build; put that file, or a .dwp file, beside it",
			name);
}

static void index_unit(struct lines *lines, struct unit *unit)
{
	const char *split_name = skeleton_file_name(&unit->die);

	if (split_name)
		load_split_unit(lines, unit, split_name);
	line_table_init(&unit->parts.lines, &unit->die, split_name);
	index_functions(lines, unit);
	lines->memory += INDEXED_UNIT_BYTES + unit->parts.lines.memory;
	unit->is_indexed = true;
}

static struct unit *unit_at(struct lines *lines, u64 address)
{
	const struct span *span = find_span(&lines->unit_spans, address);
	struct unit *unit = span ? &lines->units.items[span->owner] : NULL;

	if (unit && !unit->is_indexed)
		index_unit(lines, unit);
	return unit;
}

static bool function_at(const struct unit *unit, u64 address, Dwarf_Die *out)
{
	const struct span *span = find_span(&unit->functions, address);

	return span && dwarf_offdie(dwarf_cu_getdwarf(top_die(unit).cu), span->owner, out);
}

bool lines_find_function(struct lines *lines, u64 address, Dwarf_Die *out)
{
	struct unit *unit = unit_at(lines, address);

	return unit && !skeleton_file_name(&unit->die) && function_at(unit, address, out);
}

size_t lines_find(struct lines *lines, u64 address, struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	struct unit *unit = unit_at(lines, address);
	Dwarf_Die function;

	if (!unit)
		return 0;
	frames[0] = (struct source_frame){ 0 };
	line_table_find(&unit->parts.lines, address, &frames[0].file, &frames[0].line);
	if (!function_at(unit, address, &function))
		return 1;
	return inlined_calls_find(&lines->calls, &unit->parts, function, address, frames);
}
