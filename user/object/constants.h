/* Searches a file's constants, which show what was linked into it even after it was stripped. */
#pragma once

#include "object/object.h"

/* A bit for each of up to 32 short texts that the file's read-only data holds. */
u32 object_find_texts(struct object *object, const char *const *texts, size_t count);
