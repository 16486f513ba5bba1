/* The frames of one suspended asyncio task: its coroutine, what that awaits, and so on. */
#pragma once

#include "runtime/cpython/asyncio.h"

typedef VEC(struct frame) frame_list;

struct await_chain {
	bool is_running; /* or it has just ended; then there are no frames */
	enum stop_reason outcome;
	/* Of the innermost frame: what its code does, and the address of its first variable. */
	enum code_role role;
	u64 locals;
};

/* Appends the task's frames, innermost first. It watches what it reads. */
struct await_chain await_chain_read(struct asyncio *asyncio, u64 task, frame_list *frames);
