/* Every wait ends in the kernel's scheduler. This finds the call that says what it was for. */
#pragma once

#include "profile/profile.h"

/* Whether every sample is a wait, and none is of a running thread. */
bool has_only_waits(const struct profile *profile);
/*
 * The part of a waiting thread's stack that ends in the call that waited, such as `read` or
 * `pthread_cond_wait`. A thread that made no call ends in the fault or interrupt that stopped it.
 * It is 0 if the stack is not that of a wait. `weight` is that of one or more of its samples.
 */
u32 waiting_call(const struct profile *profile, u32 stack, u64 weight);
