/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a program that runs in a uprobe may ask about the current call. */
#pragma once

#include "walk.h"

/* `address`, or what it replaces if it leads to the trampoline of the kernel's uretprobes. */
u64 real_return_address(u64 address, u64 caller_sp);
/* Moves a walk that has just begun at the end of a call into the caller. */
int walk_from_caller(struct walk *w, u64 cookie);
