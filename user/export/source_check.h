/* Whether a source file is still the one that a function's samples were taken in. */
#pragma once

#include "export/source_file.h"
#include "profile/profile.h"

struct source_check {
	const struct source_file *file;
	const struct profile_source *recorded; /* or NULL */
	u64 recorded_at;		       /* the start of the run, on the wall clock */
	struct symbol function;		       /* a frame of it in this file */
	const u32 *lines;		       /* that have samples, in rising order */
	size_t line_count;
};

enum source_verdict {
	SOURCE_CHANGED,
	SOURCE_SUSPECT,	   /* only its dates or its looks speak for a change */
	SOURCE_TRANSLATED, /* it is unchanged, but is a template or the like */
};

/*
 * Why the file's lines may not be those that ran, as words that follow its name; or NULL. The
 * caller frees it. `verdict` says what kind of reason that is.
 */
char *source_check(const struct source_check *check, enum source_verdict *verdict);
