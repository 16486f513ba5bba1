#include "object/x86_state.h"

#include "object/machine.h"

#define OFFSET_LIMIT (1 << 26)
#define CALL_WRITES (0xffff & ~(SAVED_MASK | 1U << REG_SP))
#define SYSCALL_WRITES (1U << REG_AX | 1U << REG_CX | 1U << REG_11)

static const struct value unknown;

static bool same(struct value a, struct value b)
{
	return a.kind == b.kind && a.offset == b.offset;
}

static bool is_address(struct value value)
{
	return value.kind == VALUE_STACK || value.kind == VALUE_ALIGNED;
}

static struct value callers(int saved_index)
{
	return (struct value){ VALUE_CALLERS, SAVED_REGISTER(saved_index) };
}

static struct value plus(struct value value, s64 addend)
{
	s64 offset = value.offset + addend;

	if (!addend)
		return value;
	if (!is_address(value) || llabs(offset) > OFFSET_LIMIT)
		return unknown;
	return (struct value){ value.kind, (s32)offset };
}

struct frame_state frame_state_at_entry(void)
{
	struct frame_state state = { .registers[REG_SP] = { VALUE_STACK, -8 } };

	for (int i = 0; i < SAVED_COUNT; i++)
		state.registers[SAVED_REGISTER(i)] = callers(i);
	return state;
}

s32 frame_state_height(const struct frame_state *state)
{
	struct value sp = state->registers[REG_SP];

	return sp.kind == VALUE_STACK ? -sp.offset : HEIGHT_UNKNOWN;
}

bool frame_state_is_restored(const struct frame_state *state)
{
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (!same(state->registers[SAVED_REGISTER(i)], callers(i)))
			return false;
	}
	return true;
}

static void store(struct frame_state *state, struct value at, struct value value)
{
	if (!is_address(at))
		return;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (same(state->saved_at[i], at))
			state->saved_at[i] = unknown;
		if (same(value, callers(i)) && !state->saved_at[i].kind)
			state->saved_at[i] = at;
	}
	if (same(state->link_at, at))
		state->link_at = state->link = unknown;
	if (at.kind == VALUE_ALIGNED && value.kind == VALUE_STACK && !state->link_at.kind) {
		state->link_at = at;
		state->link = value;
	}
}

static struct value load(const struct frame_state *state, struct value at)
{
	if (!is_address(at))
		return unknown;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (same(state->saved_at[i], at))
			return callers(i);
	}
	if (same(at, (struct value){ VALUE_STACK, -8 }))
		return (struct value){ VALUE_RETURN, 0 };
	return same(at, state->link_at) ? state->link : unknown;
}

static void pop(struct frame_state *state, u8 to)
{
	struct value *sp = &state->registers[REG_SP], value = load(state, *sp);

	/* What lies below the stack pointer may be overwritten at any time. */
	store(state, *sp, unknown);
	*sp = plus(*sp, 8);
	if (to != NO_REGISTER)
		state->registers[to] = value;
}

static void align_stack(struct frame_state *state)
{
	bool is_first = state->link_at.kind != VALUE_ALIGNED;

	for (int i = 0; i < REG_COUNT; i++)
		is_first &= state->registers[i].kind != VALUE_ALIGNED;
	state->registers[REG_SP] = is_first ? (struct value){ VALUE_ALIGNED, 0 } : unknown;
}

/* A call overwrites what the function has kept below its stack pointer, or has let go of. */
static void forget_below_stack(struct frame_state *state)
{
	struct value sp = state->registers[REG_SP];

	for (int i = 0; i < SAVED_COUNT; i++) {
		if (state->saved_at[i].kind == sp.kind && state->saved_at[i].offset < sp.offset)
			state->saved_at[i] = unknown;
	}
}

void frame_state_step(struct frame_state *state, const struct instruction *in)
{
	struct value *registers = state->registers, *sp = &registers[REG_SP];
	struct value from = in->from == NO_REGISTER ? unknown : registers[in->from];
	u32 writes = in->writes;

	switch (in->operation) {
	case OP_PUSH:
		*sp = plus(*sp, -8);
		store(state, *sp, from);
		break;
	case OP_POP:
		pop(state, in->to);
		break;
	case OP_LEAVE:
		*sp = registers[REG_FP];
		pop(state, REG_FP);
		break;
	case OP_SUM:
		registers[in->to] = plus(from, in->value);
		break;
	case OP_LOAD:
		registers[in->to] = load(state, plus(from, in->value));
		break;
	case OP_STORE:
		store(state, plus(registers[in->to], in->value), from);
		break;
	case OP_ALIGN_STACK:
		align_stack(state);
		break;
	case OP_CLEAR_FP:
		/* The ABI's mark of an outermost frame, as the child of clone sets it. */
		state->is_root |= state->made_syscall && same(registers[REG_FP], callers(0)) &&
				  !state->saved_at[0].kind;
		break;
	case OP_SYSCALL:
		state->made_syscall = true;
		writes = SYSCALL_WRITES;
		break;
	case OP_CALL:
		forget_below_stack(state);
		writes = CALL_WRITES;
		break;
	default:
		break;
	}
	for (; writes; writes &= writes - 1)
		registers[__builtin_ctz(writes)] = unknown;
}

bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b)
{
	if (a->is_root || b->is_root)
		return a->is_root == b->is_root;
	if (same(a->registers[REG_SP], b->registers[REG_SP]))
		return true;
	/* After alloca only the frame pointer does. */
	return is_address(a->registers[REG_FP]) && same(a->registers[REG_FP], b->registers[REG_FP]);
}

static bool merge_values(struct value *values, const struct value *others, size_t count)
{
	bool changed = false;

	for (size_t i = 0; i < count; i++) {
		if (values[i].kind && !same(values[i], others[i])) {
			values[i] = unknown;
			changed = true;
		}
	}
	return changed;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
	bool changed = merge_values(state->registers, other->registers, REG_COUNT);

	changed |= merge_values(state->saved_at, other->saved_at, SAVED_COUNT);
	if (state->link_at.kind &&
	    !(same(state->link_at, other->link_at) && same(state->link, other->link))) {
		state->link_at = state->link = unknown;
		changed = true;
	}
	return changed;
}

static bool count_from(const struct frame_state *state, u8 reg, struct cfi_rule *rule)
{
	if (state->registers[reg].kind != VALUE_STACK)
		return false;
	rule->kind = CFI_OFFSET;
	rule->cfa_register = reg;
	rule->offset = -state->registers[reg].offset;
	return true;
}

static bool follow_link(const struct frame_state *state, u8 reg, struct cfi_rule *rule)
{
	if (state->registers[reg].kind != VALUE_ALIGNED || !state->link_at.kind ||
	    abs(state->link.offset) > INT16_MAX)
		return false;
	rule->kind = state->saved_at[0].kind == VALUE_ALIGNED ? CFI_REALIGNED : CFI_DEREF;
	rule->cfa_register = reg;
	rule->offset = state->link_at.offset - state->registers[reg].offset;
	rule->addend = (s16)-state->link.offset;
	return true;
}

static bool find_cfa(const struct frame_state *state, struct cfi_rule *rule)
{
	/* A true frame pointer holds on every path, also on those that were not followed. */
	if (same(state->registers[REG_FP], state->saved_at[0]) && count_from(state, REG_FP, rule))
		return true;
	if (count_from(state, REG_SP, rule) || follow_link(state, REG_FP, rule) ||
	    follow_link(state, REG_SP, rule))
		return true;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (count_from(state, SAVED_REGISTER(i), rule))
			return true;
	}
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (count_from(state, reg, rule))
			return true;
	}
	return false;
}

static s8 find_saved(const struct frame_state *state, int i, const struct cfi_rule *rule)
{
	struct value at = state->saved_at[i];

	if (same(state->registers[SAVED_REGISTER(i)], callers(i)) &&
	    (at.kind != VALUE_STACK || -at.offset > frame_state_height(state) ||
	     rule->kind == CFI_REALIGNED))
		return CFI_SAME;
	if (rule->kind == CFI_REALIGNED && at.kind == VALUE_ALIGNED)
		return cfi_slot_at(at.offset - state->registers[rule->cfa_register].offset);
	if (rule->kind != CFI_REALIGNED && at.kind == VALUE_STACK)
		return cfi_slot_at(at.offset);
	return CFI_LOST;
}

struct cfi_rule frame_state_rule(const struct frame_state *state)
{
	struct cfi_rule rule = { 0 };

	if (state->is_root)
		return cfi_rule_of_kind(CFI_ROOT);
	if (!find_cfa(state, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	/* The return address has been popped, as in vfork. */
	if (frame_state_height(state) < 8) {
		for (int reg = 0; reg < REG_COUNT; reg++) {
			if (state->registers[reg].kind == VALUE_RETURN)
				rule.ra_register = reg + 1;
		}
		if (!rule.ra_register)
			return cfi_rule_of_kind(CFI_UNSUPPORTED);
	}
	for (int i = 0; i < SAVED_COUNT; i++)
		rule.saved[i] = find_saved(state, i, &rule);
	return rule;
}

bool frame_state_fits(const struct frame_state *state, const struct cfi_rule *rule)
{
	struct cfi_rule own = { .kind = state->is_root ? CFI_ROOT : CFI_NONE };

	if (rule->kind == CFI_OFFSET)
		count_from(state, rule->cfa_register, &own);
	else if (rule->kind == CFI_DEREF || rule->kind == CFI_REALIGNED)
		follow_link(state, rule->cfa_register, &own);
	return own.kind == rule->kind && own.offset == rule->offset && own.addend == rule->addend;
}
