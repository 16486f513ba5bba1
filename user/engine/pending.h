/*
 * The samples that wait for the loader: for their walk to be finished, or for names. Each waits for
 * its own only, so they are delivered out of order. A sample whose names are known does not wait.
 */
#pragma once

#include "engine/delivery.h"
#include "engine/late_walk.h"

struct pending;

/* Samples may wait in `limit` bytes, of which one process never takes more than it leaves free. */
struct pending *pending_create(struct delivery *delivery, struct tracker *tracker, size_t limit);
/* No sample may be waiting for a job. */
void pending_destroy(struct pending *pending);

/* Delivers a sample now or later. One that waits takes its heap over, and copies its callers. */
void pending_add(struct pending *pending, struct sample *sample);
/*
 * The same for a deferred walk, whose callers so far are the sample's. It may take over the content
 * of `walk`. False if there was no room to finish it, and the sample is marked with what it lacked.
 */
bool pending_add_unfinished(struct pending *pending, struct sample *sample,
			    struct unfinished_walk *walk);

/* Asks again for the names that were still on their way. */
void pending_retry(struct pending *pending, u64 now);
/* From now on, a name is waited for only while its source is being read. */
void pending_hurry(struct pending *pending);
/* Delivers all samples now, with [stale] for the names that they lack. Returns their number. */
u64 pending_give_up(struct pending *pending);

bool pending_is_empty(const struct pending *pending);
/* The time of the sample that has waited longest, or 0. */
u64 pending_oldest(const struct pending *pending);
size_t pending_memory(const struct pending *pending);
/* Makes the samples refer to another profile. */
void pending_move_ids(struct pending *pending, struct profile_copier *copier);
