#include "object/code_switches.h"

#include "arch/context_rule.h"
#include "arch/rule.h"
#include "base/cleanup.h"

#define PATH_LIMIT 64	 /* instructions from a switch to the jump that completes it */
#define SWITCH_LIMIT 8	 /* in one function */
#define ARRIVAL_LIMIT 24 /* instructions with which an inlined switch ends */
#define START_LIMIT 24	 /* instructions of the code that starts a fiber */

bool instruction_switches_stack(const struct instruction *in, const struct frame_state *before)
{
	switch (in->operation) {
	case OP_SUM:
		return in->to == REG_SP && !before->registers[in->from].symbol;
	case OP_SUM_SCALED: /* as libgcc moves to a handler's frame */
		return in->to == REG_SP && in->offset > 0 && !before->registers[in->second].symbol;
	case OP_LOAD:
		return in->to == REG_SP && !value_is_on_stack(before->registers[in->from]);
	case OP_EXCHANGE:
		return (in->to == REG_SP && !before->registers[in->from].symbol) ||
		       (in->from == REG_SP && !before->registers[in->to].symbol);
	default:
		return false;
	}
}

bool instruction_uses_context(const struct instruction *in, const struct frame_state *before)
{
	if (in->operation == OP_LOAD && in->is_pair && (in->to == REG_FP || in->second == REG_FP))
		return !value_is_on_stack(before->registers[in->from]);
	if (in->operation == OP_LOAD)
		return in->from != REG_FP && instruction_switches_stack(in, before);
	return in->operation == OP_STORE && in->to != REG_FP && in->from != NO_REGISTER &&
	       before->registers[in->from].symbol == VALUE_CALLER_SP &&
	       !value_is_on_stack(before->registers[in->to]);
}

/* Whether it copies the stack pointer elsewhere, as code that wants to come back must. */
static bool instruction_keeps_stack(const struct instruction *in, const struct frame_state *before)
{
	if (before->registers[REG_SP].symbol != VALUE_CALLER_SP)
		return false;
	if (in->operation == OP_EXCHANGE)
		return in->from == REG_SP || in->to == REG_SP;
	return in->from == REG_SP &&
	       (in->operation == OP_STORE || (in->operation == OP_SUM && in->to != REG_SP &&
					      in->to != REG_FP && in->offset >= 0));
}

static const struct frame_state *state_of(const struct flow *flow, const struct flow_visit *visit)
{
	return flow_state(flow, visit->path.state);
}

/* The branches in a switch skip optional work, such as that for shadow stacks. */
static u32 next_on_path(const struct flow_visit *visit)
{
	const struct flow_node *node = &visit->node;
	bool skips = node->instruction.operation == OP_BRANCH && node->target != NO_PLACE &&
		     node->target > visit->place;

	return skips || node->instruction.operation == OP_JUMP ? node->target : node->next;
}

static bool has_lost_callers(const struct node *node)
{
	return node->rule.saved[0] == CFI_LOST ||
	       (HAS_LINK_REGISTER && node->rule.kind == CFI_UNSUPPORTED);
}

/*
 * Code may load the new frame pointer or link register before the new stack pointer, and so lose
 * its old callers.
 */
static u32 find_point_of_no_return(const struct node *nodes, const struct flow *flow, u32 place)
{
	for (int i = 0; i < PATH_LIMIT / 2 && has_lost_callers(&nodes[place]); i++) {
		const struct flow_visit *before = flow_visit_at(flow, place - 1);

		if (!before || next_on_path(before) != place ||
		    !has_lost_callers(&nodes[place - 1]))
			return place;
		place--;
	}
	return NO_PLACE;
}

/* Whether the path from the function's start soon comes to this visit. */
static bool leads_straight_to(const struct flow *flow, const struct flow_visit *goal)
{
	const struct flow_visit *visit = flow->visits.items;

	for (int i = 0; visit && visit != goal && i < PATH_LIMIT / 2; i++)
		visit = flow_visit_at(flow, next_on_path(visit));
	return visit == goal;
}

/* Code that keeps its return address in a register calls only what leaves its registers alone. */
static bool makes_ordinary_call(const struct node *nodes, const struct flow_visit *visit)
{
	return visit->node.instruction.operation == OP_CALL &&
	       !(HAS_LINK_REGISTER && arch_returns_by_register(&nodes[visit->place].rule));
}

/* If the path from `place` ends on another stack, it gets its rules. */
static void follow_path(struct node *nodes, const struct flow *flow, u32 place, enum cfi_kind kind)
{
	struct instruction path[PATH_LIMIT];
	u32 places[PATH_LIMIT];
	const struct flow_visit *visit;
	size_t count = 0;

	do {
		visit = flow_visit_at(flow, place);
		if (!visit || count == PATH_LIMIT || makes_ordinary_call(nodes, visit))
			return;
		places[count] = place;
		path[count++] = visit->node.instruction;
		place = next_on_path(visit);
	} while (path[count - 1].operation != OP_RETURN &&
		 path[count - 1].operation != OP_JUMP_INDIRECT);
	if (frame_state_height(state_of(flow, visit)) != HEIGHT_UNKNOWN)
		return;
	for (size_t i = 0; i < count; i++) {
		struct cfi_rule rule = context_rule(path + i, count - i, kind);

		if (rule.kind == kind)
			nodes[places[i]].rule = rule;
	}
}

/* Follows the code around a switch. */
static void follow_switch(struct node *nodes, const struct flow *flow,
			  const struct flow_visit *change, enum cfi_kind kind)
{
	u32 place = MIN(find_point_of_no_return(nodes, flow, change->place), next_on_path(change));
	const struct flow_visit *visit = change;

	/* Where glibc's swapcontext calls setcontext, it has no way back. The latter masks signals
	 * first. */
	if (HAS_LINK_REGISTER && kind == CFI_LEAP && state_of(flow, change)->made_syscall &&
	    leads_straight_to(flow, change))
		follow_path(nodes, flow, flow->visits.items[0].place, kind);
	follow_path(nodes, flow, place, kind);
	/* There, the optional work is also the usual case: it loads the vector registers. */
	for (int i = 0; HAS_LINK_REGISTER && visit && i < PATH_LIMIT &&
			instruction_falls_through(&visit->node.instruction);
	     i++) {
		if (next_on_path(visit) != visit->node.next)
			follow_path(nodes, flow, visit->node.next, kind);
		visit = flow_visit_at(flow, next_on_path(visit));
	}
}

/* Gives a rule of the kind CFI_LANDING to all that follows the call, until the stack is switched.
 */
static void mark_landing(struct node *nodes, const struct flow *flow, u32 call,
			 struct value context)
{
	AUTO_VEC VEC(u32) pending = { 0 };

	vec_push(&pending, call);
	while (pending.count) {
		const struct flow_visit *visit =
			flow_visit_at(flow, pending.items[--pending.count]);
		s32 height = visit ? frame_state_height(state_of(flow, visit)) : HEIGHT_UNKNOWN;
		struct cfi_rule rule = cfi_rule_of_kind(CFI_LANDING);

		if (height == HEIGHT_UNKNOWN || nodes[visit->place].rule.kind == CFI_LANDING)
			continue;
		rule.cfa_register = REG_SP;
		rule.offset = height + context.offset;
		nodes[visit->place].rule = rule;
		if (instruction_falls_through(&visit->node.instruction) &&
		    !(nodes[visit->place].flags & NODE_NO_RETURN))
			vec_push(&pending, visit->node.next);
		if (visit->node.instruction.operation == OP_BRANCH ||
		    visit->node.instruction.operation == OP_JUMP)
			vec_push(&pending, visit->node.target);
	}
}

static void find_landing(struct node *nodes, const struct flow *flow)
{
	struct value own = value_of(VALUE_UNKNOWN), handler;

	vec_for_each(visit, &flow->visits) {
		if (visit->node.instruction.operation != OP_CALL)
			continue;
		if (!own.symbol)
			own = unwinder_own_context(state_of(flow, visit));
		handler = unwinder_handler_context(state_of(flow, visit), own);
		if (handler.symbol) {
			mark_landing(nodes, flow, visit->place, handler);
			return;
		}
	}
}

void nodes_add_switch_rules(struct node *nodes, const struct flow *flow)
{
	const struct flow_visit *switches[SWITCH_LIMIT];
	bool comes_back = false, has_calls = false;
	size_t count = 0;

	vec_for_each(visit, &flow->visits) {
		const struct instruction *in = &visit->node.instruction;

		has_calls |= in->operation == OP_CALL;
		comes_back |= instruction_keeps_stack(in, state_of(flow, visit));
		if (count < SWITCH_LIMIT && instruction_switches_stack(in, state_of(flow, visit)))
			switches[count++] = visit;
	}
	if (!count)
		return;
	vec_for_each(visit, &flow->visits) {
		struct cfi_rule *rule = &nodes[visit->place].rule;

		if (frame_state_height(state_of(flow, visit)) == HEIGHT_UNKNOWN &&
		    rule->kind != CFI_UNSUPPORTED && rule->kind != CFI_ROOT)
			rule->flags |= CFI_OTHER_STACK;
	}
	find_landing(nodes, flow);
	/* A switch that is inlined in another function does not resume a caller of that function.
	 */
	comes_back &= !has_calls;
	for (size_t i = 0; i < count; i++)
		follow_switch(nodes, flow, switches[i], comes_back ? CFI_SWAP : CFI_LEAP);
}

u32 nodes_add_arrival_rules(struct node *nodes, u32 count, u32 label)
{
	struct instruction path[ARRIVAL_LIMIT];
	enum cfi_kind kind = CFI_LEAP;
	u32 length = 0;

	for (u32 i = 0; i < ARRIVAL_LIMIT && label + i < count; i++) {
		path[i] = nodes[label + i].instruction;
		/* The context has brought the return address in a register, as swapcontext's does.
		 */
		if (!length && path[i].operation == OP_RETURN && path[i].from != NO_REGISTER) {
			length = i + 1;
			kind = CFI_SWAP;
		}
		if (!instruction_falls_through(&path[i]) || path[i].operation == OP_BRANCH ||
		    path[i].operation == OP_CALL)
			break;
		if (path[i].operation == OP_POP || (path[i].advance && path[i].from == REG_SP) ||
		    (path[i].to == REG_SP && path[i].operation != OP_STORE))
			length = i + 1;
	}
	for (u32 i = 0; i < length; i++)
		nodes[label + i].rule = context_rule(path + i, length - i, kind);
	return length;
}

/* Whether a call is one that no function with a caller would make. */
static bool calls_without_frame(const struct node *nodes, u32 count, u32 call,
				const struct frame_state *state)
{
	s32 height = frame_state_height(state);
	u32 next = node_next(nodes, count, call);

	if (frame_state_rule(state).kind == CFI_UNSUPPORTED || height < ARCH_ENTRY_HEIGHT)
		return true;
	/* A compiler leaves the stack misaligned only for a callee that it knows. */
	return height != HEIGHT_UNKNOWN && !frame_state_may_call(state) &&
	       (!nodes[call].instruction.target ||
		(next != NO_PLACE && nodes[next].instruction.operation == OP_TRAP &&
		 !(nodes[next].flags & (NODE_LABEL | NODE_JUMPED_TO))));
}

bool nodes_add_fiber_start(struct node *nodes, u32 count, u32 start)
{
	struct frame_state state = frame_state_at_entry();
	bool has_called = false;
	u32 at = start;

	if (nodes[start].flags & (NODE_CALLED | NODE_JUMPED_TO))
		return false;
	for (;; at++) {
		const struct instruction *in = &nodes[at].instruction;

		if (in->operation == OP_CALL && !has_called &&
		    !calls_without_frame(nodes, count, at, &state))
			return false;
		has_called |= in->operation == OP_CALL;
		if (in->operation == OP_TRAP || nodes[at].flags & NODE_NO_RETURN)
			break;
		if (!instruction_falls_through(in) || in->operation == OP_BRANCH ||
		    instruction_switches_stack(in, &state) || at - start == START_LIMIT ||
		    node_next(nodes, count, at) == NO_PLACE)
			return false;
		frame_state_step(&state, in);
	}
	for (u32 i = start; has_called && i <= at; i++)
		nodes[i].rule = cfi_rule_of_kind(CFI_ROOT);
	return has_called;
}
