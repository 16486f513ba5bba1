/* The index of a package is that of DWARF 5, section 7.3.5, or GNU's version 2 for DWARF 4. */
#include "object/split_file.h"

#include <dwarf.h>

#define SUFFIX ".dwo"
#define INDEX_SECTION ".debug_cu_index"
#define COLUMN_LIMIT 16

u64 split_file_cost(const struct elf_file *file)
{
	u64 index = elf_file_section_size(file, elf_file_section(file, INDEX_SECTION));

	return dwarf_parts_size(file, SUFFIX) + MIN(index, DWARF_SIZE_LIMIT);
}

void split_file_init(struct split_file *split, const struct elf_file *file)
{
	*split = (struct split_file){ 0 };
	split->index = elf_file_load_section(file, elf_file_section(file, INDEX_SECTION));
	/* The other parts are in the program's own file. */
	for (enum dwarf_part part = 0; part <= PART_RNGLISTS; part++)
		split->parts[part] =
			elf_file_load_section(file, dwarf_part_section(file, part, SUFFIX));
}

void split_file_deinit(struct split_file *split)
{
	for (enum dwarf_part part = 0; part < PART_COUNT; part++)
		free(split->parts[part].data);
	free(split->index.data);
	*split = (struct split_file){ 0 };
}

/* PART_COUNT for a column that is of no use here. */
static enum dwarf_part part_of_column(u32 version, u32 section)
{
	switch (section) {
	case DW_SECT_INFO:
		return PART_INFO;
	case DW_SECT_ABBREV:
		return PART_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return PART_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version >= 5 ? PART_RNGLISTS : PART_COUNT;
	default:
		return PART_COUNT;
	}
}

static u32 word_of(const struct cursor *table, u64 index)
{
	return uint_at(table->data, table->size, index * 4, 4);
}

/* The unit's row, counted from 1, or 0. `c` is at the table of ids, and moves past the rows'. */
static u32 find_row(struct cursor *c, u64 slot_count, u64 id)
{
	struct cursor ids = cursor_slice(c, slot_count * 8), rows = cursor_slice(c, slot_count * 4);

	for (u64 slot = 0; cursor_left(&ids); slot++) {
		if (cursor_u64(&ids) == id)
			return word_of(&rows, slot);
	}
	return 0;
}

static bool find_in_package(const struct split_file *split, u64 id, struct blob *pieces)
{
	struct cursor c = blob_cursor(&split->index), columns, offsets, sizes;
	u32 version = cursor_u32(&c), column_count = cursor_u32(&c), unit_count = cursor_u32(&c);
	u32 slot_count = cursor_u32(&c), row = find_row(&c, slot_count, id);

	if (!row || row > unit_count || column_count > COLUMN_LIMIT)
		return false;
	columns = cursor_slice(&c, column_count * 4ULL);
	offsets = cursor_slice(&c, column_count * 4ULL * unit_count);
	sizes = cursor_slice(&c, column_count * 4ULL * unit_count);
	for (u64 column = 0; column < column_count && !c.failed; column++) {
		enum dwarf_part part = part_of_column(version, word_of(&columns, column));
		u64 cell = (row - 1ULL) * column_count + column;
		u64 offset = word_of(&offsets, cell), size = word_of(&sizes, cell);

		if (part != PART_COUNT && size && offset + size <= split->parts[part].size)
			pieces[part] = (struct blob){ split->parts[part].data + offset, size };
	}
	return pieces[PART_INFO].size;
}

bool split_file_find(const struct split_file *split, u64 id, struct blob pieces[PART_COUNT])
{
	memset(pieces, 0, sizeof(split->parts));
	if (split->index.size)
		return find_in_package(split, id, pieces);
	memcpy(pieces, split->parts, sizeof(split->parts));
	pieces[PART_STR] = (struct blob){ 0 };
	return pieces[PART_INFO].size;
}
