/* Which asyncio task awaits which: directly, or by gather, wait, wait_for, shield or a TaskGroup.
 */
#pragma once

#include "runtime/cpython/await_chain.h"

/* The first task that is suspended until this one is done, or 0. */
u64 awaiter_of(struct asyncio *asyncio, u64 task);

/* Whether this task, whose frames `chain` describes, is the awaiter_of() another. */
bool is_awaiter(struct asyncio *asyncio, u64 task, const struct await_chain *chain);
