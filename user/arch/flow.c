#include "arch/flow.h"

#define VISIT_LIMIT (1U << 17)
#define STATE_LIMIT (1U << 16)

_Static_assert(VISIT_LIMIT * sizeof(struct flow_visit) + STATE_LIMIT * sizeof(struct frame_state) <=
		       32U << 20,
	       "one run needs at most 32 MiB");

void flow_init(struct flow *flow, const struct flow_policy *policy, void *context, u32 place_count,
	       u64 step_limit)
{
	*flow = (struct flow){
		.policy = policy,
		.context = context,
		.place_count = place_count,
		.steps_left = step_limit,
		.visit_at = xcalloc(place_count + 1ULL, sizeof(*flow->visit_at)),
	};
	/* This is room for most runs, which then never move their visits. */
	flow->visits.capacity = MIN(place_count / 4 + 1, VISIT_LIMIT);
	flow->visits.items = xreallocarray(NULL, flow->visits.capacity, sizeof(struct flow_visit));
}

void flow_deinit(struct flow *flow)
{
	vec_free(&flow->visits);
	vec_free(&flow->states);
	vec_free(&flow->pending);
	vec_free(&flow->after_calls);
	free(flow->visit_at);
}

/*
 * The lowest place runs first. Both arms of a branch have then arrived where they meet before the
 * code after that runs, so most instructions run once, and with their final state.
 */
static void add_pending(struct flow *flow, struct flow_visit *visit)
{
	size_t at = flow->pending.count;
	u32 *heap;

	if (visit->is_pending)
		return;
	visit->is_pending = true;
	vec_extend(&flow->pending, 1);
	heap = flow->pending.items;
	for (; at && heap[(at - 1) / 2] > visit->place; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = visit->place;
}

static struct flow_visit *take_pending(struct flow *flow)
{
	size_t count = --flow->pending.count, at = 0;
	u32 *heap = flow->pending.items, last = heap[count];
	struct flow_visit *visit = flow_visit_at(flow, heap[0]);

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && heap[child + 1] < heap[child];
		if (last <= heap[child])
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	visit->is_pending = false;
	return visit;
}

/* The index of `state`: that of `like` if the two are the same, else a new one. */
static u32 add_state(struct flow *flow, const struct frame_state *state, u32 like)
{
	if (!memcmp(state, flow_state(flow, like), sizeof(*state)))
		return like;
	vec_push(&flow->states, *state);
	return flow->states.count - 1;
}

static void add_visit(struct flow *flow, u32 place, const struct flow_path *path)
{
	struct flow_visit *visit = vec_extend(&flow->visits, 1);

	if (!flow->policy->enter(flow->context, place, path, &visit->node) ||
	    place >= flow->place_count) {
		flow->visits.count--;
		return;
	}
	visit->place = place;
	visit->path = *path;
	visit->state_after = path->state;
	flow->visit_at[place] = flow->visits.count;
	add_pending(flow, visit);
}

static void arrive(struct flow *flow, u32 place, const struct flow_path *path)
{
	struct flow_visit *visit = flow_visit_at(flow, place);
	u32 state = path->state;

	if (!visit) {
		add_visit(flow, place, path);
		return;
	}
	/* Where only one instruction leads, its new state replaces the one that it brought before.
	 */
	if (visit->path.from != path->from) {
		struct frame_state merged;

		if (state != visit->path.state) {
			if (!flow->policy->join(flow->context, visit, path))
				return;
			merged = *flow_state(flow, visit->path.state);
			frame_state_merge(&merged, flow_state(flow, state));
			state = add_state(flow, &merged, visit->path.state);
		}
		visit->path.from = NO_PLACE;
	}
	if (state != visit->path.state &&
	    memcmp(flow_state(flow, state), flow_state(flow, visit->path.state),
		   sizeof(struct frame_state)) != 0) {
		visit->path.state = state;
		add_pending(flow, visit);
	}
}

static void run_instruction(struct flow *flow, struct flow_visit *visit)
{
	const struct instruction *in = &visit->node.instruction;
	struct flow_path path = visit->path;
	u32 next = instruction_falls_through(in) ? visit->node.next : NO_PLACE;
	enum flow_advice advice;

	if (frame_state_may_change(flow_state(flow, path.state), in)) {
		struct frame_state state = *flow_state(flow, path.state);

		frame_state_step(&state, in);
		path.state = add_state(flow, &state, path.state);
	}
	visit->state_after = path.state;
	path.from = visit->place;
	advice = flow->policy->leave(flow->context, visit, &path);
	if (advice == FLOW_GO_ON_LAST && next != NO_PLACE) {
		path.doubtful_call = visit->place;
		vec_push(&flow->after_calls, path);
	} else if (advice == FLOW_GO_ON) {
		/* An arrival may move the visits. */
		if (in->operation == OP_BRANCH || in->operation == OP_JUMP)
			arrive(flow, visit->node.target, &path);
		if (next != NO_PLACE)
			arrive(flow, next, &path);
	}
}

static void return_from_call(struct flow *flow)
{
	struct flow_path path = flow->after_calls.items[--flow->after_calls.count];
	const struct flow_visit *call = flow_visit_at(flow, path.from);

	/* The call may have run again since, in a state that knows less. */
	path.state = call->state_after;
	arrive(flow, call->node.next, &path);
}

bool flow_run(struct flow *flow, u32 place, const struct frame_state *state)
{
	const struct flow_path start = { .from = NO_PLACE, .doubtful_call = NO_PLACE };
	struct frame_state first = *state;

	vec_for_each(visit, &flow->visits)
		flow->visit_at[visit->place] = 0;
	flow->visits.count = flow->states.count = flow->pending.count = flow->after_calls.count = 0;
	flow->failed = false;
	vec_push(&flow->states, first);
	add_visit(flow, place, &start);
	while (!flow->failed && (flow->pending.count || flow->after_calls.count)) {
		if (!flow->steps_left || flow->visits.count >= VISIT_LIMIT - 2 ||
		    flow->states.count >= STATE_LIMIT - 3) {
			flow->failed = true;
		} else if (flow->pending.count) {
			flow->steps_left--;
			run_instruction(flow, take_pending(flow));
		} else {
			return_from_call(flow);
		}
	}
	return !flow->failed;
}
