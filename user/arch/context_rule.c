/*
 * After a switch of stacks, what came before says nothing about the frame. So this runs the code
 * forwards to its last jump, and expresses the registers there by those of now.
 */
#include "arch/context_rule.h"

#include "arch/rule.h"
#include "base/util.h"

#define STORE_LIMIT (2 * SAVED_COUNT + 4)

struct machine {
	struct term registers[REG_COUNT];
	struct {
		struct term address, content;
	} stores[STORE_LIMIT];
	size_t store_count;
};

static const struct term unknown;

static bool is_term(struct term term, enum term_kind kind, u8 reg, s64 offset)
{
	return term.kind == kind && term.reg == reg && term.offset == offset;
}

static struct term sum(const struct machine *machine, u8 reg, s64 offset)
{
	struct term term = reg == NO_REGISTER ? unknown : machine->registers[reg];

	term.offset += offset;
	return term.kind == TERM_SUM || !offset ? term : unknown;
}

static struct term load(const struct machine *machine, struct term address)
{
	if (address.kind != TERM_SUM || machine->store_count == STORE_LIMIT)
		return unknown;
	for (size_t i = machine->store_count; i--;) {
		if (is_term(machine->stores[i].address, TERM_SUM, address.reg, address.offset))
			return machine->stores[i].content;
	}
	address.kind = TERM_LOAD;
	return address;
}

static void store(struct machine *machine, struct term address, struct term content)
{
	if (machine->store_count == STORE_LIMIT)
		return;
	machine->stores[machine->store_count].address = address;
	machine->stores[machine->store_count++].content = content;
}

/* The operand of a push or of an indirect jump. */
static struct term operand(const struct machine *machine, const struct instruction *in)
{
	return in->from != NO_REGISTER ? machine->registers[in->from]
				       : load(machine, sum(machine, in->to, in->offset));
}

static struct term pop(struct machine *machine)
{
	struct term top = load(machine, machine->registers[REG_SP]);

	machine->registers[REG_SP] = sum(machine, REG_SP, 8);
	return top;
}

static void step(struct machine *machine, const struct instruction *in)
{
	struct term *registers = machine->registers, result = unknown, second;

	switch (in->operation) {
	case OP_PUSH:
		store(machine, sum(machine, REG_SP, -8), operand(machine, in));
		registers[REG_SP] = sum(machine, REG_SP, -8);
		return;
	case OP_STORE:
		store(machine, sum(machine, in->to, in->offset), sum(machine, in->from, 0));
		if (in->is_pair)
			store(machine, sum(machine, in->to, in->offset + 8),
			      sum(machine, in->second, 0));
		registers[in->to] = sum(machine, in->to, in->advance);
		return;
	case OP_POP:
		result = pop(machine);
		break;
	case OP_SUM:
		result = sum(machine, in->from, in->offset);
		break;
	case OP_LOAD:
		result = load(machine, sum(machine, in->from, in->offset));
		second = load(machine, sum(machine, in->from, in->offset + 8LL));
		registers[in->from] = sum(machine, in->from, in->advance);
		if (in->is_pair && in->second != NO_REGISTER)
			registers[in->second] = second;
		break;
	case OP_EXCHANGE:
		result = registers[in->from];
		registers[in->from] = registers[in->to];
		break;
	case OP_SYSCALL:
		registers[CALL_RESULT] = unknown;
		break;
	case OP_LEAVE:
		registers[REG_SP] = registers[REG_FP];
		registers[REG_FP] = pop(machine);
		return;
	default:
		break;
	}
	if (in->to != NO_REGISTER)
		registers[in->to] = result;
	for (u32 writes = in->writes; writes; writes &= writes - 1)
		registers[__builtin_ctz(writes)] = unknown;
}

static bool set_destination(struct cfi_rule *rule, struct term pc, struct term sp)
{
	if (pc.kind == TERM_SUM && !pc.offset) {
		cfi_rule_set_return_register(rule, pc.reg);
	} else if (HAS_LINK_REGISTER || sp.kind == TERM_LOAD ||
		   !is_term(pc, TERM_LOAD, sp.reg, sp.offset - ARCH_ENTRY_HEIGHT)) {
		rule->loads_pc = true;
		rule->other_register = pc.reg;
		rule->addend = (s16)pc.offset;
		return pc.kind == TERM_LOAD && rule->addend == pc.offset;
	}
	return true;
}

struct cfi_rule context_rule(const struct instruction *path, size_t count, enum cfi_kind kind)
{
	const struct instruction *last = &path[count - 1];
	struct cfi_rule rule = cfi_rule_of_kind(kind);
	struct machine machine = { 0 };
	struct term pc = unknown, sp;

	for (int reg = 0; reg < REG_COUNT; reg++)
		machine.registers[reg] = (struct term){ TERM_SUM, reg, 0 };
	for (const struct instruction *in = path; in < last; in++)
		step(&machine, in);
	if (instruction_falls_through(last)) {
		step(&machine, last);
		rule.skips = true;
		rule.addend = (s16)(last->address + last->size - path->address);
	} else {
		bool pops = last->operation == OP_RETURN && last->from == NO_REGISTER;

		pc = pops ? pop(&machine) : operand(&machine, last);
	}
	sp = machine.registers[REG_SP];
	rule.cfa_register = sp.reg;
	rule.offset = (s32)sp.offset;
	rule.loads_sp = sp.kind == TERM_LOAD;
	/* The frame pointer matters most, so it chooses last. */
	for (int i = SAVED_COUNT; i--;) {
		struct term saved = machine.registers[SAVED_REGISTER(i)];

		if (saved.kind != TERM_UNKNOWN && !is_term(saved, TERM_SUM, SAVED_REGISTER(i), 0))
			rule.other_register = saved.reg;
	}
	if (sp.kind == TERM_UNKNOWN || rule.offset != sp.offset ||
	    (!rule.skips && !set_destination(&rule, pc, sp)))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	for (int i = 0; i < SAVED_COUNT; i++) {
		struct term saved = machine.registers[SAVED_REGISTER(i)];

		if (saved.kind == TERM_LOAD && saved.reg == rule.other_register)
			rule.saved[i] = cfi_slot_at(saved.offset);
		else if (!is_term(saved, TERM_SUM, SAVED_REGISTER(i), 0))
			rule.saved[i] = !i && is_term(saved, TERM_SUM, rule.other_register, 0)
						? CFI_IN_OTHER
						: CFI_LOST;
	}
	context_rule_complete(&rule, machine.registers);
	return rule;
}

static bool is_in_frame(struct value value)
{
	return value.symbol == VALUE_CALLER_SP && value.offset < 0;
}

/* uw_init_context_1(context, __builtin_dwarf_cfa(), __builtin_return_address(0)) */
struct value unwinder_own_context(const struct frame_state *state)
{
	const struct value *r = state->registers;

	return is_in_frame(r[CALL_ARGUMENT(0)]) &&
			       value_equals(r[CALL_ARGUMENT(1)], value_of(VALUE_CALLER_SP)) &&
			       value_equals(r[CALL_ARGUMENT(2)], value_of(VALUE_RETURN_ADDRESS))
		       ? r[CALL_ARGUMENT(0)]
		       : value_of(VALUE_UNKNOWN);
}

/* uw_install_context_1(current, target) */
struct value unwinder_handler_context(const struct frame_state *state, struct value own)
{
	const struct value *r = state->registers;

	return value_equals(r[CALL_ARGUMENT(0)], own) && is_in_frame(r[CALL_ARGUMENT(1)])
		       ? r[CALL_ARGUMENT(1)]
		       : value_of(VALUE_UNKNOWN);
}
