#include "object/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

/* libdw holds every debug section in memory, decompressed. */
#define DWARF_SIZE_LIMIT (512ULL << 20)
#define RANGE_LIMIT (4U << 20)
#define TREE_DEPTH_LIMIT 128
/* Roughly what libdw keeps for each unit that it has seen, and for each row of a line table. */
#define UNIT_BYTES 1024
#define INDEXED_UNIT_BYTES (16 << 10)
#define ROW_BYTES 48

/* Code that belongs to a unit, by its index; or to a function, by the offset of its DIE. */
struct span {
	u64 start, end;
	u64 owner;
};

struct spans {
	VEC(struct span) list;
};

struct unit {
	Dwarf_Die die;
	struct spans functions;
	bool is_indexed;
};

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
};

struct lines {
	const struct elf_file *file;
	struct dwarf_file main, shared;
	VEC(struct unit) units;
	struct spans unit_spans;
	size_t memory, range_count;
};

/* libdw would read these too, though they say nothing of lines and are often the largest. */
static bool is_unused(const struct elf_file *file, const Elf64_Shdr *section)
{
	static const char *const parts[] = { "debug_loc",   "debug_mac",     "debug_pub",
					     "debug_frame", "debug_gnu_pub", "debug_names" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (strstr(elf_file_section_name(file, section), parts[i]))
			return true;
	}
	return false;
}

/* Changes only the headers in libelf's memory. */
static void hide_unused_sections(const struct elf_file *file, Elf *elf)
{
	vec_for_each(section, &file->sections) {
		GElf_Shdr header = *section;

		header.sh_type = SHT_NOBITS;
		if (is_unused(file, section))
			gelf_update_shdr(elf_getscn(elf, section - file->sections.items), &header);
	}
}

static u64 size_when_loaded(const struct elf_file *file, const Elf64_Shdr *section)
{
	const char *name = elf_file_section_name(file, section);
	Elf64_Chdr header;
	u64 size;

	if (section->sh_flags & SHF_COMPRESSED &&
	    elf_file_read(file, section->sh_offset, &header, sizeof(header)))
		return MAX(header.ch_size, section->sh_size);
	/* The older form of compression: "ZLIB" and a big-endian size. */
	if (starts_with(name, ".zdebug") &&
	    elf_file_read(file, section->sh_offset + 4, &size, sizeof(size)))
		return MAX(__builtin_bswap64(size), section->sh_size);
	return strstr(name, "debug") || section->sh_type == SHT_STRTAB ? section->sh_size : 0;
}

static u64 sections_size(const struct elf_file *file)
{
	u64 total = 0;

	vec_for_each(section, &file->sections) {
		if (!is_unused(file, section))
			total += MIN(size_when_loaded(file, section), DWARF_SIZE_LIMIT + 1);
	}
	return total;
}

size_t lines_cost(const struct elf_file *file, const struct elf_file *shared)
{
	u64 size;

	/* Left to itself, libdw would open whatever path the link gives, and map it. */
	if (elf_file_section(file, ".gnu_debugaltlink") && !shared)
		return 0;
	if (!elf_file_section(file, ".debug_info") && !elf_file_section(file, ".zdebug_info"))
		return 0;
	size = sections_size(file) + (shared ? sections_size(shared) : 0);
	return size <= DWARF_SIZE_LIMIT ? size : 0;
}

static bool open_dwarf(const struct elf_file *file, struct dwarf_file *out)
{
	out->elf = elf_file_begin(file);
	if (!out->elf)
		return false;
	hide_unused_sections(file, out->elf);
	out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	return out->dwarf;
}

static void add_spans(struct lines *lines, struct spans *spans, Dwarf_Die *die, u64 owner)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; lines->range_count < RANGE_LIMIT &&
			       (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		lines->range_count++;
		/* The linker leaves functions that it discarded at address 0 or thereabouts. */
		if (start < end && elf_file_code_at(lines->file, start))
			vec_push(&spans->list, { start, end, owner });
	}
}

static const struct span *find_span(const struct spans *spans, u64 address)
{
	const struct span *list = spans->list.items;
	size_t n = count_up_to(list, spans->list.count, sizeof(*list), address);

	return n && address < list[n - 1].end ? &list[n - 1] : NULL;
}

/* Clang writes no .debug_aranges, and dwarf_get_units() would open the files of split units. */
static void index_units(struct lines *lines)
{
	Dwarf *dwarf = lines->main.dwarf;
	Dwarf_Off next;
	size_t header_size;

	for (Dwarf_Off at = 0;
	     !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) && next > at;
	     at = next) {
		size_t before = lines->unit_spans.list.count;
		struct unit unit = { 0 };

		if (!dwarf_offdie(dwarf, at + header_size, &unit.die))
			continue;
		lines->memory += UNIT_BYTES;
		add_spans(lines, &lines->unit_spans, &unit.die, lines->units.count);
		if (lines->unit_spans.list.count > before)
			vec_push(&lines->units, unit);
	}
	vec_sort(&lines->unit_spans.list, compare_leading_u64);
}

struct lines *lines_create(const struct elf_file *file, const struct elf_file *shared)
{
	size_t cost = lines_cost(file, shared);
	struct lines *lines;

	if (!cost)
		return NULL;
	lines = xcalloc(1, sizeof(*lines));
	lines->file = file;
	lines->memory = cost;
	if (!open_dwarf(file, &lines->main) || (shared && !open_dwarf(shared, &lines->shared))) {
		lines_destroy(lines);
		return NULL;
	}
	if (shared)
		dwarf_setalt(lines->main.dwarf, lines->shared.dwarf);
	index_units(lines);
	return lines;
}

void lines_destroy(struct lines *lines)
{
	if (!lines)
		return;
	vec_for_each(unit, &lines->units)
		vec_free(&unit->functions.list);
	vec_free(&lines->units);
	vec_free(&lines->unit_spans.list);
	dwarf_end(lines->main.dwarf);
	elf_end(lines->main.elf);
	dwarf_end(lines->shared.dwarf);
	elf_end(lines->shared.elf);
	free(lines);
}

size_t lines_memory(const struct lines *lines)
{
	return lines ? lines->memory + lines->range_count * sizeof(struct span) : 0;
}

static bool next_sibling(Dwarf_Die *die)
{
	const void *before = die->addr;

	return !dwarf_siblingof(die, die) && die->addr > before;
}

/* Functions lie at any depth: in namespaces, in classes, and as lambdas in other functions. */
static void index_functions(struct lines *lines, struct unit *unit)
{
	Dwarf_Die path[TREE_DEPTH_LIMIT];
	int depth = dwarf_child(&unit->die, &path[0]) ? -1 : 0;
	const void *last = unit->die.addr;

	/* Sound DIEs come in the order of the file, and so each comes once. */
	while (depth >= 0 && path[depth].addr > last) {
		Dwarf_Die *die = &path[depth];
		int tag = dwarf_tag(die);

		last = die->addr;
		if (tag == DW_TAG_subprogram)
			add_spans(lines, &unit->functions, die, dwarf_dieoffset(die));
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type &&
		    depth + 1 < TREE_DEPTH_LIMIT && !dwarf_child(die, die + 1)) {
			depth++;
			continue;
		}
		while (depth >= 0 && !next_sibling(&path[depth]))
			depth--;
	}
	vec_sort(&unit->functions.list, compare_leading_u64);
}

static void index_unit(struct lines *lines, struct unit *unit)
{
	Dwarf_Lines *rows;
	size_t count = 0;

	index_functions(lines, unit);
	dwarf_getsrclines(&unit->die, &rows, &count);
	lines->memory += INDEXED_UNIT_BYTES + count * ROW_BYTES;
	unit->is_indexed = true;
}

/* Moves `scope` to the inlined call in it that covers `address`, through any lexical blocks. */
static bool enter_inlined_call(Dwarf_Die *scope, u64 address)
{
	Dwarf_Die die;
	bool more = !dwarf_child(scope, &die);

	while (more) {
		int tag = dwarf_tag(&die);

		if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
		    dwarf_haspc(&die, address) <= 0) {
			more = next_sibling(&die);
		} else if (tag == DW_TAG_lexical_block) {
			more = !dwarf_child(&die, &die);
		} else {
			*scope = die;
			return true;
		}
	}
	return false;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* A mangled name says the namespace and class. In C it would be an alias such as __GI_memcpy. */
static const char *function_name(Dwarf_Die *die)
{
	const char *linkage =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);

	if (linkage && (starts_with(linkage, "_Z") || starts_with(linkage, "_R")))
		return linkage;
	return string_of(die, DW_AT_name) ?: linkage;
}

static void read_call_site(struct unit *unit, Dwarf_Die *call, struct source_frame *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number))
		caller->line = number;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) &&
	    !dwarf_getsrcfiles(&unit->die, &files, NULL))
		caller->file = dwarf_filesrc(files, number, NULL, NULL);
}

static void read_line(struct unit *unit, u64 address, struct source_frame *frame)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	int number;

	if (line && !dwarf_lineno(line, &number)) {
		frame->file = dwarf_linesrc(line, NULL, NULL);
		frame->line = number;
	}
}

size_t lines_find(struct lines *lines, u64 address, struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	const struct span *span = find_span(&lines->unit_spans, address);
	Dwarf_Die scopes[INLINE_DEPTH_LIMIT], scope;
	struct unit *unit;
	size_t count = 0;

	if (!span)
		return 0;
	unit = &lines->units.items[span->owner];
	if (!unit->is_indexed)
		index_unit(lines, unit);
	frames[0] = (struct source_frame){ 0 };
	read_line(unit, address, &frames[0]);
	span = find_span(&unit->functions, address);
	if (!span || !dwarf_offdie(lines->main.dwarf, span->owner, &scope))
		return 1;
	do
		scopes[count++] = scope;
	while (count < INLINE_DEPTH_LIMIT && enter_inlined_call(&scope, address));
	for (size_t i = 0; i < count; i++) {
		if (i) {
			frames[i] = (struct source_frame){ 0 };
			read_call_site(unit, &scopes[count - i], &frames[i]);
		}
		frames[i].name = function_name(&scopes[count - 1 - i]);
	}
	return count;
}
