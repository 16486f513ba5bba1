/* The notation of probes that scripts and `-e` share: wildcards, numbers and offsets. */
#pragma once

#include "types.h"

#define UPROBE_USAGE "uprobe:FILE:FUNCTION, with quotes around a name that has colons"
#define USDT_USAGE "usdt:FILE[:PROVIDER]:NAME"
#define OFFSET_IN_RETURN_PROBE "expected a function without an offset in a return probe"
/* It may stand between the file and the function, where names are demangled anyway. */
#define UPROBE_LANGUAGE "cpp"

bool probe_has_wildcard(const char *text);
bool probe_matches(const char *pattern, const char *name);

/* Reads all of `text` as an integer literal: 10, 0x1f, 010, 1_000, 1e6. */
bool probe_integer(const char *text, u64 *value);
/* The length of FUNCTION in "FUNCTION[+OFFSET]". Without an offset, `*offset` is 0. */
size_t probe_split_offset(const char *text, u64 *offset);
