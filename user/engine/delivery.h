/* Builds a sample's stack from the names that are known, and hands the sample to the engine's user.
 */
#pragma once

#include "engine/engine.h"
#include "engine/held.h"
#include "engine/hook_stacks.h"
#include "engine/lock_filter.h"
#include "engine/loop_sites.h"
#include "engine/off_cpu.h"
#include "engine/prefixes.h"
#include "engine/stack_cache.h"

/* A sample on its way to a name. */
struct sample {
	struct name_source source;
	struct sleeper *sleeper; /* for the beginning of a wait */
	u32 context;		 /* 0 until it is known */
	bool is_cached;		 /* its callers are the stack cache's for its hash */
	struct walked walked;
	struct sample_labels labels; /* `virtual_thread` and `gil` are added from its event */
};

struct delivery {
	const struct engine_options *options;
	struct namer *namer;
	struct engine_stats *stats;
	struct stack_cache stacks;
	struct prefixes prefixes;
	struct off_cpu off_cpu;
	struct lock_filter lock_filter;
	struct hook_stacks hook_stacks;
	struct loop_sites loop_sites;
	struct held *held; /* NULL without `-e leak`; delivery_deinit() destroys it */
};

/* `delivery` must be all zeros. It calls the callbacks of `options`, and counts in `stats`. */
void delivery_init(struct delivery *delivery, const struct engine_options *options,
		   struct namer *namer, struct engine_stats *stats, const struct control *control);
void delivery_deinit(struct delivery *delivery);

/*
 * Delivers a sample that has its context, and returns 0. If a frame has to be looked up first, it
 * returns the number of frames, from the innermost, that may lack a name.
 */
u32 delivery_try(struct delivery *delivery, const struct sample *sample);

/* As engine_each_held(). */
void delivery_each_held(struct delivery *delivery,
			void (*visit)(void *arg, const struct profile_sample *sample), void *arg);
/* Delivers a sample for each block that is held at the run's end. */
void delivery_finish_held(struct delivery *delivery, enum run_end end);
