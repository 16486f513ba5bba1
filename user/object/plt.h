/* Names the entries of procedure linkage tables, which have no symbols. */
#pragma once

#include "object/internal.h"

/* The stored name of what the entry at an address leads to, which the caller frees; or NULL. */
char *plt_target_at(struct object *object, u64 address, struct address_range *bounds);
