#include "runtime/v8/frame_flow.h"

#include "arch/flow.h"

#define STEP_LIMIT (1 << 16)

struct search {
	struct flow flow; /* its places are the bytes of the code */
	const u8 *code;
	u32 size, offset;
	enum v8_frame_state found;
	u32 at_indirect_jumps; /* a bit for each v8_frame_state that one of them has */
};

static enum v8_frame_state frame_on(const struct search *search, const struct flow_path *path)
{
	return frame_state_has_entry_height(flow_state(&search->flow, path->state))
		       ? V8_FRAME_IS_ABSENT
		       : V8_FRAME_IS_BUILT;
}

static bool on_enter(void *context, u32 place, const struct flow_path *path, struct flow_node *out)
{
	struct search *search = context;
	struct instruction *in = &out->instruction;

	if (place == search->offset) {
		search->found = frame_on(search, path);
		search->flow.failed = true; /* which ends the run */
	}
	if (place >= search->size)
		return false;
	instruction_decode_into(search->code + place, search->size - place, place, in);
	out->next = place + in->size;
	out->target = in->target < search->size ? in->target : NO_PLACE;
	return in->operation != OP_INVALID;
}

/* All paths to an instruction agree on the frame, so the first one tells. */
static bool on_join(void *context UNUSED, const struct flow_visit *visit UNUSED,
		    const struct flow_path *path UNUSED)
{
	return false;
}

static enum flow_advice on_leave(void *context, const struct flow_visit *visit,
				 struct flow_path *path)
{
	struct search *search = context;
	enum operation operation = visit->node.instruction.operation;

	if (operation == OP_JUMP_INDIRECT || operation == OP_JUMP_IMPORT)
		search->at_indirect_jumps |= 1U << frame_on(search, path);
	/* A call to a trap does not return, and the next trap's code follows it. */
	return operation == OP_CALL ? FLOW_GO_ON_LAST : FLOW_GO_ON;
}

static const struct flow_policy policy = { on_enter, on_join, on_leave };

enum v8_frame_state v8_frame_at(const u8 *code, u32 size, u32 offset)
{
	struct search search = { .code = code, .size = size, .offset = offset };
	struct frame_state entry = frame_state_at_entry();
	bool complete;

	flow_init(&search.flow, &policy, &search, size, STEP_LIMIT);
	complete = flow_run(&search.flow, 0, &entry);
	flow_deinit(&search.flow);
	if (search.found || !complete)
		return search.found;
	/* Only a switch leads there, or an exception, whose handler has the frame. */
	if (!(search.at_indirect_jumps & 1U << V8_FRAME_IS_ABSENT))
		return V8_FRAME_IS_BUILT;
	return search.at_indirect_jumps & 1U << V8_FRAME_IS_BUILT ? V8_FRAME_IS_UNKNOWN
								  : V8_FRAME_IS_ABSENT;
}
