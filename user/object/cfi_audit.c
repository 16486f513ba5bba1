#include "object/cfi_audit.h"

#include "arch/rule.h"
#include "object/code_switches.h"

#define STEPS_PER_NODE 16

/* What the flow analysis says about the CFI of one instruction. */
enum verdict {
	NOT_REACHED,
	CONFIRMED,
	UNDECIDED,
	REFUTED,
	ARRIVES, /* from a switch, so its row is about what follows */
};

struct checked {
	u32 row;
	u8 verdict;
};

struct audit {
	cfi_row_list *rows;
	VEC(struct node) nodes;
	struct checked *checked; /* for each node */
	struct flow flow;
	bool has_switched, has_exit; /* in the current run */
	bool is_refuted, saves_context;
};

static void audit_deinit(struct audit *audit)
{
	flow_deinit(&audit->flow);
	vec_free(&audit->nodes);
	free(audit->checked);
}

static const struct cfi_rule *described_rule(const struct audit *audit, u32 place)
{
	return &audit->rows->items[audit->checked[place].row].rule;
}

static void decode(struct audit *audit, const u8 *code, struct address_range function)
{
	u32 row = 0;

	for (u64 at = function.start; at < function.end;) {
		struct instruction *in = &vec_extend(&audit->nodes, 1)->instruction;

		instruction_decode_into(code + (at - function.start), function.end - at, at, in);
		at += in->size;
	}
	audit->checked = xcalloc(audit->nodes.count, sizeof(*audit->checked));
	for (u32 i = 0; i < audit->nodes.count; i++) {
		struct node *node = &audit->nodes.items[i];

		while (row + 1 < audit->rows->count &&
		       audit->rows->items[row + 1].address <= node->instruction.address)
			row++;
		audit->checked[i].row = row;
	}
	nodes_find_targets(audit->nodes.items, audit->nodes.count);
}

/* A call that returns leaves the frame as it was, so CFI shows those others that matter. */
static void find_last_calls(struct audit *audit)
{
	const struct cfi_rule *next = NULL;

	for (u32 i = audit->nodes.count; i--;) {
		struct node *node = &audit->nodes.items[i];

		if (node->instruction.operation == OP_CALL &&
		    (!next || memcmp(described_rule(audit, i), next, sizeof(*next)) != 0))
			node->flags |= NODE_NO_RETURN;
		if (node->instruction.operation != OP_PADDING)
			next = described_rule(audit, i);
	}
}

static bool on_enter(void *context, u32 place, const struct flow_path *path, struct flow_node *out)
{
	struct audit *audit = context;
	const struct node *nodes = audit->nodes.items;

	if (place == NO_PLACE) {
		/* In mid-frame, this is a jump to the function's cold part. */
		audit->has_exit |=
			frame_state_has_entry_height(flow_state(&audit->flow, path->state));
		return false;
	}
	if (audit->checked[place].verdict != NOT_REACHED)
		return false;
	*out = (struct flow_node){ nodes[place].instruction,
				   node_next(nodes, audit->nodes.count, place),
				   nodes[place].target };
	return true;
}

static bool on_join(void *context, const struct flow_visit *visit, const struct flow_path *path)
{
	struct flow *flow = &((struct audit *)context)->flow;

	flow->failed |= !frame_states_agree(flow_state(flow, visit->path.state),
					    flow_state(flow, path->state));
	return !flow->failed;
}

static bool is_in_frame(const struct frame_state *state)
{
	return !frame_state_has_entry_height(state) && frame_state_height(state) != HEIGHT_UNKNOWN;
}

static enum flow_advice on_leave(void *context, const struct flow_visit *visit,
				 struct flow_path *path UNUSED)
{
	struct audit *audit = context;
	const struct frame_state *before = flow_state(&audit->flow, visit->path.state);
	const struct instruction *in = &visit->node.instruction;

	audit->has_switched |= instruction_switches_stack(in, before);
	if (in->operation == OP_RETURN || in->operation == OP_JUMP_IMPORT ||
	    (in->operation == OP_JUMP_INDIRECT && !is_in_frame(before)))
		audit->has_exit = true;
	if (in->operation == OP_RETURN && !frame_state_has_entry_height(before) &&
	    !(audit->has_switched && frame_state_height(before) == HEIGHT_UNKNOWN))
		audit->flow.failed = true;
	return audit->nodes.items[visit->place].flags & NODE_NO_RETURN ? FLOW_STOP : FLOW_GO_ON;
}

static const struct flow_policy policy = { on_enter, on_join, on_leave };

static bool finds_saved(const struct frame_state *state, const struct cfi_rule *rule, int i)
{
	struct value base = rule->kind == CFI_REALIGNED ? state->registers[rule->cfa_register]
							: value_of(VALUE_CALLER_SP);
	struct value found =
		rule->saved[i] == CFI_SAME
			? state->registers[SAVED_REGISTER(i)]
			: frame_state_load(state, value_plus(base, cfi_saved_offset(rule, i)));

	return rule->saved[i] != CFI_LOST && value_equals(found, value_of(VALUE_SAVED + i));
}

static enum verdict judge(const struct audit *audit, const struct flow_visit *visit)
{
	const struct frame_state *state = flow_state(&audit->flow, visit->path.state);
	const struct cfi_rule *described = described_rule(audit, visit->place);
	const struct cfi_rule *derived = &audit->nodes.items[visit->place].rule;
	bool is_by_sp = described->kind == CFI_OFFSET && described->cfa_register == REG_SP;

	/* These say what no instruction shows. */
	if (described->kind == CFI_ROOT || described->kind == CFI_SIGNAL ||
	    described->dex_register || derived->kind == CFI_ROOT)
		return CONFIRMED;
	/* The register has been overwritten, as longjmp does with the link register. */
	if (HAS_LINK_REGISTER && arch_returns_by_register(described) &&
	    state->registers[arch_return_register(described)].symbol != VALUE_RETURN_ADDRESS)
		return REFUTED;
	/* The author may know where a switch leads: libffi moves into a frame of its caller's. */
	if (audit->has_switched && audit->rows->count > 1 && derived->kind != CFI_SWAP &&
	    derived->kind != CFI_LEAP && described->kind != CFI_UNSUPPORTED &&
	    !frame_state_fits(state, described) &&
	    (derived->kind == CFI_UNSUPPORTED || derived->saved[0] == CFI_LOST))
		return UNDECIDED;
	if (derived->kind == CFI_UNSUPPORTED)
		return is_by_sp && !frame_state_fits(state, described) ? REFUTED : UNDECIDED;
	if (derived->kind == CFI_SWAP || derived->kind == CFI_LEAP ||
	    derived->kind == CFI_LANDING || derived->flags || !frame_state_fits(state, described) ||
	    arch_returns_by_register(derived) > arch_returns_by_register(described))
		return REFUTED;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (!finds_saved(state, described, i) &&
		    (derived->saved[i] != CFI_LOST || described->saved[i] == CFI_SAME))
			return REFUTED;
	}
	return CONFIRMED;
}

/* Code that cannot be followed keeps its CFI, unless that claims that the stack never moves. */
static void judge_failed_run(struct audit *audit)
{
	vec_for_each(visit, &audit->flow.visits) {
		if (audit->rows->count > 1 ||
		    frame_state_has_entry_height(flow_state(&audit->flow, visit->path.state)))
			continue;
		audit->nodes.items[visit->place].rule = cfi_rule_of_kind(CFI_UNSUPPORTED);
		audit->checked[visit->place].verdict = REFUTED;
		audit->is_refuted = true;
	}
}

static bool check_from(struct audit *audit, u32 start)
{
	const struct frame_state entry = frame_state_at_entry();
	struct flow *flow = &audit->flow;
	u32 last_state = UINT32_MAX;
	struct cfi_rule rule = { 0 };

	audit->has_switched = audit->has_exit = false;
	if (!flow_run(flow, start, &entry)) {
		judge_failed_run(audit);
		return false;
	}
	vec_for_each(visit, &flow->visits) {
		if (visit->path.state != last_state)
			rule = frame_state_rule(flow_state(flow, visit->path.state));
		last_state = visit->path.state;
		audit->nodes.items[visit->place].rule = rule;
		audit->saves_context |= rule.kind == CFI_SWAP;
	}
	if (audit->has_switched)
		nodes_add_switch_rules(audit->nodes.items, flow);
	vec_for_each(visit, &flow->visits) {
		enum verdict verdict = judge(audit, visit);

		audit->checked[visit->place].verdict = verdict;
		audit->is_refuted |= verdict == REFUTED;
	}
	return true;
}

static void check_arrivals(struct audit *audit)
{
	for (u32 i = 1; i < audit->nodes.count; i++) {
		if (!(audit->nodes.items[i].flags & NODE_POINTED_TO) ||
		    audit->checked[i].verdict != NOT_REACHED)
			continue;
		for (u32 n = nodes_add_arrival_rules(audit->nodes.items, audit->nodes.count, i);
		     n--;)
			audit->checked[i + n].verdict = ARRIVES;
		audit->is_refuted |= audit->checked[i].verdict == ARRIVES;
	}
}

/* A row whose CFA is wrong for most instructions is not trusted for those that were not reached. */
static void correct_rows(struct audit *audit)
{
	AUTO_FREE int *faults = xcalloc(audit->rows->count, sizeof(*faults));
	cfi_row_list rows = { 0 };
	bool has_arrivals = false;

	for (u32 i = 0; i < audit->nodes.count; i++) {
		const struct cfi_rule *derived = &audit->nodes.items[i].rule;
		const struct cfi_rule *described = described_rule(audit, i);
		bool has_moved = derived->cfa_register != described->cfa_register ||
				 derived->offset != described->offset;

		has_arrivals |= audit->checked[i].verdict == ARRIVES;
		if (audit->checked[i].verdict != NOT_REACHED)
			faults[audit->checked[i].row] +=
				audit->checked[i].verdict == REFUTED && has_moved ? 1 : -1;
	}
	for (u32 i = 0; i < audit->nodes.count; i++) {
		const struct checked *checked = &audit->checked[i];
		struct cfi_rule rule = *described_rule(audit, i);

		if (checked->verdict == REFUTED || checked->verdict == ARRIVES)
			rule = audit->nodes.items[i].rule;
		else if (checked->verdict == NOT_REACHED && faults[checked->row] > 0 &&
			 !has_arrivals)
			rule = cfi_rule_of_kind(CFI_UNSUPPORTED);
		if (!i || memcmp(&rule, &rows.items[rows.count - 1].rule, sizeof(rule)) != 0)
			vec_push(&rows, { audit->nodes.items[i].instruction.address, rule });
	}
	vec_free(audit->rows);
	*audit->rows = rows;
}

/*
 * Most functions that have one row are a compiler's leaves, and need no analysis: they return, and
 * touch neither the stack pointer nor a register of their caller's.
 */
static bool is_plain_leaf(const u8 *code, struct address_range function,
			  const struct cfi_rule *rule)
{
	u32 link = arch_returns_by_register(rule) ? 1U << arch_return_register(rule) : 0;
	u32 kept = SAVED_MASK | 1U << REG_SP | link;
	struct instruction in;
	bool leaves = false;

	for (u64 at = function.start; at < function.end; at += in.size) {
		instruction_decode_into(code + (at - function.start), function.end - at, at, &in);
		if (in.operation == OP_PUSH || in.operation == OP_POP || in.operation == OP_CALL ||
		    in.operation == OP_EXCHANGE || in.operation == OP_LEAVE ||
		    instruction_written_registers(&in) & kept ||
		    (in.operation != OP_STORE && in.to != NO_REGISTER && kept >> in.to & 1))
			return false;
		leaves |= !instruction_falls_through(&in) &&
			  (in.operation != OP_JUMP || in.target < function.start ||
			   in.target >= function.end);
	}
	return leaves;
}

/*
 * Whether the code has a frame from its start, though its first row is that of an entry. GCC puts a
 * nop with such a row before a cold part that begins with a landing pad. The resolver of lazy
 * binding has a mark for branches there, and a return address that the PLT has pushed.
 */
static bool starts_in_frame(const u8 *code, struct address_range function, cfi_row_list *rows)
{
	struct instruction in = instruction_decode(code, function.end - function.start, 0);
	struct cfi_rule *first = &rows->items[0].rule, *second = &rows->items[1].rule;

	if (rows->items[1].address != function.start + in.size ||
	    (HAS_LINK_REGISTER && second->kind == CFI_UNSUPPORTED) ||
	    (second->kind == CFI_OFFSET && second->cfa_register != REG_SP &&
	     second->cfa_register != REG_FP))
		return false;
	if (!instruction_written_registers(&in) && instruction_falls_through(&in) &&
	    arch_returns_by_register(first) && second->offset && second->saved[0] == CFI_SAME) {
		*first = *second;
		return true;
	}
	return in.operation == OP_PADDING && memcmp(first, second, sizeof(*first)) != 0;
}

bool cfi_rows_have_epilogue(const cfi_row_list *rows)
{
	bool has_frame = false;

	vec_for_each(row, rows) {
		bool is_bare =
			row->rule.cfa_register == REG_SP && row->rule.offset == ARCH_ENTRY_HEIGHT;

		if (has_frame && is_bare)
			return true;
		has_frame |= !is_bare;
	}
	return false;
}

bool cfi_audit(const u8 *code, struct address_range function, bool is_pointed_to,
	       cfi_row_list *rows)
{
	CLEANUP(audit_deinit) struct audit audit = { .rows = rows };
	bool may_be_entry;

	if (rows->count == 1 ? is_plain_leaf(code, function, &rows->items[0].rule)
			     : starts_in_frame(code, function, rows))
		return false;
	decode(&audit, code, function);
	find_last_calls(&audit);
	if (rows->count == 1 && nodes_add_fiber_start(audit.nodes.items, audit.nodes.count, 0) &&
	    audit.nodes.items[audit.nodes.count - 1].rule.kind == CFI_ROOT) {
		rows->items[0].rule = cfi_rule_of_kind(CFI_ROOT);
		return true;
	}
	if (!cfi_rule_is_entry(&rows->items[0].rule))
		return false;
	flow_init(&audit.flow, &policy, &audit, audit.nodes.count,
		  audit.nodes.count * STEPS_PER_NODE);
	may_be_entry = check_from(&audit, 0) &&
		       (is_pointed_to || !(audit.has_exit || cfi_rows_have_epilogue(rows)));
	if (audit.has_switched || audit.saves_context)
		check_arrivals(&audit);
	/* Assembly keeps subroutines within the FDE of their caller. */
	for (u32 i = 1; i < audit.nodes.count; i++) {
		if (audit.nodes.items[i].flags & NODE_CALLED &&
		    audit.checked[i].verdict == NOT_REACHED)
			check_from(&audit, i);
	}
	if (audit.is_refuted)
		correct_rows(&audit);
	vec_for_each(row, rows) {
		if (may_be_entry && row->rule.kind != CFI_UNSUPPORTED)
			row->rule.flags |= CFI_MAY_BE_ENTRY;
	}
	return audit.is_refuted;
}
