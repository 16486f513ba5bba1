/*
 * Finds stacks for the objects that bpf/hooks/hotspot_loop.c draws from a loop. Such a sample has
 * the stack of one object of the loop, and the class of another. It is given a stack at which the
 * same thread, in the same loop, was seen to allocate that other. Until there is one, it waits.
 */
#pragma once

#include "engine/off_cpu.h"
#include "events.h"

/* Set `sink` and `arg`, and leave the rest zero. */
struct loop_sites {
	struct hashmap loops; /* by thread and loop */
	struct hashmap runs;  /* by thread and the low bits of a run's number */
	bool was_renewed;
	/* It is given the samples that have waited. Those were left out when they came. */
	void (*sink)(void *arg, const struct named_sample *named);
	void *arg;
};

void loop_sites_deinit(struct loop_sites *sites);
/* Takes any sample of a hook, with its class on top. It may replace the stack, or leave it out. */
void loop_sites_place(struct loop_sites *sites, struct profile *profile,
		      const struct sample_event *event, struct named_sample *named);
/* Hands over the samples that still wait, each with a marker for its stack, and forgets all. */
void loop_sites_flush(struct loop_sites *sites, struct profile *profile);
void loop_sites_move_ids(struct loop_sites *sites, struct profile_copier *copier);
