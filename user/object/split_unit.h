/*
 * A unit of DWARF that -gsplit-dwarf has put in a file of its own. Its addresses and its lines stay
 * with a skeleton unit in the program. libdw joins the two only if it may open and map the file
 * itself, and knows no packages. So it reads the unit's entries, and their addresses and strings
 * are looked up here.
 */
#pragma once

#include "object/split_file.h"

typedef VEC(struct address_range) address_ranges;

struct split_unit;

/* The name of the file that holds a unit's other half, or NULL if it is no skeleton. */
const char *skeleton_file_name(Dwarf_Die *unit);

/* NULL if `file` lacks the unit. `program`, which has the skeleton, and the strings are borrowed.
 */
struct split_unit *split_unit_create(const struct dwarf_image *program, Dwarf_Die *skeleton,
				     const struct split_file *file);
void split_unit_destroy(struct split_unit *unit);
size_t split_unit_memory(const struct split_unit *unit);

Dwarf_Die split_unit_die(const struct split_unit *unit);
/* As dwarf_formstring(). */
const char *split_unit_string(const struct split_unit *unit, Dwarf_Attribute *attribute);
/* Appends the code of one of its entries to `out`, until that has `limit` ranges. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, size_t limit,
		       address_ranges *out);
