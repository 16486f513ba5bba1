#include <asm/ptrace.h>
#include <ctype.h>

#include "script/machine_operand.h"

#define AT(name) ((int)offsetof(struct user_pt_regs, name))
#define LOW_12_BITS 0xfff
#define INDEX_SHIFT_LIMIT 4

static const char *const general_names[REG_COUNT] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
	"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
	"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
};

/* Besides those, scripts can read these. */
static const struct {
	int offset;
	const char *name;
} other_registers[] = {
	{ AT(pc), "pc" },	  { AT(pc), "ip" }, /* for scripts that are to run anywhere */
	{ AT(pstate), "pstate" }, { AT(regs[REG_FP]), "fp" }, { AT(regs[REG_LR]), "lr" },
};

_Static_assert(AT(sp) == REG_SP * sizeof(u64), "sp follows x30");

int machine_register_offset(u8 number)
{
	return number * sizeof(u64);
}

int machine_pc_offset(void)
{
	return AT(pc);
}

int machine_link_offset(void)
{
	return AT(regs[REG_LR]);
}

/* bpftrace writes r0 for x0. */
bool machine_find_register(const char *name, int *offset)
{
	for (int i = 0; i < REG_COUNT; i++) {
		*offset = machine_register_offset(i);
		if (!strcmp(name, general_names[i]) ||
		    (i != REG_SP && *name == 'r' && !strcmp(name + 1, general_names[i] + 1)))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(other_registers); i++) {
		*offset = other_registers[i].offset;
		if (!strcmp(name, other_registers[i].name))
			return true;
	}
	return false;
}

void machine_list_registers(name_list *names)
{
	for (int i = 0; i < REG_COUNT; i++)
		vec_push(names, general_names[i]);
	for (size_t i = 0; i < ARRAY_SIZE(other_registers); i++)
		vec_push(names, other_registers[i].name);
}

/* sp, xN or wN */
static bool parse_register(const char **at, int *offset)
{
	u64 number = REG_SP;

	if (!skip_text(at, "sp")) {
		if ((**at != 'x' && **at != 'w') || !isdigit((u8)(*at)[1]))
			return false;
		number = strtoull(*at + 1, (char **)at, 10);
		if (number > REG_LR)
			return false;
	}
	*offset = machine_register_offset(number);
	return true;
}

/* GCC leaves out the sign # that Clang writes. */
static bool parse_immediate(const char **at, s64 *out)
{
	const char *start = *at + (**at == '#'), *end = start;

	*out = parse_number(&end);
	if (end != start)
		*at = end;
	return end != start;
}

static bool skip_comma(const char **at)
{
	if (!skip_text(at, ","))
		return false;
	*at += strspn(*at, " ");
	return true;
}

/*
 * SYMBOL[+NUMBER], of which only the lowest bits count: the base register has the rest. They are
 * the same wherever the file is loaded.
 */
static bool parse_low_bits(const char **at, struct object *object, struct location *out)
{
	AUTO_FREE char *name = xdup(*at, strcspn(*at, "+-]"));
	struct object_symbol symbol;

	*at += strlen(name);
	if (!object || !object_find_symbol(object, name, &symbol))
		return false;
	out->displacement = (symbol.address + parse_number(at)) & LOW_12_BITS;
	return true;
}

/* xN[, lsl SHIFT], wN, uxtw [SHIFT] or wN, sxtw [SHIFT] */
static bool parse_index(const char **at, struct location *out)
{
	s64 shift = 0;

	out->index_is_32_bits = **at == 'w';
	if (!parse_register(at, &out->index_offset))
		return false;
	if (skip_comma(at)) {
		out->index_is_signed = skip_text(at, "sxtw") || skip_text(at, "sxtx");
		if (!out->index_is_signed && !skip_text(at, "uxtw") && !skip_text(at, "lsl"))
			return false;
		if (skip_text(at, " ") && !parse_immediate(at, &shift))
			return false;
	}
	if (shift < 0 || shift > INDEX_SHIFT_LIMIT)
		return false;
	out->scale = 1 << shift;
	return true;
}

/* What follows the base register in brackets. */
static bool parse_offset(const char **at, struct object *object, struct location *out)
{
	if (skip_text(at, "#:lo12:") || skip_text(at, ":lo12:"))
		return parse_low_bits(at, object, out);
	return parse_immediate(at, &out->displacement) || parse_index(at, out);
}

/* NUMBER, REGISTER, [BASE] or [BASE, OFFSET] */
bool machine_parse_operand(const char *at, struct object *object, u64 address UNUSED,
			   struct location *out)
{
	if (skip_text(&at, "[")) {
		out->kind = LOCATION_MEMORY;
		return parse_register(&at, &out->offset) &&
		       (!skip_comma(&at) || parse_offset(&at, object, out)) && !strcmp(at, "]");
	}
	if (skip_text(&at, "xzr") || skip_text(&at, "wzr") ||
	    parse_immediate(&at, &out->displacement)) {
		out->kind = LOCATION_CONSTANT;
		return !*at;
	}
	out->kind = LOCATION_CONTEXT;
	return parse_register(&at, &out->offset) && !*at;
}
