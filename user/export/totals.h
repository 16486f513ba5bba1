/* A profile's samples added up by stack, context and labels, for formats with no timeline. */
#pragma once

#include "profile/profile.h"

struct stack_total {
	u32 stack, context;
	u64 samples, weight;
	const u8 *labels; /* the samples' own, packed */
};

typedef VEC(struct stack_total) stack_totals;

/* By stack, so that the work for a stack can serve all its contexts. */
stack_totals stack_totals_of(const struct profile *profile);
