#include "runtime/hotspot/machine.h"

/* Symbols 1 to 4 are the values of a rule. Later ones are stack pointers of unknown height. */
#define SYMBOL_OF(value) ((value) + 1)
#define SYMBOL_THREAD SYMBOL_OF(HOTSPOT_VALUE_COUNT)
#define RED_ZONE 128

#define for_each_slot(slot, machine)                                                               \
	for (__auto_type slot = (machine)->slots; slot < (machine)->slots + MACHINE_SLOTS; slot++)

static const struct term unknown;

static struct term term_of(enum hotspot_value value)
{
	return (struct term){ SYMBOL_OF(value), 0 };
}

static struct term plus(struct term term, s32 offset)
{
	return term.symbol ? (struct term){ term.symbol, (s32)((u32)term.offset + offset) } : term;
}

static bool same(struct term a, struct term b)
{
	return a.symbol && a.symbol == b.symbol && a.offset == b.offset;
}

static struct term load(const struct machine *machine, struct term address)
{
	for_each_slot(slot, machine)
	{
		if (slot->content.symbol && same(slot->address, address))
			return slot->content;
	}
	return unknown;
}

static void store(struct machine *machine, struct term address, struct term content)
{
	struct slot *vacant = NULL;

	for_each_slot(slot, machine)
	{
		if (slot->content.symbol && same(slot->address, address)) {
			/* Stubs overwrite their return address to return somewhere else. */
			if (!slot->popped && same(slot->content, term_of(HOTSPOT_RETURN_ADDRESS)))
				return;
			slot->content = unknown;
		}
		if (!slot->content.symbol || (slot->popped && !vacant))
			vacant = slot;
	}
	if (vacant && address.symbol && content.symbol)
		*vacant = (struct slot){ address, content, false };
}

static void set_register(struct machine *machine, int reg, struct term value)
{
	if (reg == X86_NONE)
		return;
	if (reg == REG_SP && !value.symbol)
		value = (struct term){ ++machine->last_symbol, 0 };
	machine->registers[reg] = value;
	if (reg != REG_SP)
		return;
	for_each_slot(slot, machine) slot->popped |=
		slot->address.symbol == value.symbol && slot->address.offset < value.offset;
}

static void push(struct machine *machine, struct term value)
{
	set_register(machine, REG_SP, plus(machine->registers[REG_SP], -8));
	store(machine, machine->registers[REG_SP], value);
}

static void pop(struct machine *machine, int reg)
{
	struct term value = load(machine, machine->registers[REG_SP]);

	set_register(machine, REG_SP, plus(machine->registers[REG_SP], 8));
	set_register(machine, reg, value);
}

static void build_rbp_frame(struct machine *machine)
{
	push(machine, machine->registers[REG_FP]);
	machine->registers[REG_FP] = machine->registers[REG_SP];
}

void machine_start(struct machine *machine, enum flow_start start,
		   const struct flow_options *options)
{
	bool interpreter = start == FLOW_METHOD || start == FLOW_INTERPRETER;
	struct term *registers = machine->registers;

	*machine = (struct machine){ .last_symbol = SYMBOL_THREAD,
				     .caller_is_aligned = options->caller_is_aligned };
	set_register(machine, REG_SP, interpreter ? unknown : term_of(HOTSPOT_CALLER_SP));
	registers[REG_FP] = term_of(HOTSPOT_CALLER_FP);
	if (start == FLOW_THROWN) {
		registers[REG_DX] = term_of(HOTSPOT_RETURN_ADDRESS);
	} else if (start == FLOW_POLLED) {
		registers[REG_15] = (struct term){ SYMBOL_THREAD, 0 };
		store(machine, plus(registers[REG_15], (s32)options->thread_saved_pc),
		      term_of(HOTSPOT_RETURN_ADDRESS));
	} else if (start != FLOW_LOST) {
		push(machine, term_of(HOTSPOT_RETURN_ADDRESS));
	}

	if (start == FLOW_METHOD) {
		registers[REG_BX] = term_of(HOTSPOT_METHOD);
		registers[REG_13] = term_of(HOTSPOT_CALLER_SP);
	} else if (start == FLOW_FRAME) {
		push(machine, registers[REG_FP]);
		registers[REG_FP] = unknown;
		set_register(machine, REG_SP,
			     plus(term_of(HOTSPOT_CALLER_SP), -8 * (s32)options->frame_words));
	} else if (start == FLOW_RBP_FRAME || start == FLOW_INTERPRETER) {
		build_rbp_frame(machine);
		if (interpreter) {
			push(machine, term_of(HOTSPOT_CALLER_SP));
			push(machine, unknown);
			push(machine, term_of(HOTSPOT_METHOD));
		}
		set_register(machine, REG_SP, unknown);
	}
}

static bool clobber(struct machine *machine, u32 mask)
{
	bool changed = false;

	for (; mask; mask &= mask - 1) {
		changed |= machine->registers[__builtin_ctz(mask)].symbol != 0;
		set_register(machine, __builtin_ctz(mask), unknown);
	}
	return changed;
}

static void call(struct machine *machine)
{
	clobber(machine, 0xffff & ~(SAVED_MASK | 1U << REG_SP));
	for_each_slot(slot, machine)
	{
		if (slot->popped)
			slot->content = unknown;
	}
}

bool machine_run(struct machine *machine, const struct x86_instruction *instruction)
{
	struct term *registers = machine->registers;
	struct term reg = instruction->reg == X86_NONE ? unknown : registers[instruction->reg];
	struct term base = instruction->base == X86_NONE ? unknown : registers[instruction->base];
	struct term sum = plus(base, instruction->value);

	switch (instruction->operation) {
	case X86_LOAD:
		sum = load(machine, sum);
		/* fall through */
	case X86_MOVE:
		set_register(machine, instruction->reg, sum);
		return reg.symbol || sum.symbol;
	case X86_STORE:
		store(machine, sum, reg);
		return sum.symbol;
	case X86_EXCHANGE:
		set_register(machine, instruction->reg, base);
		set_register(machine, instruction->base, reg);
		return true;
	case X86_ALIGN:
		if (!machine->caller_is_aligned || reg.symbol != SYMBOL_OF(HOTSPOT_CALLER_SP) ||
		    instruction->value != -16)
			return clobber(machine, 1U << instruction->reg);
		reg.offset &= instruction->value;
		set_register(machine, instruction->reg, reg);
		return true;
	case X86_PUSH:
		push(machine, reg);
		return true;
	case X86_LEAVE:
		set_register(machine, REG_SP, registers[REG_FP]);
		pop(machine, REG_FP);
		return true;
	case X86_POP:
		pop(machine, instruction->reg);
		return true;
	case X86_CALL:
		call(machine);
		return true;
	default:
		return clobber(machine, instruction->clobbered);
	}
}

static void forget_copies_of_sp(struct machine *machine)
{
	struct term *registers = machine->registers, oldest = registers[REG_SP];

	/* Of the copies of rsp, only the one from before the paths parted is the same on all. */
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (registers[reg].symbol == oldest.symbol)
			oldest.offset = MAX(oldest.offset, registers[reg].offset);
	}
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (registers[reg].symbol == oldest.symbol && !same(registers[reg], oldest))
			registers[reg] = unknown;
	}
}

void machine_forget(struct machine *machine, u32 mask)
{
	if (mask & 1U << REG_SP)
		forget_copies_of_sp(machine);
	clobber(machine, mask);
}

bool machine_can_return(const struct machine *machine)
{
	return same(load(machine, machine->registers[REG_SP]), term_of(HOTSPOT_RETURN_ADDRESS));
}

bool machine_bears_out(const struct machine *machine, const struct hotspot_rule *rule)
{
	u8 how = rule->how[HOTSPOT_RETURN_ADDRESS];
	struct term term = machine->registers[how & 15];

	if (how & HOTSPOT_VIA_SLOT)
		term = load(machine, plus(machine->registers[REG_SP], (how & 15) * 8));
	term = plus(term, rule->words[HOTSPOT_RETURN_ADDRESS] * 8);
	return how &&
	       same(how & HOTSPOT_AT ? load(machine, term) : term, term_of(HOTSPOT_RETURN_ADDRESS));
}

/* The search for one value of a rule. */
struct search {
	const struct machine *machine;
	struct hotspot_rule *rule;
	enum hotspot_value value;
	/* A loop can push, so rsp is what the flow thinks only where there is no frame pointer. */
	int first, second;
};

static bool try_base(const struct search *search, struct term held, struct term term, u8 how)
{
	s64 bytes = (s64)term.offset - held.offset;

	if (held.symbol != term.symbol || bytes % 8 || bytes / 8 != (s16)(bytes / 8))
		return false;
	search->rule->how[search->value] = how;
	search->rule->words[search->value] = (s16)(bytes / 8);
	return true;
}

static bool try_register(const struct search *search, int reg, struct term term, u8 how)
{
	return try_base(search, search->machine->registers[reg], term, how | reg);
}

/* Code that moves rsp by an amount that varies pushes the old one. */
static bool try_pushed(const struct search *search, struct term term, u8 how)
{
	for (int i = 0; i < 16; i++) {
		struct term address = plus(search->machine->registers[REG_SP], i * 8);

		if (try_base(search, load(search->machine, address), term,
			     how | HOTSPOT_VIA_SLOT | i))
			return true;
	}
	return false;
}

static bool try_pointers(const struct search *search, struct term term, u8 how)
{
	return try_register(search, search->first, term, how) ||
	       try_register(search, search->second, term, how);
}

/* The callee-saved registers are the last ones, and only they are known in a caller. */
static bool try_all(const struct search *search, struct term term, u8 how)
{
	for (int reg = REG_COUNT; reg-- > 0;) {
		if (try_register(search, reg, term, how))
			return true;
	}
	return false;
}

static bool try_slots(const struct search *search, bool popped,
		      bool (*try)(const struct search *search, struct term term, u8 how))
{
	struct term sp = search->machine->registers[REG_SP];
	const struct slot *best = NULL;

	/* Of several copies, the highest is the one that a frame keeps. */
	for_each_slot(slot, search->machine)
	{
		if (!same(slot->content, term_of(search->value)) || slot->popped != popped ||
		    (best && best->address.offset > slot->address.offset))
			continue;
		if (popped && (slot->address.symbol != sp.symbol ||
			       (s64)sp.offset - slot->address.offset > RED_ZONE))
			continue;
		if (try(search, slot->address, HOTSPOT_AT))
			best = slot;
	}
	return best;
}

static bool find(const struct search *search)
{
	struct term term = term_of(search->value);

	if (search->value == HOTSPOT_CALLER_SP && try_pointers(search, term, HOTSPOT_IS))
		return true;
	if (try_slots(search, false, try_pointers) || try_pointers(search, term, HOTSPOT_IS))
		return true;
	/* Most code has no method, and is spared the longer searches. */
	if (search->value == HOTSPOT_METHOD)
		return try_all(search, term, HOTSPOT_IS);
	if (try_slots(search, false, try_pushed) || try_pushed(search, term, HOTSPOT_IS) ||
	    try_all(search, term, HOTSPOT_IS) || try_slots(search, false, try_all))
		return true;
	return search->value == HOTSPOT_RETURN_ADDRESS && try_slots(search, true, try_pointers);
}

struct hotspot_rule machine_to_rule(const struct machine *machine,
				    const struct flow_options *options)
{
	struct hotspot_rule rule = { 0 };
	struct search search = { machine, &rule, 0, options->is_nmethod ? REG_SP : REG_FP,
				 options->is_nmethod ? REG_FP : REG_SP };

	for (; search.value < HOTSPOT_VALUE_COUNT; search.value++) {
		if (!find(&search) && search.value == HOTSPOT_CALLER_SP && options->sp_is_optional)
			rule.how[HOTSPOT_CALLER_SP] = HOTSPOT_IS | REG_SP;
	}
	return rule;
}
