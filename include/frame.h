/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a walk yields: frames without names, and the reason why it ended. */
#pragma once

#include "runtimes.h"
#include "types.h"

/* The unwinder that owns a code range or a frame. */
enum owner {
	OWNER_NATIVE = 0,
#define X(number, owner, ...) OWNER_##owner = (number),
	RUNTIMES(X)
#undef X
#define X(number, ...) (number),
	OWNER_COUNT = sizeof((u8[]){ OWNER_NATIVE, RUNTIMES(X) })
#undef X
};

/* A bit for each owner. */
typedef u32 owner_set;

_Static_assert(OWNER_COUNT <= 8 * sizeof(owner_set), "an owner_set has no bit for every runtime");
#define X(number, owner, ...)                                                                      \
	_Static_assert((number) > 0 && (number) < OWNER_COUNT,                                     \
		       "runtimes are numbered without gaps");
RUNTIMES(X)
#undef X

/* `address` is the instruction that was running. Without this it is a return address. */
#define FRAME_EXACT 1
/* Only in the innermost frame of a sample for `-e lock`: the thread is known to wait for one. */
#define FRAME_AWAITS_LOCK 2
/*
 * Only in the innermost frame of a hook's sample: it is no call, but says where a file has the
 * sample's class. `identity` is the hook's source, which gives `address` and `data` their meaning.
 */
#define FRAME_CLASS 4

/*
 * The `kind` of a native frame. In JIT code that came with no layout, `data` is the frame_base() by
 * which the walk left it, so that the host can check that against the code.
 */
enum native_kind {
	NATIVE_DESCRIBED = 0, /* by a rule */
	NATIVE_GUESSED,	      /* to keep a frame pointer */
	NATIVE_DERIVED,	      /* from the instructions that were at this address */
};

/* The caller's stack pointer is this register plus this offset. */
INLINE u64 frame_base(u8 reg, s32 offset)
{
	return (u64)reg << 32 | (u32)offset;
}

/*
 * A native frame is named by its pc. A runtime gives its frames' fields any meaning that it likes,
 * but they must name one thing for ever: all 24 bytes are hashed, and names are cached by them.
 * So a managed frame carries an identity (a compile id or fingerprint) and no stack address.
 */
struct frame {
	u64 address;
	u64 data;
	u32 identity;
	u8 owner;
	u8 flags;
	u16 kind;
};

_Static_assert(offsetof(struct frame, identity) == 16 && offsetof(struct frame, owner) == 20 &&
		       offsetof(struct frame, flags) == 21 && offsetof(struct frame, kind) == 22 &&
		       sizeof(struct frame) == 24,
	       "walk_push() writes a frame as three words");

/* An address within the instruction that was running, or that called. */
INLINE u64 frame_instruction(const struct frame *frame)
{
	return frame->address - !(frame->flags & FRAME_EXACT);
}

/* X(name, the REASON in `[truncated: REASON]`) */
#define STOP_REASONS(X)                                                                            \
	X(NONE, "")                                                                                \
	X(ROOT, "")                                                                                \
	X(DEPTH, "depth limit")                                                                    \
	X(UNKNOWN_PROCESS, "unknown process")                                                      \
	X(UNKNOWN_CODE, "unknown code")                                                            \
	X(NO_TABLE, "table not loaded")                                                            \
	X(NO_RULE, "no unwind info")                                                               \
	X(UNSUPPORTED_RULE, "unsupported unwind rule")                                             \
	X(LOST_REGISTER, "lost register")                                                          \
	X(STACK_READ, "unreadable stack")                                                          \
	X(STACK_COPY, "end of stack copy")                                                         \
	X(NO_PROGRESS, "bad frame")                                                                \
	X(REMAPPED, "code remapped")                                                               \
	X(URETPROBE, "uretprobe")                                                                  \
	X(NOT_64_BIT, "32-bit process")                                                            \
	X(VM_NOT_READY, "runtime not ready")                                                       \
	X(VM_READ, "unreadable runtime data")                                                      \
	X(VM_FRAME, "bad runtime frame")                                                           \
	X(VM_STUB, "unknown runtime stub")                                                         \
	X(VM_TRANSITION, "runtime transition")                                                     \
	X(VM_THREAD, "unknown runtime thread")                                                     \
	X(VM_GAP, "missing runtime frames")                                                        \
	X(LATE_READ, "late read")                                                                  \
	X(TASK_CHANGED, "task changed")                                                            \
	X(NOT_PORTED, "unsupported runtime")

enum stop_reason {
#define X(name, text) STOP_##name,
	STOP_REASONS(X)
#undef X
};

_Static_assert(STOP_NONE == 0, "a walk that has not stopped has a false `stop`");
#define X(name, text) _Static_assert(STOP_##name <= 0xff, "a reason is kept in a u8");
STOP_REASONS(X)
#undef X
