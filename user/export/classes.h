/*
 * In a profile of allocations or throws, a stack may end in a class. That frame is no code, so what
 * ends in it is the own weight of the function below it.
 */
#pragma once

#include "profile/profile.h"

/* Whether the event is alloc, malloc, leak or exception. */
bool has_allocations_or_throws(const struct profile *profile);
/* Whether the event with this name, in any letter case, is alloc or exception. */
bool event_has_classes(const char *event);
bool frame_is_class(const struct profile *profile, u32 frame);
/* The stack without the class in which it may end. */
u32 stack_without_class(const struct profile *profile, u32 stack);
