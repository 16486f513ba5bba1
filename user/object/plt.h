/* Names the entries of procedure linkage tables, which have no symbols. */
#pragma once

#include "object/internal.h"

/* Sets the bounds of the entry at an address, and returns the slot that it jumps through, or 0. */
u64 plt_entry_at(const struct elf_file *file, u64 address, struct address_range *bounds);
/* The stored name of what the entry at an address leads to, which the caller frees; or NULL. */
char *plt_target_at(struct object *object, u64 address, struct address_range *bounds);
