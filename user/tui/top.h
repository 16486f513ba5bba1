/* The live view of a run, and the single table that stands for it where there is no terminal. */
#pragma once

#include "engine/engine.h"
#include "export/filter.h"
#include "tui/sheet.h"

enum top_view {
	TOP_FUNCTIONS,
	TOP_PROCESSES,
	TOP_THREADS,
	TOP_GROUPS,
	TOP_FLAME,
	TOP_CLASSES, /* only in a run that has an event with classes */
	TOP_COUNT
};

struct top_options {
	bool once;
	enum top_view view; /* the first; never TOP_FLAME with `once` */
	enum sheet_order order;
	const char *group; /* the label of TOP_GROUPS */
	struct filter filter;
	struct export_options names; /* at first: `lines`, `hide` and `qualified` */
	u64 window;		     /* how far back the live view looks */
	size_t rows;		     /* that `once` prints */
};

bool top_has_classes(const struct engine_options *sampling);
/* Samples as `sampling` says, but for its callback. Returns the exit status. */
int top_run(const struct engine_options *sampling, const struct top_options *options);
