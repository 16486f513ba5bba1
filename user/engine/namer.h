/*
 * Turns frames and threads into the ids of a profile, on the drain. It knows only what lookups have
 * answered, and remembers the answers that last.
 */
#pragma once

#include "engine/lookup.h"
#include "engine/sources.h"
#include "profile/profile.h"

struct namer {
	struct profile *profile;
	struct tracker *tracker;
	bool keep_code;

	struct hashmap code_hits; /* samples in each function, until its code is kept */
	_Atomic u32 code_lookups; /* that are under way */
	struct sources sources;	  /* only with `keep_code` */
};

/* A stack as it is built, from its root. */
struct named_stack {
	u32 id;
	u8 language;  /* of the innermost managed frame */
	bool lasting; /* it holds for every sample with these frames */
};

/* Where the names of one sample's frames come from. */
struct name_source {
	struct tracked *tracked;
	u64 time;
	struct hashmap answers; /* those of this sample alone, by their keys */
	bool give_up;		/* a frame that has no name is [stale] */
};

void namer_init(struct namer *namer, bool keep_code);
void namer_deinit(struct namer *namer);
/* Starts an empty profile and gives up the old one. Empty the processes' caches too. */
struct profile *namer_renew(struct namer *namer);

u64 namer_key(const struct frame *frame);
/* Whether the process's cache of names holds for this frame at this time. */
bool namer_may_recall(const struct tracked *tracked, u64 time, const struct frame *frame);
/* Whether namer_push() would find a name. */
bool namer_knows(const struct name_source *source, const struct frame *frame, u64 key);
/* Adds an answer to the process's cache. False if it does not hold for other samples. */
bool namer_learn(struct namer *namer, struct tracked *tracked, u64 time,
		 const struct answer *answer);

/* The empty stack, or for a walk that stopped early its marker. */
struct named_stack namer_root(struct namer *namer, enum stop_reason stop);
/* Makes namer_push() of these frames faster: the CPU then waits for all their names at once. */
void namer_prefetch(const struct name_source *source, const struct frame *frames, size_t count);
/* Puts a frame on top. False if it has to be looked up first. */
bool namer_push(struct namer *namer, const struct name_source *source, const struct frame *frame,
		struct named_stack *stack);

u64 namer_context_key(const struct sample_event *sample);
/* The context of a sample's thread, or 0 if that has to be looked up first. */
u32 namer_recall_context(struct tracked *tracked, const struct sample_event *sample);
/* The same from an answer. It is remembered if `era` is still the process's `context_era`. */
u32 namer_learn_context(struct namer *namer, struct tracked *tracked,
			const struct sample_event *sample, const struct thread_answer *answer,
			u32 era);
