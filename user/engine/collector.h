/* Joins the ring's records into samples, finishes deferred walks, and has the samples named. */
#pragma once

#include "engine/engine.h"
#include "engine/namer.h"

struct collector;

/* It calls the callbacks of `options`, and counts in `stats`. */
struct collector *collector_create(const struct engine_options *options, struct tracker *tracker,
				   struct namer *namer, struct engine_stats *stats,
				   const u64 *deadline);
void collector_destroy(struct collector *collector);

/* A visitor for kernel_consume(), with the collector as its argument. */
void collector_add_record(void *arg, const void *record, size_t size);
/* The time of the newest record so far. */
u64 collector_progress(const struct collector *collector);

/* The records up to `time` are in. Tries the samples that wait for names; `last` ends all waits. */
void collector_advance(struct collector *collector, u64 time, bool last);

/* Whether the stacks that it holds take too much memory. */
bool collector_is_full(const struct collector *collector);
/* The second drops those not sent again since the first. Between them, the kernel must forget. */
void collector_age_stacks(struct collector *collector);
void collector_forget_stacks(struct collector *collector);
/* Copies what it holds of `old`, for threads that are off their CPU, into the namer's profile. */
void collector_move_ids(struct collector *collector, const struct profile *old);
