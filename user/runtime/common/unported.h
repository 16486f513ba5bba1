/* A runtime that is recognised, but whose frames cannot be walked on this architecture. */
#pragma once

#include "runtime/runtime.h"

/* Has all stacks of the process marked, and then refuses it as runtime_ops.attach does. */
int unported_attach(struct process *process, enum owner owner, const char *title, char **why);

/* Defines the runtime's `struct runtime_ops`. */
#define UNPORTED_RUNTIME(folder, owner, title, match_function)                                     \
	static int attach(struct process *process, const struct mapping *mapping UNUSED,           \
			  const void *analysis UNUSED, void **state UNUSED, char **why)            \
	{                                                                                          \
		return unported_attach(process, owner, title, why);                                \
	}                                                                                          \
	const struct runtime_ops folder##_runtime = {                                              \
		.name = (title),                                                                   \
		.traits = { .rank = RANK_KNOWN, .omits_frame_pointers = true },                    \
		.match = (match_function),                                                         \
		.attach = attach,                                                                  \
	}
