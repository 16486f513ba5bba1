/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* env_loop() in the kernel, for each of the two builds; unwind/env.h describes it. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "walk.h"

#ifndef BASIC_BPF

#define BPF_LOOP_LIMIT (1 << 23) /* the kernel's BPF_MAX_LOOPS */

/* The context is never written: 6.12 would otherwise verify the body once a turn. */
struct env_loop_context {
	struct walk *walk;
};

#define HOT_LOOP_TURNS 8 /* in one call, each of which the verifier follows */

#define LOOP_BODY(name, w, index, turns)                                                           \
	enum {                                                                                     \
		name##_turns_per_call = (turns)                                                    \
	};                                                                                         \
	INLINE long name##_turn(struct walk *w, u32 index);                                        \
	static long name(u32 call, const struct env_loop_context *context)                         \
	{                                                                                          \
		struct walk *w = context->walk;                                                    \
                                                                                                   \
		_Pragma("nounroll") for (u64 turn = 0; turn < (turns); turn++)                     \
		{                                                                                  \
			if (name##_turn(w, call * (turns) + turn))                                 \
				return 1;                                                          \
		}                                                                                  \
		return 0;                                                                          \
	}                                                                                          \
	INLINE long name##_turn(struct walk *w, u32 index UNUSED)

#define ENV_LOOP_BODY(name, w, index) LOOP_BODY(name, w, index, 1)
#define ENV_LONG_LOOP_BODY ENV_LOOP_BODY
#define ENV_HOT_LOOP_BODY(name, w, index) LOOP_BODY(name, w, index, HOT_LOOP_TURNS)

#define env_loop(w, count, body)                                                                   \
	do {                                                                                       \
		_Static_assert(__builtin_choose_expr(__builtin_constant_p(count), count, 0) <=     \
				       BPF_LOOP_LIMIT,                                             \
			       "bpf_loop() would refuse so many turns, and take none");            \
		struct env_loop_context context_ = { w };                                          \
		bpf_loop(((count) + body##_turns_per_call - 1) / body##_turns_per_call, body,      \
			 &context_, 0);                                                            \
	} while (0)

#else

#include "slot.h"

/*
 * Before 5.17 there is no bpf_loop(), and the verifier follows every turn of a loop. So the body is
 * a global function, which it checks once, and a turn is no more than a call. Each call takes the
 * loop's position and returns the next one, or 0 at the end:
 *
 *   63         48 47          24 23           0
 *   | slot       | count        | index        |
 */
#define LOOP_FIELD_BITS 24
#define LOOP_FIELD_MASK ((1U << LOOP_FIELD_BITS) - 1)
#define LOOP_INDEX(position) ((position)&LOOP_FIELD_MASK)
#define LOOP_COUNT(position) ((position) >> LOOP_FIELD_BITS & LOOP_FIELD_MASK)
#define LOOP_SLOT(position) ((position) >> 2 * LOOP_FIELD_BITS)

#define LOOP_CALL_LIMIT 8192
#define LONG_LOOP_TURNS 16 /* in one call, each of which the verifier follows */
/* A test for the end costs the verifier more than a call, so large loops make fewer of them. */
#define LOOP_CALLS_PER_TEST 8
#define SMALL_LOOP_CALLS 256

INLINE void call_loop_body(u64 (*body)(u64 position), u64 position, u64 calls)
{
	u64 per_test = calls > SMALL_LOOP_CALLS ? LOOP_CALLS_PER_TEST : 1;

#pragma nounroll
	for (u64 done = 0; done < calls && position; done += per_test) {
#pragma unroll
		for (u64 i = 0; i < LOOP_CALLS_PER_TEST; i++)
			position = i < per_test ? body(position) : position;
	}
}

#define LOOP_BODY(name, w, index, turns)                                                           \
	enum {                                                                                     \
		name##_turns_per_call = (turns)                                                    \
	};                                                                                         \
	INLINE long name##_turn(struct walk *w, u32 index);                                        \
	STEP u64 name(u64 position)                                                                \
	{                                                                                          \
		struct walk *w = position ? walk_at_index(LOOP_SLOT(position)) : NULL;             \
                                                                                                   \
		_Pragma("nounroll") for (u64 turn = 0; turn < (turns); turn++)                     \
		{                                                                                  \
			if (!w || LOOP_INDEX(position) >= LOOP_COUNT(position) ||                  \
			    name##_turn(w, LOOP_INDEX(position)))                                  \
				return 0;                                                          \
			position++;                                                                \
			OPAQUE(position);                                                          \
		}                                                                                  \
		return position;                                                                   \
	}                                                                                          \
	INLINE long name##_turn(struct walk *w, u32 index UNUSED)

#define ENV_LOOP_BODY(name, w, index) LOOP_BODY(name, w, index, 1)
#define ENV_LONG_LOOP_BODY(name, w, index) LOOP_BODY(name, w, index, LONG_LOOP_TURNS)
#define ENV_HOT_LOOP_BODY ENV_LOOP_BODY

#define env_loop(w, count, body)                                                                   \
	do {                                                                                       \
		enum {                                                                             \
			most_ = __builtin_choose_expr(__builtin_constant_p(count), count,          \
						      WALK_MAX_FRAMES),                            \
			calls_ = (most_ + body##_turns_per_call - 1) / body##_turns_per_call,      \
		};                                                                                 \
		_Static_assert(calls_ <= LOOP_CALL_LIMIT, #body " needs ENV_LONG_LOOP_BODY");      \
		call_loop_body(body,                                                               \
			       ((u64)(w)->slot << LOOP_FIELD_BITS | (count)) << LOOP_FIELD_BITS,   \
			       calls_);                                                            \
	} while (0)

#endif
