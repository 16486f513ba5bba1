/* Prints the frames of one stack, as `unspool stack` shows them. */
#pragma once

#include "engine/snapshot.h"
#include "export/export.h"

/* Makes `text`, which comes from the target, safe for a terminal. */
void stack_print_text(FILE *out, const char *before, const char *text, const char *after);

/* With `for_capture`, it also gives the snapshot's capture the frames' names. */
void stack_print_frames(FILE *out, struct subject *subject, struct snapshot *snapshot,
			const struct export_options *names, bool for_capture);
