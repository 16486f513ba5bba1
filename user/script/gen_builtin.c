/* Code for the builtins that give a number or nothing. */
#include "script/builtin.h"
#include "script/gen.h"

#define KSTACK_BYTES (SCRIPT_KSTACK_FRAMES * 8)
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static void gen_ustack(struct generator *g)
{
	label_t known = asm_label(g->as);

	asm_load(g->as, R0, R_FRAME, FRAME_USTACK);
	asm_branch_imm(g->as, BPF_JNE, R0, 0, known);
	gen_cookie(g);
	asm_call_external(g->as, EXTERNAL_USTACK);
	asm_store(g->as, R_FRAME, FRAME_USTACK, R0);
	asm_place(g->as, known);
}

/*
 * r0 = a hash of the kernel stack, under which its frames are stored. A stack-trace map would do
 * that in one call, but it drops every stack whose bucket is taken, long before it is full.
 */
static void gen_kstack(struct generator *g)
{
	struct assembler *as = g->as;
	int frames = gen_reserve(g, KSTACK_BYTES);

	asm_move(as, R1, R_CONTEXT);
	asm_address(as, R2, R_FRAME, frames);
	asm_constant(as, R3, KSTACK_BYTES);
	asm_constant(as, R4, 0);
	asm_call(as, BPF_FUNC_get_stack);

	/* The helper zeroes what it does not fill, so the empty stack hashes to 0. */
	asm_constant(as, R0, 0);
	asm_constant(as, R2, HASH_MULTIPLIER);
	for (int at = KSTACK_BYTES - 8; at >= 0; at -= 8) {
		asm_load(as, R1, R_FRAME, frames + at);
		asm_alu(as, BPF_XOR, R0, R1);
		asm_alu(as, BPF_MUL, R0, R2);
	}
	asm_store(as, R_FRAME, FRAME_WORD, R0);

	label_t stored = asm_label(as);

	asm_map(as, R1, SLOT_KSTACKS);
	asm_address(as, R2, R_FRAME, FRAME_WORD);
	asm_call(as, BPF_FUNC_map_lookup_elem);
	asm_branch_imm(as, BPF_JNE, R0, 0, stored);
	asm_map(as, R1, SLOT_KSTACKS);
	asm_address(as, R2, R_FRAME, FRAME_WORD);
	asm_address(as, R3, R_FRAME, frames);
	asm_constant(as, R4, BPF_NOEXIST);
	asm_call(as, BPF_FUNC_map_update_elem);
	asm_place(as, stored);
	asm_load(as, R0, R_FRAME, FRAME_WORD);
}

static void gen_event(struct generator *g, const struct action *action)
{
	struct assembler *as = g->as;
	int event = gen_reserve(g, 8);
	label_t sent = asm_label(as);

	asm_store_imm(as, R_FRAME, event, (s32)action->id);
	for (const struct node *value = action->values; value; value = value->next)
		gen_temporary(g, value);
	asm_map(as, R1, SLOT_EVENTS);
	asm_address(as, R2, R_FRAME, event);
	asm_constant(as, R3, g->frame_used - event);
	asm_constant(as, R4, 0);
	asm_call(as, BPF_FUNC_ringbuf_output);
	asm_branch_imm(as, BPF_JEQ, R0, 0, sent);
	gen_count(g, CONTROL(lost_events));
	asm_place(as, sent);
}

/* The flags stop the other probes at once, and hold even if the event finds no room. */
static void gen_exit(struct generator *g, const struct node *node)
{
	if (node->args) {
		gen_number(g, node->args);
		asm_store(g->as, R_CONTROL, CONTROL(exit_status), R0);
	}
	asm_store_imm(g->as, R_CONTROL, CONTROL(active), 0);
	asm_store_imm(g->as, R_CONTROL, CONTROL(exited), 1);
	gen_event(g, node->action);
	asm_jump(g->as, g->leave);
}

/* r0 = r0 != 0 */
static void gen_truth(struct assembler *as)
{
	label_t zero = asm_label(as);

	asm_move(as, R1, R0);
	asm_constant(as, R0, 0);
	asm_branch_imm(as, BPF_JEQ, R1, 0, zero);
	asm_constant(as, R0, 1);
	asm_place(as, zero);
}

static void gen_half(struct assembler *as, bool upper)
{
	if (upper)
		asm_alu_imm(as, BPF_RSH, R0, 32);
	else
		asm_extend(as, R0, 32, false);
}

void gen_builtin(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	const struct node *args = node->args;
	enum builtin_id id = node->builtin->id;

	switch (id) {
	case BUILTIN_HELPER:
		asm_call(as, node->builtin->helper);
		break;
	case BUILTIN_PID:
	case BUILTIN_TID:
		asm_call_external(as, EXTERNAL_PID_TID);
		gen_half(as, id == BUILTIN_PID);
		break;
	case BUILTIN_UID:
	case BUILTIN_GID:
		asm_call(as, BPF_FUNC_get_current_uid_gid);
		gen_half(as, id == BUILTIN_GID);
		break;
	case BUILTIN_CPID:
		asm_load(as, R0, R_CONTROL, CONTROL(child_pid));
		break;
	case BUILTIN_ELAPSED:
		asm_call(as, BPF_FUNC_ktime_get_boot_ns);
		asm_load(as, R1, R_CONTROL, CONTROL(start_ns));
		asm_alu(as, BPF_SUB, R0, R1);
		break;
	case BUILTIN_CALLID:
		gen_cookie(g);
		asm_call_external(as, EXTERNAL_CALL_ID);
		break;
	case BUILTIN_USTACK:
		gen_ustack(g);
		break;
	case BUILTIN_KSTACK:
		gen_kstack(g);
		break;
	case BUILTIN_STRNCMP:
		gen_string_difference(g, args, args->next, args->next->next->value);
		gen_truth(as);
		break;
	case BUILTIN_SAME_BITS:
		gen_number(g, args->next ?: args);
		break;
	case BUILTIN_HAS_KEY:
		gen_map_lookup(g, args);
		gen_truth(as);
		break;
	case BUILTIN_DELETE:
		gen_map_delete(g, args);
		break;
	case BUILTIN_ACTION:
		if (node->action->kind == ACTION_EXIT)
			gen_exit(g, node);
		else if (!node->action->absorbed)
			gen_event(g, node->action);
		break;
	default: /* strings and aggregates, which never come this way */
		break;
	}
}
