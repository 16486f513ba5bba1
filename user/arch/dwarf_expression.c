#include "arch/dwarf_expression.h"

#include <dwarf.h>

#define DEPTH_LIMIT 8
#define SIZE_LIMIT 64

/* A multiple of each register, plus a constant; all arithmetic wraps, as DWARF's does. */
struct term {
	u64 factors[REG_COUNT];
	u64 constant;
	bool is_loaded; /* the term is the word at that address, plus `addend` */
	u64 addend;
};

struct evaluation {
	struct cursor code;
	struct term stack[DEPTH_LIMIT];
	int depth;
};

static void push(struct evaluation *e, struct term term)
{
	e->code.failed |= e->depth == DEPTH_LIMIT;
	if (!e->code.failed)
		e->stack[e->depth++] = term;
}

static struct term pop(struct evaluation *e)
{
	e->code.failed |= !e->depth;
	return e->depth ? e->stack[--e->depth] : (struct term){ 0 };
}

static bool is_constant(const struct term *term)
{
	static const u64 none[REG_COUNT];

	return !term->is_loaded && !memcmp(term->factors, none, sizeof(none));
}

static void push_constant(struct evaluation *e, u64 constant)
{
	push(e, (struct term){ .constant = constant });
}

static void push_register(struct evaluation *e, u64 number)
{
	struct term term = { .constant = cursor_sleb(&e->code) };

	e->code.failed |= number >= REG_COUNT;
	term.factors[number % REG_COUNT] = 1;
	push(e, term);
}

static void add(struct evaluation *e)
{
	struct term b = pop(e), a = pop(e);

	if (a.is_loaded || b.is_loaded) {
		struct term *loaded = a.is_loaded ? &a : &b, *other = a.is_loaded ? &b : &a;

		e->code.failed |= !is_constant(other);
		loaded->addend += other->constant;
		return push(e, *loaded);
	}
	for (int reg = 0; reg < REG_COUNT; reg++)
		a.factors[reg] += b.factors[reg];
	a.constant += b.constant;
	push(e, a);
}

static void scale(struct evaluation *e, struct term term, u64 factor)
{
	e->code.failed |= term.is_loaded;
	for (int reg = 0; reg < REG_COUNT; reg++)
		term.factors[reg] *= factor;
	term.constant *= factor;
	push(e, term);
}

static void multiply(struct evaluation *e, bool is_shift)
{
	struct term b = pop(e), a = pop(e);

	if (is_constant(&b) && (!is_shift || b.constant < 64))
		scale(e, a, is_shift ? 1ULL << b.constant : b.constant);
	else if (is_constant(&a) && !is_shift)
		scale(e, b, a.constant);
	else
		e->code.failed = true;
}

/* DW_OP_const1u to DW_OP_const8s: the size doubles every two, and the second of each is signed. */
static u64 read_constant(struct cursor *c, int number)
{
	int bits = 8 << number / 2;
	u64 value = cursor_uint(c, bits / 8);

	return number % 2 && bits < 64 && value >> (bits - 1) ? value | ~0ULL << bits : value;
}

static void run_operation(struct evaluation *e, u8 opcode)
{
	struct term top;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push_constant(e, opcode - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s:
		return push_constant(e, read_constant(&e->code, opcode - DW_OP_const1u));
	case DW_OP_constu:
	case DW_OP_consts:
		return push_constant(e, cursor_leb(&e->code, opcode == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(e, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(e, cursor_uleb(&e->code));
	case DW_OP_plus_uconst:
		push_constant(e, cursor_uleb(&e->code));
		return add(e);
	case DW_OP_minus:
		scale(e, pop(e), ~0ULL);
		return add(e);
	case DW_OP_plus:
		return add(e);
	case DW_OP_mul:
	case DW_OP_shl:
		return multiply(e, opcode == DW_OP_shl);
	case DW_OP_deref:
		top = pop(e);
		e->code.failed |= top.is_loaded;
		top.is_loaded = true;
		return push(e, top);
	case DW_OP_drop:
		/* A register's expression starts with the CFA on its stack, which is left out here.
		 */
		e->depth -= e->depth > 0;
		return;
	default:
		e->code.failed |= opcode != DW_OP_nop;
	}
}

bool dwarf_evaluate(struct cursor expression, struct dwarf_value *out)
{
	struct evaluation e = { .code = expression };
	struct dwarf_value value = { .base = REG_COUNT };
	struct term term;

	e.code.failed |= cursor_left(&expression) > SIZE_LIMIT;
	while (!e.code.failed && cursor_left(&e.code))
		run_operation(&e, cursor_u8(&e.code));
	term = pop(&e);
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (term.factors[reg] == 1 && value.base == REG_COUNT) {
			value.base = reg;
		} else if (term.factors[reg]) {
			e.code.failed |= value.scale != 0;
			value.index = reg;
			value.scale = (s64)term.factors[reg];
		}
	}
	if (e.code.failed || value.base == REG_COUNT)
		return false;
	value.is_loaded = term.is_loaded;
	value.offset = (s64)term.constant;
	value.addend = (s64)term.addend;
	*out = value;
	return true;
}
