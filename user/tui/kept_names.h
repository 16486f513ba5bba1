/*
 * Top remembers functions by their labels, but a label changes when a namesake enters or leaves the
 * window of time: "run" becomes "run (billing.py)". This keeps each with its function.
 */
#pragma once

#include "export/export.h"

typedef VEC(char **) name_list;

/*
 * Replaces each name that is a label in `from` by that function's label in `to`. It adds a frame of
 * the function to `to`, so that a namesake cannot take its label while it has no samples.
 */
void carry_names_over(const name_list *names, const struct profile *from, struct profile *to,
		      const struct export_options *options);
