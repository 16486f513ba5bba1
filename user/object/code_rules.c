/*
 * A trial is one run of the flow analysis, from an assumed state at one instruction. It fails when
 * two paths disagree, or when a return or tail call finds the stack at another height than a
 * function's entry does. Only a trial that holds leaves rules behind.
 *
 * Known entries come first. What they do not reach is a case of a jump table or a function that is
 * called through a pointer, and is tried as both. That needs proof: a return, or a jump into code
 * that already has rules.
 *
 * A call is misaligned if frame_state_may_call() does not hold. Where calls use a link register,
 * that means that the return address is not saved.
 *
 * A path is marked if its last doubtful call was made with a misaligned stack. The next function in
 * memory could then pass for what follows that call, so a marked path proves nothing.
 */
#include "object/code_rules.h"

#include "arch/rule.h"
#include "base/cleanup.h"
#include "object/code_switches.h"

#define STEPS_PER_NODE 24
#define RETRY_LIMIT 8
#define DISPATCH_TRIES 4
#define FUNCTION_ALIGNMENT 16

/* An indirect jump, whose cases start in its state. */
struct dispatch {
	u64 node;
	u32 state; /* in `dispatch_states` */
};

/* One pass over the nodes that known entries do not reach. */
struct round {
	u16 skipped; /* nodes with any of these flags wait */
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

/* What a trial has seen. */
struct findings {
	u32 blamed_call; /* the doubtful call before its first failure, or NO_PLACE */
	bool proven, returned;
	bool lost_register; /* it leaves without a register of its caller's */
	bool has_prologue, called_misaligned;
	bool has_exit, has_call;
	bool runs_on; /* into another entry, as a subroutine with two of them does */
	/* It may only have reloaded sp, unless it has also saved or loaded a context. */
	bool switched_stack, uses_context;
};

struct search {
	struct node *nodes;
	u32 count;
	struct flow flow;
	struct findings trial;
	VEC(struct dispatch) dispatches; /* sorted */
	VEC(struct frame_state) dispatch_states;

	/* Where a round is: the function that it last passed, and whether that has rules. */
	u32 last_function;
	bool after_rules;
};

static enum operation operation_at(const struct search *search, u32 index)
{
	return search->nodes[index].instruction.operation;
}

static bool lacks_rule(const struct search *search, u32 index)
{
	return search->nodes[index].rule.kind == CFI_NONE;
}

static void fail(struct search *search, u32 blamed_call)
{
	if (!search->flow.failed)
		search->trial.blamed_call = blamed_call;
	search->flow.failed = true;
}

static bool has_left_stack(const struct search *search, const struct frame_state *state)
{
	return search->trial.switched_stack && search->trial.uses_context && !state->is_root &&
	       frame_state_height(state) == HEIGHT_UNKNOWN;
}

/* A return or a tail call. */
static void check_exit(struct search *search, const struct flow_path *path)
{
	const struct frame_state *state = flow_state(&search->flow, path->state);

	search->trial.has_exit = true;
	if (has_left_stack(search, state)) {
		search->trial.proven = true;
		return;
	}
	search->trial.lost_register |= !frame_state_is_restored(state);
	if (frame_state_has_entry_height(state) && !state->is_root)
		search->trial.proven |= !path->is_marked;
	else
		fail(search, path->doubtful_call);
}

/* The path comes to an instruction to which an earlier trial gave `rule`. */
static void check_against_rule(struct search *search, const struct flow_path *path,
			       const struct cfi_rule *rule)
{
	const struct frame_state *state = flow_state(&search->flow, path->state);
	struct cfi_rule own = frame_state_rule(state);

	search->trial.has_exit = true;
	if (frame_state_fits(state, rule))
		search->trial.proven |= !path->is_marked;
	else if (rule->kind != CFI_UNSUPPORTED)
		fail(search, path->doubtful_call);
	for (int i = 0; i < SAVED_COUNT; i++)
		search->trial.lost_register |=
			rule->saved[i] > CFI_SAME &&
			(own.saved[i] <= CFI_SAME ||
			 cfi_saved_offset(&own, i) != cfi_saved_offset(rule, i));
}

static bool on_enter(void *context, u32 place, const struct flow_path *path, struct flow_node *out)
{
	struct search *search = context;
	const struct node *node = place == NO_PLACE ? NULL : &search->nodes[place];
	bool is_start = path->from == NO_PLACE;

	if (flow_path_follows_doubtful_call(path) &&
	    search->nodes[path->from].flags & NODE_NEVER_SEEN_TO_RETURN)
		return false;
	if (!node || (node->flags & NODE_ENTRY && !is_start)) {
		search->trial.runs_on |= node && place == path->from + 1;
		if (!flow_state(&search->flow, path->state)->is_root)
			check_exit(search, path);
		return false;
	}
	if (node->rule.kind != CFI_NONE) {
		check_against_rule(search, path, &node->rule);
		return false;
	}
	*out = (struct flow_node){ node->instruction,
				   node_next(search->nodes, search->count, place), node->target };
	return true;
}

static bool on_join(void *context, const struct flow_visit *visit, const struct flow_path *path)
{
	struct search *search = context;

	if (frame_states_agree(flow_state(&search->flow, visit->path.state),
			       flow_state(&search->flow, path->state)))
		return true;
	fail(search,
	     path->doubtful_call != NO_PLACE ? path->doubtful_call : visit->path.doubtful_call);
	return false;
}

static enum flow_advice pass_call(struct search *search, const struct node *node,
				  const struct frame_state *state, struct flow_path *path)
{
	s32 height = frame_state_height(state);
	bool is_known = node->instruction.operation == OP_CALL && height != HEIGHT_UNKNOWN &&
			!(HAS_LINK_REGISTER && state->is_root);
	bool is_misaligned = is_known && !frame_state_may_call(state);

	/* Assembly calls its own subroutines with any alignment. */
	if (is_known && node->target != NO_PLACE &&
	    search->nodes[node->target].flags & NODE_SUBROUTINE && !(node->flags & NODE_NO_RETURN))
		return FLOW_GO_ON;
	search->trial.has_call = true;
	search->trial.has_prologue |= is_known && !is_misaligned;
	search->trial.called_misaligned |= is_misaligned;
	/* A function makes all its calls alike, so this path has run into the next one. */
	if (is_known && path->doubtful_call != NO_PLACE && is_misaligned != path->is_marked)
		fail(search, path->doubtful_call);
	if (node->flags & NODE_NO_RETURN)
		return FLOW_STOP;
	/* With a link register, a function may begin with any instruction at any address, so every
	 * call is in doubt. */
	if (!HAS_LINK_REGISTER && !node_may_not_return(node))
		return FLOW_GO_ON;
	if (is_known)
		path->is_marked = is_misaligned;
	return FLOW_GO_ON_LAST;
}

/* Codecs split a function in passes, and each jumps through a pointer to the one that follows. */
static bool may_jump_to_next(const struct search *search, const struct flow_visit *jump,
			     const struct frame_state *state)
{
	const struct node *next = &search->nodes[jump->place + 1];

	return jump->node.next != NO_PLACE && next->instruction.address % FUNCTION_ALIGNMENT &&
	       (next->flags & (NODE_POINTED_TO | NODE_ENTRY)) == NODE_POINTED_TO &&
	       next->rule.kind != CFI_NONE && frame_state_fits(state, &next->rule);
}

static enum flow_advice on_leave(void *context, const struct flow_visit *visit,
				 struct flow_path *path)
{
	struct search *search = context;
	const struct instruction *in = &visit->node.instruction;
	const struct frame_state *state = flow_state(&search->flow, path->state);
	const struct frame_state *before = flow_state(&search->flow, visit->path.state);
	s32 height = frame_state_height(state);

	search->trial.uses_context |= instruction_uses_context(in, before);
	search->trial.switched_stack |= instruction_switches_stack(in, before);
	if (height < 0 && !state->is_root)
		fail(search, path->doubtful_call);
	if (path->doubtful_call != NO_PLACE && frame_state_begins_again(before, in))
		fail(search, path->doubtful_call);
	switch (in->operation) {
	case OP_CALL:
	case OP_SYSCALL:
		return pass_call(search, &search->nodes[visit->place], state, path);
	case OP_PUSH:
		search->trial.has_prologue |= in->from < REG_COUNT && SAVED_MASK >> in->from & 1;
		break;
	case OP_RETURN:
		search->trial.returned |= height != HEIGHT_UNKNOWN;
		check_exit(search, path);
		break;
	case OP_JUMP_IMPORT:
		search->trial.proven |= frame_state_has_entry_height(state);
		search->trial.has_exit = true;
		break;
	case OP_MASK:
		search->trial.has_prologue |=
			in->to == REG_SP && frame_state_rule(state).kind != CFI_UNSUPPORTED;
		break;
	case OP_JUMP_INDIRECT:
		search->trial.proven |=
			has_left_stack(search, state) ||
			(!path->is_marked && may_jump_to_next(search, visit, state));
		search->trial.has_exit = true;
		break;
	default:
		break;
	}
	return FLOW_GO_ON;
}

static const struct flow_policy policy = { on_enter, on_join, on_leave };

static bool run_trial(struct search *search, u32 start, const struct frame_state *state)
{
	search->trial =
		(struct findings){ .blamed_call = NO_PLACE,
				   .uses_context = search->nodes[start].flags & NODE_ENTRY };
	return flow_run(&search->flow, start, state);
}

/* Runs a trial. When it fails after a call that may not return, tries again without that path. */
static bool holds(struct search *search, u32 start, const struct frame_state *state, int retries)
{
	u32 cut[RETRY_LIMIT];
	int count = 0;

	while (!run_trial(search, start, state) && search->trial.blamed_call != NO_PLACE &&
	       count < retries) {
		cut[count++] = search->trial.blamed_call;
		search->nodes[search->trial.blamed_call].flags |= NODE_NO_RETURN;
	}
	while (count)
		search->nodes[cut[--count]].flags &= ~NODE_NO_RETURN;
	return !search->flow.failed;
}

static size_t count_dispatches_up_to(const struct search *search, u32 index)
{
	return count_up_to(search->dispatches.items, search->dispatches.count,
			   sizeof(struct dispatch), index);
}

static void add_dispatch(struct search *search, u32 index, const struct frame_state *state)
{
	size_t at = count_dispatches_up_to(search, index), later = search->dispatches.count - at;

	/* Moving 16 of the later ones costs about as much as a step of the flow. */
	if (later > search->flow.steps_left * 16)
		return;
	search->flow.steps_left -= later / 16;
	vec_extend(&search->dispatches, 1);
	memmove(&search->dispatches.items[at + 1], &search->dispatches.items[at],
		later * sizeof(struct dispatch));
	search->dispatches.items[at] = (struct dispatch){ index, search->dispatch_states.count };
	vec_push(&search->dispatch_states, *state);
}

/* Gives the instructions of the last trial their rules. */
static void accept_trial(struct search *search)
{
	const struct frame_state *last = NULL;
	struct cfi_rule rule = { 0 };

	vec_for_each(visit, &search->flow.visits) {
		const struct frame_state *state = flow_state(&search->flow, visit->path.state);

		if (state != last)
			rule = frame_state_rule(state);
		last = state;
		search->nodes[visit->place].rule = rule;
		/* One with nothing on the stack may be a tail call; its cases look like entries. */
		if (visit->node.instruction.operation == OP_JUMP_INDIRECT &&
		    !frame_state_has_entry_height(state) && !state->is_root)
			add_dispatch(search, visit->place, state);
	}
	if (search->trial.switched_stack)
		nodes_add_switch_rules(search->nodes, &search->flow);
}

static void accept_function(struct search *search, u32 start)
{
	u16 flags = search->nodes[start].flags |= NODE_FUNCTION;

	accept_trial(search);
	if ((search->trial.returned || search->trial.runs_on) && !search->trial.has_call)
		search->nodes[start].flags |= NODE_SUBROUTINE;
	if (flags & NODE_CALLED || (search->trial.has_exit && !(flags & NODE_POINTED_TO)))
		return;
	vec_for_each(visit, &search->flow.visits) {
		struct cfi_rule *rule = &search->nodes[visit->place].rule;

		if (rule->kind != CFI_UNSUPPORTED && rule->kind != CFI_ROOT)
			rule->flags |= CFI_MAY_BE_ENTRY;
	}
}

/* The kernel returns to a signal trampoline's first byte, so the walk looks at the one before. */
static void find_trampolines(struct search *search)
{
	for (u32 i = 0; i + 1 < search->count; i++) {
		struct node *node = &search->nodes[i];

		if (operation_at(search, i) != OP_SIGRETURN ||
		    operation_at(search, i + 1) != OP_SYSCALL)
			continue;
		node->rule = cfi_rule_of_kind(CFI_SIGNAL);
		node->rule.offset = node->instruction.offset;
		node[1].rule = node->rule;
		node->flags |= NODE_FUNCTION;
		if (!(node->flags & NODE_FIRST) && operation_at(search, i - 1) == OP_PADDING)
			node[-1].rule = node->rule;
	}
}

/* Whether no instruction runs on into a node. */
static bool follows_end(const struct search *search, u32 index)
{
	const struct node *node = &search->nodes[index];

	return node->flags & (NODE_FIRST | NODE_ENTRY) || node[-1].flags & NODE_NO_RETURN ||
	       !instruction_falls_through(&node[-1].instruction) ||
	       node[-1].instruction.operation == OP_PADDING;
}

static void try_entries(struct search *search)
{
	const struct frame_state entry = frame_state_at_entry();
	const struct frame_state root = { .registers[REG_SP] = { VALUE_MOVED_SP, 0 },
					  .is_root = true };

	for (u32 i = 0; i < search->count; i++) {
		u16 flags = search->nodes[i].flags;

		/* Old linkers give a library an entry too: its first function, which returns. */
		if (flags & NODE_PROGRAM_ENTRY && lacks_rule(search, i) &&
		    holds(search, i, &root, 1))
			accept_function(search, i);
		if (flags & (NODE_ENTRY | NODE_LABEL | NODE_POINTED_TO) && lacks_rule(search, i) &&
		    follows_end(search, i) &&
		    nodes_add_fiber_start(search->nodes, search->count, i))
			search->nodes[i].flags |= NODE_FUNCTION;
		if (flags & NODE_ENTRY && lacks_rule(search, i) &&
		    holds(search, i, &entry, RETRY_LIMIT))
			accept_function(search, i);
	}
}

/* Tries a node as a case of the indirect jumps before it, nearest first, and of the one after it.
 */
static void try_as_case(struct search *search, u32 index, int retries)
{
	size_t at = count_dispatches_up_to(search, index);

	for (size_t i = 1; i <= DISPATCH_TRIES + 1; i++) {
		size_t choice = i <= DISPATCH_TRIES ? at - i : at;
		const struct frame_state *state;

		if (choice >= search->dispatches.count)
			continue;
		state = &search->dispatch_states.items[search->dispatches.items[choice].state];
		if (holds(search, index, state, retries) && search->trial.proven &&
		    !search->trial.lost_register) {
			accept_trial(search);
			return;
		}
	}
}

/* Whether the function before a node has rules, and no jump of which the node could be a case. */
static bool follows_function(const struct search *search, u32 index)
{
	size_t at = count_dispatches_up_to(search, index);

	return search->after_rules &&
	       (!at || search->dispatches.items[at - 1].node < search->last_function);
}

/* Whether the last trial only chose where to jump, as a codec does by the size of a block. */
static bool is_dispatcher(const struct search *search)
{
	const struct flow *flow = &search->flow;

	vec_for_each(visit, &flow->visits) {
		const struct instruction *in = &visit->node.instruction;

		if (in->from == REG_SP || in->to == REG_SP || in->operation == OP_CALL ||
		    !frame_state_is_restored(flow_state(flow, visit->state_after)))
			return false;
	}
	return search->trial.has_exit;
}

static void try_unreached_node(struct search *search, u32 index, const struct round *round)
{
	const struct frame_state entry = frame_state_at_entry();
	const struct findings *trial = &search->trial;
	u16 flags = search->nodes[index].flags;
	bool is_apart = follows_function(search, index);
	bool has_label = flags & (NODE_LABEL | NODE_STUB) || (flags & NODE_POINTED_TO && is_apart);

	/*
	 * A function that never returns has other proof: a symbol, or a prologue that saves
	 * registers or aligns the stack for its calls. A case that is taken for an entry calls
	 * misaligned.
	 */
	if (holds(search, index, &entry, round->retries) &&
	    (trial->proven ||
	     (!round->needs_return && !trial->called_misaligned &&
	      (trial->has_prologue || has_label || (is_apart && is_dispatcher(search))))))
		accept_function(search, index);
	else if (round->tries_cases)
		try_as_case(search, index, round->retries);
}

static bool is_filler(const struct search *search, u32 index)
{
	enum operation operation = operation_at(search, index);

	return operation == OP_PADDING || operation == OP_TRAP || operation == OP_INVALID;
}

/* Tries each node without a rule that the one before does not lead to. */
static void try_unreached(struct search *search, const struct round *round)
{
	bool is_led_to = false;

	search->last_function = 0;
	for (u32 i = 0; i < search->count; i++) {
		const struct node *node = &search->nodes[i];

		if (node->flags & (NODE_FIRST | NODE_LABEL))
			is_led_to = false;
		if (lacks_rule(search, i) && !is_led_to && !is_filler(search, i) &&
		    !(node->flags & round->skipped))
			try_unreached_node(search, i, round);
		if (node->flags & NODE_FUNCTION)
			search->last_function = i;
		if (!is_filler(search, i))
			search->after_rules = !lacks_rule(search, i);
		if (operation_at(search, i) != OP_PADDING)
			is_led_to = lacks_rule(search, i) && !(node->flags & NODE_NO_RETURN) &&
				    instruction_falls_through(&node->instruction);
	}
}

static void search_init(struct search *search, struct node *nodes, u32 count)
{
	nodes_link(nodes, count);
	*search = (struct search){ .nodes = nodes, .count = count };
	flow_init(&search->flow, &policy, search, count, (u64)count * STEPS_PER_NODE);
}

static void search_deinit(struct search *search)
{
	flow_deinit(&search->flow);
	vec_free(&search->dispatches);
	vec_free(&search->dispatch_states);
}

void nodes_find_rules(struct node *nodes, u32 count)
{
	CLEANUP(search_deinit) struct search search;

	search_init(&search, nodes, count);
	find_trampolines(&search);
	try_entries(&search);
	for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
		try_unreached(&search, &rounds[i]);
}

bool nodes_find_function_rules(struct node *nodes, u32 count)
{
	const struct frame_state entry = frame_state_at_entry();
	CLEANUP(search_deinit) struct search search;

	search_init(&search, nodes, count);
	if (!holds(&search, 0, &entry, RETRY_LIMIT) || !search.trial.returned ||
	    search.trial.lost_register)
		return false;
	accept_function(&search, 0);
	return true;
}
