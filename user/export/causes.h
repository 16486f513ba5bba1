/*
 * The functions that account for the difference between two runs. When one function changes, all
 * its callers and many of its callees change with it; this names it once, and leaves those out.
 */
#pragma once

#include "export/comparison.h"

/* The members are ids of the comparison's functions. */
struct cause {
	u32 function;
	u32 caller, callee; /* the nearest that share most of its change, or 0 */
};

typedef VEC(struct cause) cause_list;

/*
 * Those whose change with callees is beyond noise and at least `least`, the greatest first. If the
 * diff is `with_noise`, the clearest of the others follow.
 */
cause_list causes_of(const struct comparison *comparison, double least);
