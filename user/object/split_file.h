/* A .dwo file, which holds one split unit of DWARF, or a .dwp package of many. */
#pragma once

#include "object/dwarf_image.h"

struct split_file {
	struct blob parts[PART_COUNT];
	struct blob index; /* empty for a .dwo file */
};

/* The heap that split_file_init() takes. */
u64 split_file_cost(const struct elf_file *file);
/* Reads all of it that is needed. What cannot be read is left empty. */
void split_file_init(struct split_file *split, const struct elf_file *file);
void split_file_deinit(struct split_file *split);

/*
 * The pieces of the parts that belong to the unit with this id, without the strings, which all
 * units share. False if a package has no such unit. A .dwo file gives its own, whatever its id.
 */
bool split_file_find(const struct split_file *split, u64 id, struct blob pieces[PART_COUNT]);
