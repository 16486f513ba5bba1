/* How a frame's source file is found and recognised, alike while recording and in `annotate`. */
#pragma once

#include "base/symbol.h"

#define SOURCE_SIZE_LIMIT (64 << 20)

/* The folders below a project's own in which a relative path is tried, with their slashes. */
extern const char *const source_roots[3];

/*
 * The frame's file. A Java class knows only the name of that, so it gets the folders of its
 * package. The caller frees it.
 */
char *source_path(const struct symbol *frame);

/*
 * A hash of a file's text that is never 0. It ignores a byte-order mark and carriage returns, since
 * they move no line. It overwrites `text`.
 */
u64 source_fingerprint(char *text, size_t size);
