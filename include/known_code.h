/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What the loader publishes about a file, for every process that maps it. With this the kernel
 * walks a new process, or a library that was just loaded, before the loader has heard of it. All
 * addresses are the file's own.
 */
#pragma once

#include "tables.h"

#define KNOWN_CODE_LIMIT 4096 /* executable segments of files */
#define KNOWN_CLAIM_LIMIT 8

/* One executable segment. Its key is a hash of its offset, and of the file's identity and age. */
struct known_code {
	u64 address;	   /* of its first page */
	table_ref table;   /* a struct cfi_table */
	table_ref runtime; /* a struct known_runtime, or 0 */
};

/* A runtime whose step needs only what its file can tell. */
struct known_runtime {
	u32 owner;
	table_ref
		data; /* for walk_runtime_data(); the step adds walk_runtime_bias() to addresses */
	struct code_range claims[KNOWN_CLAIM_LIMIT]; /* unused ones are empty */
};

/* A mapping of a process, as the kernel has found it. */
struct found_mapping {
	u64 start, end;
	u64 is_gap; /* nothing is mapped here */
	u64 has_file;
	struct known_code code; /* its table is 0 unless it is known code */
};
