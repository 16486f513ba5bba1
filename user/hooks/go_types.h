/*
 * Reads what a Go program allocates from its call into the runtime. The allocator itself has often
 * dropped the type by the time it samples, but the caller loads it as a constant.
 */
#pragma once

#include "object/object.h"

/* Whether this is a function of the runtime whose calls show a type. */
bool go_takes_type(const char *function);
/* The type as Go prints it, which the caller frees; or NULL. `types` is that of struct go_hook. */
char *go_type_at_call(struct object *object, u64 return_address, u64 types);
