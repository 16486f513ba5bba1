#include "object/line_table.h"

#include <dwarf.h>

#define NO_FILE UINT32_MAX

struct libdw_table {
	Dwarf_Files *files;
	Dwarf_Lines *rows;
	size_t file_count, row_count;
};

static bool read_table(Dwarf *dwarf, Dwarf_Die *unit, bool is_skeleton, struct libdw_table *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	Dwarf_Die same;

	if (!is_skeleton)
		return dwarf_offdie(dwarf, dwarf_dieoffset(unit), &same) &&
		       !dwarf_getsrclines(&same, &out->rows, &out->row_count) &&
		       !dwarf_getsrcfiles(&same, &out->files, &out->file_count);
	/* libdw takes a skeleton of DWARF 4 that has entries for a split unit, and reads another's
	 * lines. */
	return !dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) &&
	       !dwarf_next_lines(dwarf, offset, &(Dwarf_Off){ 0 }, &(Dwarf_CU *){ NULL },
				 &out->files, &out->file_count, &out->rows, &out->row_count);
}

static struct line_row copy_row(Dwarf_Line *line)
{
	Dwarf_Addr address = 0;
	bool is_end = true;
	size_t file;
	int number;

	dwarf_lineaddr(line, &address);
	dwarf_lineendsequence(line, &is_end);
	if (is_end || dwarf_lineno(line, &number) ||
	    dwarf_line_file(line, &(Dwarf_Files *){ NULL }, &file))
		return (struct line_row){ address, 0, NO_FILE };
	return (struct line_row){ address, number, MIN(file, NO_FILE) };
}

/* Of the rows at one address only the last counts, and one that repeats its line adds nothing. */
static void add_row(struct line_table *table, struct line_row row)
{
	struct line_row *rows = table->rows.items;
	size_t count = table->rows.count;

	count -= count && rows[count - 1].address == row.address;
	table->rows.count = count;
	if (!count || rows[count - 1].line != row.line || rows[count - 1].file != row.file)
		vec_push(&table->rows, row);
}

void line_table_init(struct line_table *table, Dwarf_Die *unit, bool is_skeleton)
{
	Dwarf *lasting = dwarf_cu_getdwarf(unit->cu);
	Dwarf *brief = dwarf_begin_elf(dwarf_getelf(lasting), DWARF_C_READ, NULL);
	struct libdw_table theirs;

	*table = (struct line_table){ 0 };
	if (!brief)
		return;
	dwarf_setalt(brief, dwarf_getalt(lasting));
	if (read_table(brief, unit, is_skeleton, &theirs)) {
		for (size_t i = 0; i < theirs.file_count; i++) {
			const char *name = dwarf_filesrc(theirs.files, i, NULL, NULL) ?: "";

			vec_push(&table->files, xdup_string(name));
			table->memory += strlen(name) + 4 * sizeof(char *);
		}
		for (size_t i = 0; i < theirs.row_count; i++)
			add_row(table, copy_row(dwarf_onesrcline(theirs.rows, i)));
	}
	dwarf_end(brief);
	vec_shrink(&table->rows);
	table->memory += table->rows.capacity * sizeof(struct line_row);
}

void line_table_deinit(struct line_table *table)
{
	vec_for_each(name, &table->files)
		free(*name);
	vec_free(&table->files);
	vec_free(&table->rows);
}

const char *line_table_file(const struct line_table *table, u64 number)
{
	return number < table->files.count ? table->files.items[number] : NULL;
}

void line_table_find(const struct line_table *table, u64 address, const char **file, u32 *line)
{
	const struct line_row *rows = table->rows.items;
	size_t count = count_up_to(rows, table->rows.count, sizeof(*rows), address);

	if (!count || rows[count - 1].file == NO_FILE)
		return;
	*file = line_table_file(table, rows[count - 1].file);
	*line = rows[count - 1].line;
}
