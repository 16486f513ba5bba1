/* The code that CPython writes while it runs: trampolines for perf, and the traces of its JIT. */
#pragma once

#include "cpython.h"
#include "target/process.h"

struct cpython_claims {
	bool may_have_jit;    /* of the kind that describes nothing */
	u64 newest_mapped_at; /* of the mappings that have been looked at */
};

/*
 * Appends the ranges of such code, which are to replace the process's present claims. The first
 * trace that is found fills in the stub in `jit`.
 */
void cpython_find_generated_code(struct cpython_claims *claims, const struct process *process,
				 struct cpython_jit *jit, range_list *out);
