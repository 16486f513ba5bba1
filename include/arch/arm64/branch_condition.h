/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What decides a branch of arm64, in the 16 bits that arch_branch_condition() passes to
 * arch_branch_is_taken():
 *
 *   | test (2) | bit number (6) | negated (1) | register, or pair of conditions (5) |
 */
#pragma once

#include "types.h"

enum branch_test {
	BRANCH_IF_FLAGS,     /* b.cond */
	BRANCH_IF_WORD_ZERO, /* cbz and cbnz with a w register */
	BRANCH_IF_ZERO,	     /* cbz and cbnz with an x register */
	BRANCH_IF_BIT_CLEAR, /* tbz and tbnz */
};

#define BRANCH_CONDITION(test, bit, negated, subject)                                              \
	((test) << 12 | (bit) << 6 | (negated) << 5 | (subject))
#define BRANCH_TEST(condition) ((condition) >> 12 & 3)
#define BRANCH_BIT(condition) ((condition) >> 6 & 63)
#define BRANCH_IS_NEGATED(condition) ((condition) >> 5 & 1)
#define BRANCH_SUBJECT(condition) (31 & (condition))
