#include "runtime/hotspot/flow.h"

#include "base/hashmap.h"
#include "runtime/hotspot/machine.h"

#define MAX_RULES 1024
#define MAX_PASSES 4
#define PUSH_RBP_MOV_RBP_RSP "\x55\x48\x8b\xec"

struct path {
	u32 offset;
	struct machine machine;
};

typedef VEC(struct path) path_list;

struct span {
	u32 offset, size;
};

struct flow {
	const u8 *code;
	u32 size, start, end;
	u64 budget; /* of instructions: flows that are tried and undone could take for ever */
	struct flow_options options;
	row_list rules; /* distinct, with only flags in `start`; the first is for unreached bytes */
	u16 *rule_at;	/* for each byte */
	/* Some calls never return, so what follows one is tried after all that is jumped to. */
	path_list jumps, returns;
	/* Of the current flow. */
	VEC(struct span) reached;
	bool contradicted;
	struct machine at_indirect_jump;
	struct hashmap uneven; /* see uneven_at() */
};

struct flow *flow_create(const u8 *code, u32 size, const struct flow_options *options)
{
	struct flow *flow = xcalloc(1, sizeof(*flow));

	*flow = (struct flow){ .code = code, .size = size, .end = size, .options = *options };
	flow->rule_at = xcalloc(size + 1, sizeof(*flow->rule_at));
	flow->budget = 16ULL * size;
	vec_extend(&flow->rules, 1);
	return flow;
}

void flow_destroy(struct flow *flow)
{
	vec_free(&flow->rules);
	vec_free(&flow->jumps);
	vec_free(&flow->returns);
	vec_free(&flow->reached);
	hashmap_deinit(&flow->uneven);
	free(flow->rule_at);
	free(flow);
}

void flow_limit(struct flow *flow, u32 start, u32 end)
{
	flow->end = MIN(end, flow->size);
	flow->start = MIN(start, flow->end);
}

static bool returns_from_top(const struct hotspot_rule *rule, u32 words)
{
	return rule->how[HOTSPOT_RETURN_ADDRESS] == (HOTSPOT_AT | REG_SP) &&
	       rule->words[HOTSPOT_RETURN_ADDRESS] == (s32)words;
}

static u16 rule_of(struct flow *flow, const struct machine *machine, u32 flags)
{
	struct hotspot_row row = { flags | HOTSPOT_ROW_KNOWN,
				   machine_to_rule(machine, &flow->options) };

	if (flow->options.is_nmethod) {
		u32 whole = flow->options.frame_words - 1;

		if (returns_from_top(&row.rule, whole))
			row.start &= ~HOTSPOT_ROW_CALL;
		else if (row.rule.words[HOTSPOT_RETURN_ADDRESS] < (s32)whole &&
			 row.rule.how[HOTSPOT_RETURN_ADDRESS] == (HOTSPOT_AT | REG_SP))
			row.start |= HOTSPOT_ROW_PARTIAL;
	}
	for (size_t i = flow->rules.count; i-- > 1;) {
		if (!memcmp(&flow->rules.items[i], &row, sizeof(row)))
			return i;
	}
	if (flow->rules.count == MAX_RULES)
		return 0;
	vec_push(&flow->rules, row);
	return flow->rules.count - 1;
}

static void mark(struct flow *flow, u32 offset, u32 size, u16 rule)
{
	u32 count = 0;

	while (count < size && !flow->rule_at[offset + count])
		flow->rule_at[offset + count++] = rule;
	vec_push(&flow->reached, (struct span){ offset, count });
}

/* The registers that differ between the paths that meet at `offset`. */
static u32 uneven_at(const struct flow *flow, s64 offset)
{
	const struct hashmap_entry *entry = hashmap_find(&flow->uneven, offset);

	return entry ? entry->value : 0;
}

/* The register that the rule at a join counts on, and that another path does not bear out. */
static u32 find_uneven(const struct flow *flow, const struct hotspot_row *there,
		       const struct hotspot_row *brought, const struct machine *machine)
{
	u8 how = there->rule.how[HOTSPOT_RETURN_ADDRESS];

	if (!how || how & HOTSPOT_VIA_SLOT || !brought->rule.how[HOTSPOT_RETURN_ADDRESS])
		return 0;
	/* Some routines save rbp a second time, and use it for data within a loop. */
	if ((how & 15) != REG_SP)
		return machine->registers[how & 15].symbol ? 0 : 1U << (how & 15);
	/* C2's String.indexOf copies a short string to the stack, on one of its paths. */
	if (flow->options.is_nmethod && !((there->start | brought->start) & HOTSPOT_ROW_PARTIAL) &&
	    brought->rule.how[HOTSPOT_RETURN_ADDRESS] == how)
		return 1U << REG_SP;
	return 0;
}

/* Compares the rule that a path brings to `offset` with the one that is there, if any. */
static void check_join(struct flow *flow, s64 offset, u16 rule, const struct machine *machine)
{
	const struct hotspot_row *there, *brought = &flow->rules.items[rule];
	u32 uneven;

	if (offset < flow->start || offset >= flow->end || !flow->rule_at[offset])
		return;
	there = &flow->rules.items[flow->rule_at[offset]];
	if (uneven_at(flow, offset) || machine_bears_out(machine, &there->rule))
		return;
	flow->contradicted = true;
	uneven = find_uneven(flow, there, brought, machine);
	if (uneven)
		hashmap_put(&flow->uneven, offset)->value = uneven;
}

/* A `ret` itself tells where the return address is, even where the flow has lost it. */
static u16 check_return(struct flow *flow, const struct machine *machine, u16 rule)
{
	struct machine called;

	flow->contradicted |= !machine_can_return(machine);
	if (flow->rules.items[rule].rule.how[HOTSPOT_RETURN_ADDRESS])
		return rule;
	machine_start(&called, FLOW_CALLED, &flow->options);
	return rule_of(flow, &called, 0);
}

static bool is_open(const struct flow *flow, s64 offset)
{
	return offset >= flow->start && offset < flow->end && !flow->rule_at[offset];
}

/* Runs to the end of a straight path, and queues its branches. */
static void follow(struct flow *flow, struct path *path, bool after_call)
{
	struct machine *machine = &path->machine;
	u16 rule = rule_of(flow, machine, 0);
	s64 at = path->offset;
	struct x86_instruction now;

	while (rule && flow->budget && is_open(flow, at) &&
	       x86_decode(flow->code + at, flow->end - at, &now)) {
		s64 next = at + now.size;

		flow->budget--;
		if (uneven_at(flow, at)) {
			machine_forget(machine, uneven_at(flow, at));
			rule = rule_of(flow, machine, 0);
		}
		/* A call of the next instruction only pushes its address. */
		if (now.operation == X86_CALL && !now.value)
			now.operation = X86_PUSH;
		if (now.operation == X86_RETURN)
			rule = check_return(flow, machine, rule);
		if (now.operation == X86_CALL) {
			mark(flow, at, now.size - 1, rule);
			machine_run(machine, &now);
			/* A return address is looked up one byte early. */
			mark(flow, next - 1, 1, rule_of(flow, machine, HOTSPOT_ROW_CALL));
			path->offset = next;
			vec_push(&flow->returns, *path);
			return;
		}
		mark(flow, at, now.size, rule);
		if (now.operation == X86_JUMP_INDIRECT)
			flow->at_indirect_jump = *machine;
		if (now.operation > X86_JUMP)
			return;
		if (now.operation == X86_BRANCH && is_open(flow, next + now.value))
			vec_push(&flow->jumps, (struct path){ next + now.value, *machine });
		else if (now.operation == X86_BRANCH)
			check_join(flow, next + now.value, rule, machine);
		at = now.operation == X86_JUMP ? next + now.value : next;
		if (machine_run(machine, &now))
			rule = rule_of(flow, machine, 0);
	}
	if (!after_call || at != path->offset)
		check_join(flow, at, rule, machine);
}

static void run_once(struct flow *flow, u32 offset, const struct machine *machine)
{
	struct path path = { offset, *machine };

	flow->reached.count = 0;
	flow->contradicted = false;
	for (path_list *next = NULL;;) {
		follow(flow, &path, next == &flow->returns);
		next = flow->jumps.count ? &flow->jumps : &flow->returns;
		if (!next->count)
			return;
		path = next->items[--next->count];
	}
}

static void undo(struct flow *flow)
{
	vec_for_each(span, &flow->reached)
		memset(&flow->rule_at[span->offset], 0, span->size * sizeof(*flow->rule_at));
}

static void run(struct flow *flow, u32 offset, const struct machine *machine)
{
	for (int pass = 1;; pass++) {
		size_t uneven = flow->uneven.count;

		run_once(flow, offset, machine);
		if (flow->uneven.count == uneven || pass == MAX_PASSES)
			return;
		undo(flow);
	}
}

void flow_from(struct flow *flow, u32 offset, enum flow_start start)
{
	struct machine machine;

	if (!is_open(flow, offset))
		return;
	machine_start(&machine, start, &flow->options);
	run(flow, offset, &machine);
}

void flow_from_gaps(struct flow *flow, enum flow_start start)
{
	for (u32 at = flow->start; at < flow->end; at++)
		flow_from(flow, at, start);
}

/* Keeps a flow only if its returns, and the code that it joins, bear out how it began. */
static bool try_machine(struct flow *flow, u32 offset, const struct machine *machine)
{
	run(flow, offset, machine);
	if (!flow->contradicted)
		return true;
	undo(flow);
	return false;
}

static bool try_start(struct flow *flow, u32 offset, enum flow_start start)
{
	struct machine machine;

	machine_start(&machine, start, &flow->options);
	return try_machine(flow, offset, &machine);
}

void flow_from_entry(struct flow *flow, u32 offset)
{
	if (is_open(flow, offset))
		try_start(flow, offset, FLOW_CALLED);
}

void flow_from_stubs(struct flow *flow)
{
	struct x86_instruction unused;

	/* These are the surest entries, and they keep tables of data from leading a flow astray. */
	for (u32 at = flow->start; at + 4 < flow->end; at++) {
		if (!memcmp(flow->code + at, PUSH_RBP_MOV_RBP_RSP, 4))
			flow_from_entry(flow, at);
	}
	for (u32 at = flow->start; at < flow->end; at++) {
		if (!is_open(flow, at) || !x86_decode(flow->code + at, flow->end - at, &unused))
			continue;
		if (!try_start(flow, at, FLOW_CALLED) && !try_start(flow, at, FLOW_RBP_FRAME) &&
		    !try_machine(flow, at, &flow->at_indirect_jump))
			flow_from(flow, at, FLOW_LOST);
	}
}

void flow_fill(struct flow *flow, enum flow_start start)
{
	struct machine machine;
	u16 rule;

	machine_start(&machine, start, &flow->options);
	rule = rule_of(flow, &machine, start == FLOW_TRAMPOLINE ? HOTSPOT_ROW_NO_FRAME : 0);
	for (u32 at = flow->start; at < flow->end; at++)
		flow->rule_at[at] = flow->rule_at[at] ?: rule;
}

void flow_rows(const struct flow *flow, row_list *rows)
{
	struct hotspot_row last = { 0 };

	for (u32 at = 0; at <= flow->size; at++) {
		struct hotspot_row row;

		if (at && flow->rule_at[at] == flow->rule_at[at - 1])
			continue;
		row = flow->rules.items[flow->rule_at[at]];
		/* Only a compiled method has a default for its calls to differ from. */
		if (!flow->options.is_nmethod)
			row.start &= ~HOTSPOT_ROW_CALL;
		if (at && !memcmp(&row, &last, sizeof(row)))
			continue;
		last = row;
		row.start |= at << HOTSPOT_ROW_SHIFT;
		vec_push(rows, row);
	}
}
