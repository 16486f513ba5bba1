/* The inside of the engine, shared by engine.c, which sets it up, and drain.c, which runs it. */
#pragma once

#include "engine/collector.h"
#include "engine/hooking.h"
#include "engine/left_out.h"
#include "engine/memory_plan.h"
#include "engine/missed_ticks.h"
#include "engine/probe_cost.h"
#include "engine/selection.h"
#include "engine/tasks.h"
#include "engine/walk_choice.h"

_Static_assert(PROFILE_EVENT_LIMIT == RUN_EVENT_LIMIT, "a sample keeps its event's index");

struct engine {
	struct engine_options options;
	int epoll_fd;
	struct memory_plan plan;
	struct selection selection;
	struct sampler sampler;
	struct hooking *hooking; /* NULL unless an event has hooks */
	struct probe_cost probe_cost;
	struct walk_choice choice;
	struct store *store;
	struct services services;
	struct tracker *tracker;
	struct namer namer;
	struct delivery delivery;
	struct pending *pending;
	struct collector collector;
	struct tasks tasks;
	struct engine_stats stats; /* the host's part */
	struct missed_ticks missed_ticks;
	struct left_out *left_out; /* NULL unless running children are not sampled */

	u64 cpu_changes; /* the kernel's count, when the CPUs' events were last opened */
	u64 cpus_checked_at;
	u64 lost_at_search; /* the kernel's count of lost samples, at the last search for sleepers
			     */
	u64 searched_at;
	bool told_of_lost_waits, told_of_children;

	size_t user_bytes;    /* what engine_charge() was last told */
	size_t samples_bytes; /* the last charge for all that the drain holds */
	u64 forgot_at, flushed_at;
	int recheck_ms; /* how soon the loader wants to be dispatched again */
	/* The target seems to be native programs that run already. Their files are held open. */
	bool has_only_lasting_code;
	bool had_nothing_to_sample;
	bool behind, stopped;
};

/* If stacks are walked on the host, says so, with why and what it costs. */
void engine_tell_of_host_walk(const struct engine *engine);
