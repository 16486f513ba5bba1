/* Moves among the entries of DWARF and reads their attributes, in bounded time. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

typedef VEC(Dwarf_Die) dwarf_entry_list;

/* False after the last one, and at one that does not lie later in the file. */
bool entry_next_sibling(Dwarf_Die *die);

#define entry_for_each_child(child, parent)                                                        \
	for (bool more_ = !dwarf_child(parent, child); more_; more_ = entry_next_sibling(child))

/*
 * Visits the entries under `top`, each once and in the order of the file. `visit` says whether
 * those under an entry are wanted too.
 */
void entry_walk(Dwarf_Die top, bool (*visit)(void *arg, Dwarf_Die *die), void *arg);

/* An attribute of the entry, or of the abstract entry or declaration that it completes; or NULL. */
Dwarf_Attribute *entry_find_attribute(Dwarf_Die die, unsigned int name, Dwarf_Attribute *out);

/* These read an attribute that is found in that way. */
bool entry_follow(Dwarf_Die die, unsigned int name, Dwarf_Die *out);
u64 entry_number(Dwarf_Die die, unsigned int name, u64 otherwise);
bool entry_has_flag(Dwarf_Die die, unsigned int name);
/* "" if it has none. */
const char *entry_string(Dwarf_Die die, unsigned int name);
