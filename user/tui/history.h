/* The recent samples of a run that has no end, in bounded memory. */
#pragma once

#include "engine/engine.h"
#include "profile/bounded.h"

struct history {
	struct bounded_profile samples; /* it follows the engine's profile */
	size_t limit;			/* on their bytes */
	size_t held_memory;		/* what history_take_held() took besides */
	size_t compact_at; /* past this many bytes, frames and stacks that are out of use go */
};

/* Of CLOCK_MONOTONIC. */
struct span {
	u64 from, to;
};

void history_init(struct history *history, struct engine *engine);
void history_deinit(struct history *history);
void history_add(struct history *history, const struct profile_sample *sample);

/*
 * Charges the history to the engine's budget, and has the engine start a new profile if its own is
 * large. Not from inside engine_poll().
 */
void history_update_engine(struct history *history, struct engine *engine);
/* Keeps only the samples since `recent` and those within `shown`. Not from inside engine_poll(). */
void history_trim(struct history *history, struct engine *engine, u64 recent, struct span shown);

/*
 * Replaces `held`, which may be all zero, by the blocks of `-e leak` that are held now. They are
 * charged with `history`, and share its limit. Not from inside engine_poll().
 */
void history_take_held(struct history *held, struct history *history, struct engine *engine);

/* A profile of its own with the samples in `span`, and `run` for its info. `takes` may be NULL. */
struct profile *history_extract(const struct history *history, const struct profile_info *run,
				struct span span,
				bool (*takes)(void *arg, const struct profile_context *who),
				void *arg);
