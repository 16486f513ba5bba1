/* Searches a file's constants, which show what was linked into it even after it was stripped. */
#pragma once

#include "object/object.h"

/* A bit for each of up to 32 short texts that the file's read-only data holds. */
u32 object_find_texts(struct object *object, const char *const *texts, size_t count);
/* Whether it has a section of this name, with contents. */
bool object_has_section(const struct object *object, const char *name);
/* Whether such a section holds the address. */
bool object_section_holds(const struct object *object, const char *name, u64 address);
/* The C string at an address, cut to `limit` bytes, which the caller frees. NULL if it is empty. */
char *object_copy_text(const struct object *object, u64 address, size_t limit);
