#include "unwind/frame_sizes.h"

#include "arch/flow.h"

#define UNKNOWN_SIZE (-1)
#define FUNCTION_SIZE_LIMIT (1 << 20)
#define STEP_LIMIT (1 << 20)

struct function {
	u8 *code;
	u64 start, size;
	u64 wanted; /* an address in the instruction that is asked about */
};

static struct instruction decode(const struct function *function, u64 offset)
{
	return instruction_decode(function->code + offset, function->size - offset,
				  function->start + offset);
}

/* A place is an offset in the function. */
static u32 place_of(const struct function *function, u64 address)
{
	return address - function->start < function->size ? address - function->start : NO_PLACE;
}

static bool enter(void *context, u32 place, const struct flow_path *path UNUSED,
		  struct flow_node *node)
{
	if (place == NO_PLACE)
		return false;
	node->instruction = decode(context, place);
	node->next = place_of(context, node->instruction.address + node->instruction.size);
	node->target = place_of(context, node->instruction.target);
	return true;
}

/* A call that does not return may be followed by any code, which a surer path has reached. */
static bool join(void *context UNUSED, const struct flow_visit *visit, const struct flow_path *path)
{
	return !flow_path_follows_doubtful_call(path) || visit->path.doubtful_call == path->from;
}

static enum flow_advice leave(void *context UNUSED, const struct flow_visit *visit,
			      struct flow_path *path UNUSED)
{
	return visit->node.instruction.operation == OP_CALL ? FLOW_GO_ON_LAST : FLOW_GO_ON;
}

static s64 size_in_state(const struct frame_state *state)
{
	struct value fp = state->registers[REG_FP], sp = state->registers[REG_SP];

	return fp.symbol == sp.symbol && fp.offset >= sp.offset ? fp.offset - sp.offset
								: UNKNOWN_SIZE;
}

/* The state before the wanted instruction, or NULL if the last run did not come there. */
static const struct frame_state *wanted_state(const struct flow *flow)
{
	const struct function *function = flow->context;

	vec_for_each(visit, &flow->visits) {
		if (function->wanted - visit->node.instruction.address <
		    visit->node.instruction.size)
			return flow_state(flow, visit->path.state);
	}
	return NULL;
}

/* The state in which the last run met jump tables. False if it met none, or they disagree. */
static bool state_at_jump_tables(const struct flow *flow, struct frame_state *out)
{
	s64 size = UNKNOWN_SIZE;

	vec_for_each(visit, &flow->visits) {
		const struct frame_state *state = flow_state(flow, visit->path.state);

		if (visit->node.instruction.operation != OP_JUMP_INDIRECT ||
		    frame_state_has_entry_height(state))
			continue;
		if (size_in_state(state) < 0 || (size >= 0 && size != size_in_state(state)))
			return false;
		size = size_in_state(state);
		*out = *state;
	}
	return size >= 0;
}

/*
 * The cases of a `switch` are reached through a table, in the state of its jump. Any code that no
 * instruction falls into may be one. If one of them moves the stack pointer for good, nothing is
 * known of the others.
 */
static s64 size_in_a_case(struct flow *flow, const struct frame_state *at_table)
{
	const struct function *function = flow->context;
	AUTO_FREE bool *reached = xcalloc(function->size, sizeof(*reached));
	struct instruction in;
	s64 size = UNKNOWN_SIZE;

	for (u64 offset = 0; offset < function->size; offset += in.size) {
		const struct frame_state *wanted;

		in = decode(function, offset);
		if (offset && (reached[offset] || in.operation == OP_PADDING))
			continue;
		if (offset && !flow_run(flow, offset, at_table))
			return UNKNOWN_SIZE;
		vec_for_each(visit, &flow->visits) {
			reached[visit->place] = true;
			if (flow_state(flow, visit->state_after)->registers[REG_SP].symbol !=
				    at_table->registers[REG_SP].symbol &&
			    offset)
				return UNKNOWN_SIZE;
		}
		wanted = wanted_state(flow);
		if (wanted &&
		    (size_in_state(wanted) < 0 || (size >= 0 && size != size_in_state(wanted))))
			return UNKNOWN_SIZE;
		size = wanted ? size_in_state(wanted) : size;
	}
	return size;
}

static s64 analyze(struct function *function)
{
	static const struct flow_policy policy = { enter, join, leave };
	struct frame_state state = frame_state_at_entry();
	CLEANUP(flow_deinit) struct flow flow;

	flow_init(&flow, &policy, function, function->size, STEP_LIMIT);
	if (!flow_run(&flow, 0, &state))
		return UNKNOWN_SIZE;
	if (state_at_jump_tables(&flow, &state))
		return size_in_a_case(&flow, &state);
	return wanted_state(&flow) ? size_in_state(wanted_state(&flow)) : UNKNOWN_SIZE;
}

/* Code with no unwind tables may still have symbols. */
static bool find_bounds(struct object *object, u64 address, u64 *start, u64 *end)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };

	if (object_function_bounds(object, address, start, end))
		return true;
	object_symbolize_loaded(object, address, &list);
	*start = list.code_start;
	*end = list.code_start + list.code_size;
	return address >= *start && address < *end;
}

static s64 find_size(const struct process *process, u64 address)
{
	const struct mapping *mapping = process_find_mapping(process, address, -1ULL);
	struct function function = { .wanted = mapping ? address - mapping->bias : 0 };
	AUTO_FREE u8 *code = NULL;
	u64 end;

	if (!mapping || !mapping->object ||
	    !find_bounds(mapping->object, function.wanted, &function.start, &end) ||
	    end - function.start > FUNCTION_SIZE_LIMIT)
		return UNKNOWN_SIZE;
	function.size = end - function.start;
	function.code = code = xcalloc(function.size, 1);
	if (object_read(mapping->object, function.start, code, function.size))
		return UNKNOWN_SIZE;
	return analyze(&function);
}

s64 frame_sizes_find(struct frame_sizes *sizes, u64 address)
{
	struct hashmap_entry *entry = hashmap_find(&sizes->known, address);

	if (!entry) {
		entry = hashmap_put(&sizes->known, address);
		entry->value = find_size(sizes->process, address);
	}
	return (s64)entry->value;
}

void frame_sizes_deinit(struct frame_sizes *sizes)
{
	hashmap_deinit(&sizes->known);
}
