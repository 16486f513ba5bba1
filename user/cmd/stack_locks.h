/* The part of `unspool stack` that tells which locks threads wait for, and names deadlocks. */
#pragma once

#include "engine/subject.h"

void stack_print_locks(struct subject *subject, const pid_list *threads);
