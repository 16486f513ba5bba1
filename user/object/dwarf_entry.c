#include "object/dwarf_entry.h"

#include <dwarf.h>

#define TREE_DEPTH_LIMIT 128
#define LINK_LIMIT 16 /* from an entry to the one that has its name */

bool entry_next_sibling(Dwarf_Die *die)
{
	const void *before = die->addr;

	return !dwarf_siblingof(die, die) && die->addr > before;
}

void entry_walk(Dwarf_Die top, bool (*visit)(void *arg, Dwarf_Die *die), void *arg)
{
	Dwarf_Die path[TREE_DEPTH_LIMIT];
	int depth = dwarf_child(&top, &path[0]) ? -1 : 0;
	const void *last = top.addr;

	/* An entry that lies before the last one is damaged, and could lead in a circle. */
	while (depth >= 0 && path[depth].addr > last) {
		Dwarf_Die *die = &path[depth];

		last = die->addr;
		if (visit(arg, die) && depth + 1 < TREE_DEPTH_LIMIT && !dwarf_child(die, die + 1)) {
			depth++;
			continue;
		}
		while (depth >= 0 && !entry_next_sibling(&path[depth]))
			depth--;
	}
}

/* libdw 0.188 follows DWARF 5's links to a file of dwz's into the wrong file. */
static bool follow(Dwarf_Attribute *link, Dwarf_Die *out)
{
	if (link->form == DW_FORM_ref_sup4)
		link->form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(link, out);
}

Dwarf_Attribute *entry_find_attribute(Dwarf_Die die, unsigned int name, Dwarf_Attribute *out)
{
	for (int links = 0; links < LINK_LIMIT; links++) {
		if (dwarf_attr(&die, name, out))
			return out;
		if (!dwarf_attr(&die, DW_AT_abstract_origin, out) &&
		    !dwarf_attr(&die, DW_AT_specification, out))
			break;
		if (!follow(out, &die))
			break;
	}
	return NULL;
}

bool entry_follow(Dwarf_Die die, unsigned int name, Dwarf_Die *out)
{
	Dwarf_Attribute link;

	return entry_find_attribute(die, name, &link) && follow(&link, out);
}

u64 entry_number(Dwarf_Die die, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(entry_find_attribute(die, name, &attribute), &number) ? otherwise
										     : number;
}

bool entry_has_flag(Dwarf_Die die, unsigned int name)
{
	Dwarf_Attribute attribute;
	bool flag;

	return !dwarf_formflag(entry_find_attribute(die, name, &attribute), &flag) && flag;
}

const char *entry_string(Dwarf_Die die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(entry_find_attribute(die, name, &attribute)) ?: "";
}
