/* Reads a symbol file: the ELF image with which a JIT describes its code to debuggers. */
#pragma once

#include "runtime/jit/code_map.h"

/*
 * Adds the image's functions and extents to the map. `*out` is their unit, which the caller retires
 * and releases. `source` is SOURCE_GDB or SOURCE_ART. Fails as object_open_memory() does, and with
 * -ENOSPC if the map is full.
 */
int symfile_add(struct code_map *map, const void *image, size_t size, enum code_source source,
		u64 born, struct code_unit **out);
/* The reason to give for a failure. */
const char *symfile_error(int err);
