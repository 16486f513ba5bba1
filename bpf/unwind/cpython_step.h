/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What CPython's step shares with its architecture's part, which defines:
 *
 *   int cpython_leave_trampoline(w)
 *       Moves to the caller of one of 3.12's trampolines for perf. It pushes no frame, since a
 *       trampoline only repeats a Python frame.
 */
#pragma once

#include "cpython.h"
#include "unwind/heap.h"

#ifdef ARCH_X86_64
#include "unwind/cpython_x86_64.h"
#endif
