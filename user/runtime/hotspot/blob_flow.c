#include "runtime/hotspot/blob_flow.h"

#include "arch/flow.h"
#include "runtime/hotspot/state_row.h"

#define RULE_LIMIT 1024
/* Trying each byte of a stub as an entry could otherwise take quadratic time. */
#define STEPS_PER_BYTE 16

_Static_assert(RULE_LIMIT <= UINT16_MAX, "the index of a rule is a u16");

struct blob_flow {
	const u8 *code;
	u32 size, start, end;
	struct blob_traits traits;
	row_list rules; /* distinct, with only flags in `start`; the first is for unreached bytes */
	u16 *rule_at;	/* for each byte: its index in `rules` */
	struct frame_state at_indirect_jump; /* the last one that was followed */

	struct flow flow; /* its places are the bytes of the blob */
	/* These belong to its last run. */
	bool is_guess;		/* it fails where the code contradicts how it was entered */
	VEC(u16) rule_of_state; /* two for each state, the second for calls; 0 until needed */
};

static u16 add_rule(struct blob_flow *blob, struct hotspot_row row)
{
	for (size_t i = blob->rules.count; i-- > 1;) {
		if (!memcmp(&blob->rules.items[i], &row, sizeof(row)))
			return i;
	}
	if (blob->rules.count == RULE_LIMIT)
		return 0;
	vec_push(&blob->rules, row);
	return blob->rules.count - 1;
}

static u16 rule_of_entry(struct blob_flow *blob, enum entry_kind entry)
{
	struct frame_state state = machine_entry_state(entry, &blob->traits);
	struct hotspot_row row = state_row(&state, &blob->traits, false);

	row.start |= entry == ENTRY_TRAMPOLINE ? HOTSPOT_ROW_NO_FRAME : 0;
	return add_rule(blob, row);
}

static u16 rule_of_state(struct blob_flow *blob, u32 state, bool is_call)
{
	size_t index = 2 * (size_t)state + is_call;
	u16 *rule;

	if (index >= blob->rule_of_state.count)
		vec_extend(&blob->rule_of_state, index + 1 - blob->rule_of_state.count);
	rule = &blob->rule_of_state.items[index];
	if (!*rule)
		*rule = add_rule(blob,
				 state_row(flow_state(&blob->flow, state), &blob->traits, is_call));
	return *rule;
}

static bool is_within_bounds(const struct blob_flow *blob, u64 offset)
{
	return offset >= blob->start && offset < blob->end;
}

static bool lacks_rule(const struct blob_flow *blob, u32 offset)
{
	return is_within_bounds(blob, offset) && !blob->rule_at[offset];
}

/* The first offset from `at` on that has no rule, or else the end of the bounds. */
static u32 next_gap(const struct blob_flow *blob, u32 at)
{
	while (at < blob->end && blob->rule_at[at])
		at++;
	return at;
}

/* Whether the path can lead to an instruction with this rule. If not, a guess is refuted. */
static bool check_join(struct blob_flow *blob, const struct flow_path *path, u16 rule)
{
	if (state_may_join(flow_state(&blob->flow, path->state), &blob->rules.items[rule],
			   &blob->traits))
		return true;
	/* Some calls never return, and other code follows them. */
	blob->flow.failed |= blob->is_guess && !flow_path_follows_doubtful_call(path);
	return false;
}

static bool on_enter(void *context, u32 place, const struct flow_path *path, struct flow_node *out)
{
	struct blob_flow *blob = context;
	struct instruction *in = &out->instruction;

	if (!is_within_bounds(blob, place))
		return false;
	if (blob->rule_at[place]) {
		if (blob->is_guess)
			check_join(blob, path, blob->rule_at[place]);
		return false;
	}
	machine_decode(blob->code, place, blob->end, in);
	out->next = place + in->size;
	out->target = is_within_bounds(blob, in->target) ? in->target : NO_PLACE;
	return in->operation != OP_INVALID;
}

static bool on_join(void *context, const struct flow_visit *visit, const struct flow_path *path)
{
	return check_join(context, path, rule_of_state(context, visit->path.state, false));
}

static enum flow_advice on_leave(void *context, const struct flow_visit *visit,
				 struct flow_path *path)
{
	struct blob_flow *blob = context;
	const struct frame_state *state = flow_state(&blob->flow, path->state);
	enum operation operation = visit->node.instruction.operation;

	if (operation == OP_JUMP_INDIRECT || operation == OP_JUMP_IMPORT)
		blob->at_indirect_jump = *state;
	/* A return address in a register proves little, so sp must not lie above the caller's. */
	if (operation == OP_RETURN && blob->is_guess &&
	    (!frame_state_can_return(state) ||
	     (!ARCH_ENTRY_HEIGHT && frame_state_height(state) < 0)))
		blob->flow.failed = true;
	return operation == OP_CALL ? FLOW_GO_ON_LAST : FLOW_GO_ON;
}

static const struct flow_policy policy = { on_enter, on_join, on_leave };

struct blob_flow *blob_flow_create(const u8 *code, u32 size, const struct blob_traits *traits)
{
	struct blob_flow *blob = xcalloc(1, sizeof(*blob));

	*blob = (struct blob_flow){ .code = code, .size = size, .end = size, .traits = *traits };
	blob->rule_at = xcalloc(size + 1, sizeof(*blob->rule_at));
	blob->at_indirect_jump = machine_entry_state(ENTRY_LOST, traits);
	vec_extend(&blob->rules, 1);
	flow_init(&blob->flow, &policy, blob, size, (u64)size * STEPS_PER_BYTE);
	return blob;
}

void blob_flow_destroy(struct blob_flow *blob)
{
	flow_deinit(&blob->flow);
	vec_free(&blob->rules);
	vec_free(&blob->rule_of_state);
	free(blob->rule_at);
	free(blob);
}

void blob_flow_limit(struct blob_flow *blob, u32 start, u32 end)
{
	blob->end = MIN(end, blob->size);
	blob->start = MIN(start, blob->end);
}

/* Gives the rule to the bytes from `start` on, up to `end` or to one that has a rule. */
static void set_rule(struct blob_flow *blob, u32 start, u32 end, u16 rule)
{
	for (u16 *at = blob->rule_at + start, *stop = blob->rule_at + end; at < stop && !*at; at++)
		*at = rule;
}

static void keep_visit(struct blob_flow *blob, const struct flow_visit *visit)
{
	enum operation operation = visit->node.instruction.operation;
	u16 rule = rule_of_state(blob, visit->path.state, false);
	u32 end = visit->node.next;

	/* A return itself tells where the return address is, even where the flow has lost it. */
	if (operation == OP_RETURN && !blob->rules.items[rule].rule.how[HOTSPOT_RETURN_ADDRESS])
		rule = rule_of_entry(blob, ENTRY_CALLED);
	/* A return address is looked up one byte early, and needs the state after the call. */
	if (operation == OP_CALL)
		set_rule(blob, end - 1, end, rule_of_state(blob, visit->state_after, true));
	set_rule(blob, visit->place, end, rule);
}

/* Follows the code and keeps its rules. Keeps none, and returns false, if a guess is refuted. */
static bool follow(struct blob_flow *blob, u32 offset, const struct frame_state *state,
		   bool is_guess)
{
	blob->is_guess = is_guess;
	blob->rule_of_state.count = 0;
	if (!flow_run(&blob->flow, offset, state) && is_guess)
		return false;
	vec_for_each(visit, &blob->flow.visits) {
		if (!visit->is_pending)
			keep_visit(blob, visit);
	}
	return true;
}

static bool follow_entry(struct blob_flow *blob, u32 offset, enum entry_kind entry, bool is_guess)
{
	struct frame_state state = machine_entry_state(entry, &blob->traits);

	return follow(blob, offset, &state, is_guess);
}

static bool can_start_at(const struct blob_flow *blob, u32 offset)
{
	struct instruction in;

	if (!lacks_rule(blob, offset))
		return false;
	machine_decode(blob->code, offset, blob->end, &in);
	return in.operation != OP_INVALID;
}

void blob_flow_from(struct blob_flow *blob, u32 offset, enum entry_kind entry)
{
	if (can_start_at(blob, offset))
		follow_entry(blob, offset, entry, false);
}

void blob_flow_from_frame(struct blob_flow *blob, u32 offset, u32 frame_words)
{
	struct frame_state state = machine_entry_state(
		ENTRY_FRAME, &(struct blob_traits){ .frame_words = frame_words });

	if (can_start_at(blob, offset))
		follow(blob, offset, &state, false);
}

void blob_flow_from_gaps(struct blob_flow *blob, enum entry_kind entry)
{
	for (u32 at = next_gap(blob, blob->start); at < blob->end; at = next_gap(blob, at + 1))
		blob_flow_from(blob, at, entry);
}

void blob_flow_try_function(struct blob_flow *blob, u32 offset)
{
	if (can_start_at(blob, offset))
		follow_entry(blob, offset, ENTRY_CALLED, true);
}

void blob_flow_from_stubs(struct blob_flow *blob)
{
	/* These are the surest entries, and they keep tables of data from leading a flow astray. */
	for (u32 at = blob->start; at < blob->end; at++) {
		if (code_builds_frame(blob->code + at, blob->end - at))
			blob_flow_try_function(blob, at);
	}
	for (u32 at = blob->start; at < blob->end; at++) {
		if (can_start_at(blob, at) && !follow_entry(blob, at, ENTRY_CALLED, true) &&
		    !follow_entry(blob, at, ENTRY_FP_FRAME, true) &&
		    !follow(blob, at, &blob->at_indirect_jump, true))
			follow_entry(blob, at, ENTRY_LOST, false);
	}
}

void blob_flow_fill(struct blob_flow *blob, enum entry_kind entry)
{
	u16 rule = rule_of_entry(blob, entry);

	for (u32 at = next_gap(blob, blob->start); at < blob->end; at = next_gap(blob, at + 1))
		blob->rule_at[at] = rule;
}

void blob_flow_rows(const struct blob_flow *blob, row_list *rows)
{
	const u16 *rule_at = blob->rule_at;

	for (size_t at = 0, size = blob->size; at <= size;) {
		u16 rule = rule_at[at];
		struct hotspot_row row = blob->rules.items[rule];

		row.start |= at << HOTSPOT_ROW_SHIFT;
		vec_push(rows, row);
		while (at <= size && rule_at[at] == rule)
			at++;
	}
}
