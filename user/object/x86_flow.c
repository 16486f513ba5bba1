/*
 * A trial assumes a state at one instruction and follows every path from there. It fails when two
 * paths disagree, or when a return or tail call finds the stack at another height than a function's
 * entry does. Only a trial that holds leaves rules behind.
 *
 * Known entries come first. What they do not reach is a case of a jump table or a function that is
 * called through a pointer, and is tried as both. That needs proof: a return, or a jump into code
 * that is already settled.
 */
#include "object/x86_flow.h"

#include "base/cleanup.h"
#include "object/machine.h"
#include "object/x86_state.h"

#define STEPS_PER_NODE 24
#define VISIT_LIMIT 65536
#define RETRY_LIMIT 8
#define DISPATCH_TRIES 4

struct visit {
	u32 node;
	u32 suspect; /* the last call on the way here that may not return, or NO_NODE */
	struct frame_state state;
	/* That call was misaligned, so the next function could pass for what follows it. */
	bool after_misaligned;
};

/* An indirect jump, whose cases start in its state. */
struct dispatch {
	u64 node;
	struct frame_state state;
};

/* One pass over the nodes that known entries do not reach. */
struct round {
	u8 skipped; /* nodes with any of these flags wait */
	bool needs_return, tries_cases;
	int retries;
};

/* Functions come before their cases. What is jumped to is better reached by that jump. */
static const struct round rounds[] = {
	{ NODE_ENTRY | NODE_JUMPED_TO, false, false, 0 },
	{ NODE_ENTRY, true, false, 0 },
	{ NODE_ENTRY | NODE_JUMPED_TO, false, true, RETRY_LIMIT },
	{ NODE_ENTRY, false, true, RETRY_LIMIT },
};

struct flow {
	struct node *nodes;
	u32 count;
	u64 steps_left;
	VEC(struct dispatch) dispatches; /* sorted */

	/* Where a round is: the function that it last passed, and whether that has rules. */
	u32 last_function;
	bool after_settled;

	/* The running trial. */
	VEC(struct visit) visits;
	VEC(u32) pending;
	VEC(struct visit) after_suspects; /* followed last, so that surer paths come first */
	u32 culprit;
	bool failed, proven, returned;
	bool lost_register; /* it leaves without a register of its caller's */
	bool has_prologue, called_misaligned;
};

static enum operation operation_at(const struct flow *flow, u32 index)
{
	return flow->nodes[index].instruction.operation;
}

static void fail(struct flow *flow, u32 suspect)
{
	if (!flow->failed)
		flow->culprit = suspect;
	flow->failed = true;
}

/* A return or a tail call. */
static void leave(struct flow *flow, const struct visit *from)
{
	flow->lost_register |= !frame_state_is_restored(&from->state);
	if (frame_state_height(&from->state) == 8 && !from->state.is_root)
		flow->proven |= !from->after_misaligned;
	else
		fail(flow, from->suspect);
}

static void join_settled(struct flow *flow, const struct cfi_rule *settled,
			 const struct visit *from)
{
	struct cfi_rule own = frame_state_rule(&from->state);

	if (frame_state_fits(&from->state, settled))
		flow->proven |= !from->after_misaligned;
	else if (settled->kind != CFI_UNSUPPORTED)
		fail(flow, from->suspect);
	for (int i = 0; i < SAVED_COUNT; i++)
		flow->lost_register |=
			settled->saved[i] > CFI_SAME && own.saved[i] != settled->saved[i];
}

static void add_visit(struct flow *flow, const struct visit *visit)
{
	vec_push(&flow->pending, flow->visits.count);
	vec_push(&flow->visits, *visit);
	flow->nodes[visit->node].visit = flow->visits.count;
}

static void arrive(struct flow *flow, u32 index, struct visit from)
{
	const struct node *node = index == NO_NODE ? NULL : &flow->nodes[index];
	struct visit *earlier;

	if (!node || (node->flags & NODE_ENTRY && !node->visit)) {
		if (!from.state.is_root)
			leave(flow, &from);
	} else if (node->rule.kind != CFI_NONE) {
		join_settled(flow, &node->rule, &from);
	} else if (!node->visit) {
		from.node = index;
		add_visit(flow, &from);
	} else {
		earlier = &flow->visits.items[node->visit - 1];
		if (!frame_state_agrees(&earlier->state, &from.state))
			fail(flow, from.suspect != NO_NODE ? from.suspect : earlier->suspect);
		else if (frame_state_merge(&earlier->state, &from.state))
			vec_push(&flow->pending, node->visit - 1);
	}
}

static void pass_call(struct flow *flow, struct visit visit)
{
	const struct node *node = &flow->nodes[visit.node];
	s32 height = frame_state_height(&visit.state);
	bool is_known = node->instruction.operation == OP_CALL && height != HEIGHT_UNKNOWN;
	bool is_misaligned = is_known && height % 16;

	flow->has_prologue |= is_known && !is_misaligned;
	flow->called_misaligned |= is_misaligned;
	/* A function makes all its calls alike, so this path has run into the next one. */
	if (is_known && visit.suspect != NO_NODE && is_misaligned != visit.after_misaligned)
		fail(flow, visit.suspect);
	if (node->flags & NODE_NO_RETURN)
		return;
	if (node_may_not_return(node)) {
		visit.suspect = visit.node;
		visit.after_misaligned = is_known ? is_misaligned : visit.after_misaligned;
		vec_push(&flow->after_suspects, visit);
	} else {
		arrive(flow, visit.node + 1, visit);
	}
}

static void follow(struct flow *flow, struct visit visit)
{
	const struct node *node = &flow->nodes[visit.node];
	u32 next = node_next(flow->nodes, flow->count, visit.node);

	frame_state_step(&visit.state, &node->instruction);
	if (frame_state_height(&visit.state) < 0 && !visit.state.is_root)
		fail(flow, visit.suspect);
	switch (node->instruction.operation) {
	case OP_CALL:
	case OP_SYSCALL:
		pass_call(flow, visit);
		return;
	case OP_PUSH:
		flow->has_prologue |= node->instruction.from < REG_COUNT &&
				      SAVED_MASK >> node->instruction.from & 1;
		break;
	case OP_RETURN:
		flow->returned = true;
		leave(flow, &visit);
		return;
	case OP_JUMP_IMPORT:
		flow->proven |= frame_state_height(&visit.state) == 8;
		return;
	case OP_BRANCH:
	case OP_JUMP:
		arrive(flow, node->target, visit);
		break;
	default:
		break;
	}
	if (instruction_falls_through(&node->instruction) && next != NO_NODE)
		arrive(flow, next, visit);
}

static void clear_trial(struct flow *flow)
{
	vec_for_each(visit, &flow->visits)
		flow->nodes[visit->node].visit = 0;
	flow->visits.count = flow->pending.count = flow->after_suspects.count = 0;
	flow->failed = flow->proven = flow->returned = flow->lost_register = false;
	flow->has_prologue = flow->called_misaligned = false;
}

static void run_trial(struct flow *flow, u32 start, const struct frame_state *state)
{
	clear_trial(flow);
	add_visit(flow, &(struct visit){ .node = start, .suspect = NO_NODE, .state = *state });
	while (!flow->failed && (flow->pending.count || flow->after_suspects.count)) {
		if (!flow->steps_left || flow->visits.count > VISIT_LIMIT) {
			fail(flow, NO_NODE);
		} else if (flow->pending.count) {
			flow->steps_left--;
			follow(flow,
			       flow->visits.items[flow->pending.items[--flow->pending.count]]);
		} else {
			struct visit call =
				flow->after_suspects.items[--flow->after_suspects.count];

			if (!(flow->nodes[call.node].flags & NODE_DOUBTED) ||
			    flow->nodes[call.node + 1].visit)
				arrive(flow, call.node + 1, call);
		}
	}
}

/* Runs a trial. When it fails after a call that may not return, tries again without that path. */
static bool holds(struct flow *flow, u32 start, const struct frame_state *state, int retries)
{
	u32 cut[RETRY_LIMIT];
	int count = 0;

	run_trial(flow, start, state);
	while (flow->failed && flow->culprit != NO_NODE && count < retries) {
		cut[count++] = flow->culprit;
		flow->nodes[flow->culprit].flags |= NODE_NO_RETURN;
		run_trial(flow, start, state);
	}
	while (count)
		flow->nodes[cut[--count]].flags &= ~NODE_NO_RETURN;
	return !flow->failed;
}

static void add_dispatch(struct flow *flow, const struct visit *visit)
{
	size_t at = count_up_to(flow->dispatches.items, flow->dispatches.count,
				sizeof(struct dispatch), visit->node);
	size_t later = flow->dispatches.count - at;

	if (later > flow->steps_left * 16)
		return;
	flow->steps_left -= later / 16;
	vec_extend(&flow->dispatches, 1);
	memmove(&flow->dispatches.items[at + 1], &flow->dispatches.items[at],
		later * sizeof(struct dispatch));
	flow->dispatches.items[at] = (struct dispatch){ visit->node, visit->state };
}

static void settle(struct flow *flow)
{
	vec_for_each(visit, &flow->visits) {
		flow->nodes[visit->node].rule = frame_state_rule(&visit->state);
		/* One with nothing on the stack may be a tail call; its cases look like entries. */
		if (operation_at(flow, visit->node) == OP_JUMP_INDIRECT &&
		    frame_state_height(&visit->state) != 8 && !visit->state.is_root)
			add_dispatch(flow, visit);
	}
	clear_trial(flow);
}

static void settle_function(struct flow *flow, u32 start)
{
	flow->nodes[start].flags |= NODE_FUNCTION;
	settle(flow);
}

static bool is_open(const struct flow *flow, u32 index)
{
	return flow->nodes[index].rule.kind == CFI_NONE;
}

/* The kernel returns to a signal trampoline's first byte, so the walk looks at the one before. */
static void settle_trampolines(struct flow *flow)
{
	for (u32 i = 0; i + 1 < flow->count; i++) {
		struct node *node = &flow->nodes[i];

		if (operation_at(flow, i) != OP_SIGRETURN ||
		    operation_at(flow, i + 1) != OP_SYSCALL)
			continue;
		node[0].rule = node[1].rule = cfi_rule_of_kind(CFI_SIGNAL);
		node->flags |= NODE_FUNCTION;
		if (!(node->flags & NODE_FIRST) && operation_at(flow, i - 1) == OP_PADDING)
			node[-1].rule = node->rule;
	}
}

static void settle_entries(struct flow *flow)
{
	const struct frame_state entry = frame_state_at_entry(), root = { .is_root = true };

	for (u32 i = 0; i < flow->count; i++) {
		u16 flags = flow->nodes[i].flags;

		/* Old linkers give a library an entry too: its first function, which returns. */
		if (flags & NODE_PROGRAM_ENTRY && is_open(flow, i) && holds(flow, i, &root, 1))
			settle_function(flow, i);
		if (flags & NODE_ENTRY && is_open(flow, i) && holds(flow, i, &entry, RETRY_LIMIT))
			settle_function(flow, i);
	}
}

/* Tries the indirect jumps before a node, nearest first, and the one after it. */
static void settle_case(struct flow *flow, u32 index, int retries)
{
	const struct dispatch *dispatches = flow->dispatches.items;
	size_t at = count_up_to(dispatches, flow->dispatches.count, sizeof(*dispatches), index);

	for (size_t i = 1; i <= DISPATCH_TRIES + 1; i++) {
		size_t choice = i <= DISPATCH_TRIES ? at - i : at;

		if (choice < flow->dispatches.count &&
		    holds(flow, index, &dispatches[choice].state, retries) && flow->proven &&
		    !flow->lost_register) {
			settle(flow);
			return;
		}
	}
}

/* Whether a node's address is taken, and the function before it has no jump that could use that. */
static bool is_callback(const struct flow *flow, u32 index)
{
	const struct dispatch *dispatches = flow->dispatches.items;
	size_t at = count_up_to(dispatches, flow->dispatches.count, sizeof(*dispatches), index);

	return flow->nodes[index].flags & NODE_POINTED_TO && flow->after_settled &&
	       (!at || dispatches[at - 1].node < flow->last_function);
}

static void settle_orphan(struct flow *flow, u32 index, const struct round *round)
{
	const struct frame_state entry = frame_state_at_entry();
	bool has_label = flow->nodes[index].flags & NODE_LABEL || is_callback(flow, index);

	/*
	 * A function that never returns has other proof: a symbol, or a prologue that saves
	 * registers or aligns the stack for its calls. A case that is taken for an entry calls
	 * misaligned.
	 */
	if (holds(flow, index, &entry, round->retries) &&
	    (flow->proven || (!round->needs_return && !flow->called_misaligned &&
			      (flow->has_prologue || has_label))))
		settle_function(flow, index);
	else if (round->tries_cases)
		settle_case(flow, index, round->retries);
}

static bool is_filler(const struct flow *flow, u32 index)
{
	enum operation operation = operation_at(flow, index);

	return operation == OP_PADDING || operation == OP_TRAP || operation == OP_INVALID;
}

/* Tries each open node that the one before does not lead to. */
static void settle_orphans(struct flow *flow, const struct round *round)
{
	bool is_led_to = false;

	flow->last_function = 0;
	for (u32 i = 0; i < flow->count; i++) {
		const struct node *node = &flow->nodes[i];

		if (node->flags & (NODE_FIRST | NODE_LABEL))
			is_led_to = false;
		if (is_open(flow, i) && !is_led_to && !is_filler(flow, i) &&
		    !(node->flags & round->skipped))
			settle_orphan(flow, i, round);
		if (node->flags & NODE_FUNCTION)
			flow->last_function = i;
		if (!is_filler(flow, i))
			flow->after_settled = !is_open(flow, i);
		if (operation_at(flow, i) != OP_PADDING)
			is_led_to = is_open(flow, i) && !(node->flags & NODE_NO_RETURN) &&
				    instruction_falls_through(&node->instruction);
	}
}

static struct flow flow_over(struct node *nodes, u32 count)
{
	nodes_link(nodes, count);
	return (struct flow){
		.nodes = nodes,
		.count = count,
		.steps_left = (u64)count * STEPS_PER_NODE,
	};
}

static void flow_deinit(struct flow *flow)
{
	vec_free(&flow->dispatches);
	vec_free(&flow->visits);
	vec_free(&flow->pending);
	vec_free(&flow->after_suspects);
}

void nodes_settle(struct node *nodes, u32 count)
{
	CLEANUP(flow_deinit) struct flow flow = flow_over(nodes, count);

	settle_trampolines(&flow);
	settle_entries(&flow);
	for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
		settle_orphans(&flow, &rounds[i]);
}

bool nodes_settle_function(struct node *nodes, u32 count)
{
	CLEANUP(flow_deinit) struct flow flow = flow_over(nodes, count);
	const struct frame_state entry = frame_state_at_entry();

	if (!holds(&flow, 0, &entry, RETRY_LIMIT) || !flow.returned || flow.lost_register)
		return false;
	settle_function(&flow, 0);
	return true;
}
