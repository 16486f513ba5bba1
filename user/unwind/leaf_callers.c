#include "unwind/leaf_callers.h"

#include "arch/elf_machine.h"
#include "arch/flow.h"
#include "hash.h"

#define CALL_SIZE 4 /* of the instruction, wherever calls use a link register */
/* Of the instructions that are followed from a function's entry. */
#define CALLER_PLACE_LIMIT 16384
#define LEAF_PLACE_LIMIT 256
#define STEPS_PER_PLACE 8
#define ONE_OF_SEVERAL (1ULL << 63) /* in a cached address */

/* Follows code from an entry, through tail calls too, so it needs no bounds of functions. */
struct exploration {
	const struct memory *memory;
	struct flow flow;
	bool stops_at_calls;
	struct hashmap places; /* by address, plus 1. They are numbered as they are met */
	VEC(u64) addresses;
};

static void exploration_deinit(struct exploration *exploration)
{
	flow_deinit(&exploration->flow);
	hashmap_deinit(&exploration->places);
	vec_free(&exploration->addresses);
}

static struct instruction decode(const struct memory *memory, u64 address)
{
	u32 word = memory_u32(memory, address);

	return instruction_decode((const u8 *)&word, sizeof(word), address);
}

/* Where a call or jump to `address` arrives. An entry of a PLT that has been used is bound. */
static u64 past_plt(const struct memory *memory, u64 address)
{
	u8 code[PLT_ENTRY_SIZE_LIMIT];
	u64 slot = 0;

	if (!memory_read(memory, address, code, sizeof(code)))
		slot = machine_plt_slot(code, sizeof(code), address);
	return slot ? memory_u64(memory, slot) : address;
}

static u32 place_of(struct exploration *exploration, u64 address)
{
	struct hashmap_entry *place = hashmap_put(&exploration->places, address);

	if (!place->value) {
		vec_push(&exploration->addresses, address);
		place->value = exploration->addresses.count;
	}
	exploration->flow.failed |= place->value > exploration->flow.place_count;
	return exploration->flow.failed ? NO_PLACE : place->value - 1;
}

static bool enter(void *context, u32 place, const struct flow_path *path UNUSED,
		  struct flow_node *node)
{
	struct exploration *exploration = context;
	const struct instruction *in = &node->instruction;

	if (place == NO_PLACE)
		return false;
	node->instruction = decode(exploration->memory, exploration->addresses.items[place]);
	node->next = place_of(exploration, in->address + in->size);
	node->target = NO_PLACE;
	if (in->operation == OP_JUMP || in->operation == OP_BRANCH)
		node->target = place_of(exploration, past_plt(exploration->memory, in->target));
	return true;
}

/* What follows a call that does not return belongs to another path, which has been there. */
static bool join(void *context, const struct flow_visit *visit, const struct flow_path *path)
{
	const struct flow *flow = &((struct exploration *)context)->flow;

	return frame_states_agree(flow_state(flow, visit->path.state),
				  flow_state(flow, path->state));
}

static enum flow_advice leave(void *context, const struct flow_visit *visit,
			      struct flow_path *path UNUSED)
{
	if (visit->node.instruction.operation != OP_CALL)
		return FLOW_GO_ON;
	return ((struct exploration *)context)->stops_at_calls ? FLOW_STOP : FLOW_GO_ON_LAST;
}

/* False if a limit has kept it from some of the code. */
static bool explore(struct exploration *exploration, u64 entry, u32 place_limit)
{
	static const struct flow_policy policy = { enter, join, leave };
	struct frame_state state = frame_state_at_entry();

	flow_init(&exploration->flow, &policy, exploration, place_limit,
		  (u64)place_limit * STEPS_PER_PLACE);
	return flow_run(&exploration->flow,
			place_of(exploration, past_plt(exploration->memory, entry)), &state);
}

/* Whether the code at `entry` gets to `pc` without a call, and so with the link register intact. */
static bool leads_to(const struct memory *memory, u64 entry, u64 pc)
{
	CLEANUP(exploration_deinit)
	struct exploration leaf = { .memory = memory, .stops_at_calls = true };
	const struct hashmap_entry *place;

	explore(&leaf, entry, LEAF_PLACE_LIMIT);
	place = hashmap_find(&leaf.places, pc);
	return place && flow_visit_at(&leaf.flow, place->value - 1);
}

static bool has_return_address_at(const struct frame_state *state, u64 distance)
{
	struct value slot = value_plus(state->registers[REG_SP], (s64)distance);

	return value_equals(frame_state_load(state, slot), value_of(VALUE_RETURN_ADDRESS));
}

/* The address after the call by which the function at `entry` gets to `pc`, as it is cached. */
static u64 find_call(const struct memory *memory, u64 entry, u64 pc, u64 distance)
{
	CLEANUP(exploration_deinit) struct exploration caller = { .memory = memory };
	bool may_have_more = !explore(&caller, entry, CALLER_PLACE_LIMIT);
	u64 found = 0;

	vec_for_each(visit, &caller.flow.visits) {
		const struct frame_state *state = flow_state(&caller.flow, visit->path.state);
		const struct instruction *in = &visit->node.instruction;

		if (!has_return_address_at(state, distance))
			continue;
		/* The cases of a jump table are not followed. */
		may_have_more |=
			in->operation == OP_JUMP_INDIRECT && !frame_state_has_entry_height(state);
		if (in->operation != OP_CALL || !in->target || !leads_to(memory, in->target, pc))
			continue;
		may_have_more |= found != 0;
		found = in->address + in->size;
	}
	return found && may_have_more ? found | ONE_OF_SEVERAL : found;
}

struct leaf_return leaf_callers_try(struct leaf_callers *callers, u64 pc, u64 word, u64 distance)
{
	const struct memory *memory = &callers->process->memory;
	u64 key = (pc * HASH_GOLDEN_RATIO + word) * HASH_SPLITMIX + distance;
	struct hashmap_entry *entry = hashmap_find(&callers->known, key);
	struct instruction call;

	if (!entry) {
		if (word % CALL_SIZE || !process_find_mapping(callers->process, word, -1ULL))
			return (struct leaf_return){ 0 };
		call = decode(memory, word - CALL_SIZE);
		entry = hashmap_put(&callers->known, key);
		if (call.operation == OP_CALL && call.target)
			entry->value = find_call(memory, call.target, pc, distance);
	}
	return (struct leaf_return){ entry->value & ~ONE_OF_SEVERAL,
				     entry->value & ONE_OF_SEVERAL };
}

void leaf_callers_deinit(struct leaf_callers *callers)
{
	hashmap_deinit(&callers->known);
}
