/* Where a function is. A function is its name and its place. */
#pragma once

#include "base/symbol.h"

struct place {
	const char *name;
	const char *path; /* a source file, an object file, or "" */
	u32 line;	  /* at which it begins, or 0 */
	u32 detail; /* with a line, the column; without one, the address in the object; or 0 */
	u32 language;
	u32 run;   /* 0, or 1 for the later profile of a diff */
	u32 same;  /* the id of the earlier run's place for the same function, or 0 */
	u32 depth; /* how many last parts of `path` tell it from the paths of its namesakes */
};

/* The place that a frame gives by itself. It borrows the frame's strings. */
struct place place_of(const struct symbol *frame);

/* The same for all frames that give one place, in any profile. */
u64 place_hash(const struct symbol *frame, u64 seed);

static inline u64 place_position(const struct place *place)
{
	return (u64)place->line << 32 | place->detail;
}

/* Orders by name, then so that paths with the same end are neighbours, then by run and position. */
int place_compare(const struct place *a, const struct place *b);

/* How many parts, between slashes, two paths share at their ends. */
u32 paths_common_end(const char *a, const char *b);

enum place_precision {
	PLACE_FILE,
	PLACE_LINE,
	PLACE_DETAIL,
};

/* "run (billing.py)", "<anonymous> (app.js:12)", "init (libx.so+0x1a0)". The caller frees it. */
char *place_label(const struct place *place, enum place_precision precision);
/* Whether some report could call the frame this, by its function's place or by its own line. */
bool frame_has_label(const struct symbol *frame, const char *label);
