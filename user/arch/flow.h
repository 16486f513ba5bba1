/*
 * The flow analysis. It assumes a state at one instruction, follows every path from there, and
 * finds the state that holds before each instruction on all the paths to it.
 *
 * A policy supplies what depends on the kind of code: where the instructions are, which calls may
 * not return, and which disagreements refute the assumed state. It numbers the places at which an
 * instruction can begin from 0, in the order of their addresses.
 */
#pragma once

#include "arch/frame_state.h"
#include "base/vec.h"

#define NO_PLACE UINT32_MAX

/* An instruction, and the places that it leads to. */
struct flow_node {
	struct instruction instruction;
	u32 next;   /* NO_PLACE where the code ends */
	u32 target; /* of a branch or jump; NO_PLACE if that is outside the code */
};

/* What a path brings to an instruction. */
struct flow_path {
	u32 state;	   /* for flow_state(); instructions that change nothing share theirs */
	u32 from;	   /* the place before; NO_PLACE at the start, and where paths have met */
	u32 doubtful_call; /* the last call on the way that may not return, or NO_PLACE */
	bool is_marked;	   /* for the policy's own use */
};

struct flow_visit {
	struct flow_node node;
	struct flow_path path;
	u32 place;
	u32 state_after;
	bool is_pending;
};

enum flow_advice {
	FLOW_GO_ON,
	FLOW_GO_ON_LAST, /* a call that may not return: all the surer paths come first */
	FLOW_STOP,
};

/* Each function gets the flow's `context`, and may set the flow's `failed`. */
struct flow_policy {
	/*
	 * A path comes to a place that this run has not visited, or to NO_PLACE by a jump. Fills
	 * `node` and returns true if the path is to go there.
	 */
	bool (*enter)(void *context, u32 place, const struct flow_path *path,
		      struct flow_node *node);
	/* A further path comes to a visit. True merges their states, and false ends the path. */
	bool (*join)(void *context, const struct flow_visit *visit, const struct flow_path *path);
	/* The visit's instruction has run, and `path` is about to leave it. */
	enum flow_advice (*leave)(void *context, const struct flow_visit *visit,
				  struct flow_path *path);
};

struct flow {
	const struct flow_policy *policy;
	void *context;
	u32 place_count;
	u64 steps_left; /* for all runs together */

	/* These describe the last run. */
	bool failed;		       /* it was refuted or passed a limit, and so ended early */
	VEC(struct flow_visit) visits; /* in the order in which they were first reached */
	VEC(struct frame_state) states;

	u32 *visit_at;	  /* for each place: 1 + the index of its visit, or 0 */
	VEC(u32) pending; /* a heap of the places to run, with the lowest on top */
	VEC(struct flow_path) after_calls;
};

void flow_init(struct flow *flow, const struct flow_policy *policy, void *context, u32 place_count,
	       u64 step_limit);
void flow_deinit(struct flow *flow);

/* Forgets the last run, and follows the code from `place` in `state`. False if that fails. */
bool flow_run(struct flow *flow, u32 place, const struct frame_state *state);

/* The pointer lasts until the flow takes its next step. */
static inline const struct frame_state *flow_state(const struct flow *flow, u32 index)
{
	return &flow->states.items[index];
}

/* The visit of the last run to a place, or NULL. */
static inline struct flow_visit *flow_visit_at(const struct flow *flow, u32 place)
{
	u32 number = place < flow->place_count ? flow->visit_at[place] : 0;

	return number ? &flow->visits.items[number - 1] : NULL;
}

/* Whether the path comes straight from a call that may not return. */
static inline bool flow_path_follows_doubtful_call(const struct flow_path *path)
{
	return path->from != NO_PLACE && path->from == path->doubtful_call;
}
