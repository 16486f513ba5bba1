/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Finds a thread-local variable of the walk's thread. */
#pragma once

#include "tls.h"
#include "unwind/step.h"

/*
 * Its address, or 0 if the file is not relocated yet, or the thread has never used its variables.
 * The arguments are the fields of a struct tls_place, whose slot is an address in the process.
 */
u64 thread_local_address(struct walk *w, u64 slot, u64 addend, u64 access, u64 flags);
