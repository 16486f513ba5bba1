/*
 * The source lines of one unit of DWARF. libdw keeps some 50 bytes for each row for as long as its
 * handle lasts. So the rows are read through a handle of their own, and only a short copy stays.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

struct line_row {
	u64 address;
	u32 line;
	u32 file; /* an index in `files`; past their end where a sequence has ended */
};

/* `{ 0 }` is empty. */
struct line_table {
	VEC(struct line_row) rows; /* sorted */
	VEC(char *) files;
	size_t memory;
};

/* `unit` is the top entry. A table that cannot be read stays empty. */
void line_table_init(struct line_table *table, Dwarf_Die *unit, bool is_skeleton);
void line_table_deinit(struct line_table *table);

/* NULL if the unit has no file of that number. */
const char *line_table_file(const struct line_table *table, u64 number);
/* Leaves `*file` and `*line` alone unless a row covers the address. */
void line_table_find(const struct line_table *table, u64 address, const char **file, u32 *line);
