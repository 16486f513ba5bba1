/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Finds the mappings of the current process in the kernel's own records. */
#pragma once

#include "maps.h"

/* A mapping, or a gap between two. */
struct kernel_mapping {
	u64 start, end;
	u64 is_gap;
	u64 key; /* of struct known_code, if it maps a file; else 0 */
};

/* False if the records cannot be read just now. */
int find_mapping(u64 address, struct kernel_mapping *out);

/* Makes an interpreter that the process maps the walk's `found_runtime`, if its file is known. */
int seek_known_runtime(struct walk *w);
