/* Turns the types of a file's DWARF into those of scripts. */
#pragma once

#include "kernel/probe_files.h"
#include "script/type.h"

struct dwarf_types;

/* It lasts as long as the script. The file must have DWARF. */
struct dwarf_types *dwarf_types_create(struct script *script, struct probe_file *file);

/* The members of structs are read only when the script asks for them. */
struct type dwarf_types_convert(struct dwarf_types *types, struct debug_type type);
