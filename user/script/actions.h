/* The half of a script that runs in user space: printing, clearing, and the maps at the end. */
#pragma once

#include "export/export.h"
#include "script/printer.h"

struct actions {
	const struct script *script;
	const struct script_maps *maps;
	struct renderer *renderer;
	const struct printer *printer;
	FILE *out;
	struct profile *flame; /* if set, it takes the maps that are keyed by a stack */
	const struct action **by_id;
};

/* Completes a structure whose other members are set. */
void actions_init(struct actions *actions);
void actions_deinit(struct actions *actions);

/* Carries out one event from the ring. */
int actions_run(struct actions *actions, const void *event, size_t size);

/* Prints every map, in the order of their names. */
int actions_finish(struct actions *actions);
