/* The two forms of a script's output, text and JSON lines, both as bpftrace writes them. */
#pragma once

#include "script/table.h"

struct printer {
	void (*attached)(FILE *out, u32 probes);
	/* `kind` is bpftrace's name for the source, such as "printf". */
	void (*message)(FILE *out, const char *kind, const char *text);
	void (*value)(FILE *out, struct renderer *renderer, const struct type *type,
		      const void *value);
	void (*table)(FILE *out, const struct table *table);
	const char *before_maps; /* at the end of a run */
};

extern const struct printer text_printer, json_printer;
