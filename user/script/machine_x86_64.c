#include <asm/ptrace.h>
#include <ctype.h>

#include "script/machine_operand.h"

#define AT(name) ((int)offsetof(struct pt_regs, name))

static const struct {
	int offset;
	const char *names[4];
} registers[REG_COUNT] = {
	[REG_AX] = { AT(rax), { "rax", "eax", "ax", "al" } },
	[REG_BX] = { AT(rbx), { "rbx", "ebx", "bx", "bl" } },
	[REG_CX] = { AT(rcx), { "rcx", "ecx", "cx", "cl" } },
	[REG_DX] = { AT(rdx), { "rdx", "edx", "dx", "dl" } },
	[REG_SI] = { AT(rsi), { "rsi", "esi", "si", "sil" } },
	[REG_DI] = { AT(rdi), { "rdi", "edi", "di", "dil" } },
	[REG_FP] = { AT(rbp), { "rbp", "ebp", "bp", "bpl" } },
	[REG_SP] = { AT(rsp), { "rsp", "esp", "sp", "spl" } },
	[REG_8] = { AT(r8), { "r8", "r8d", "r8w", "r8b" } },
	[REG_9] = { AT(r9), { "r9", "r9d", "r9w", "r9b" } },
	[REG_10] = { AT(r10), { "r10", "r10d", "r10w", "r10b" } },
	[REG_11] = { AT(r11), { "r11", "r11d", "r11w", "r11b" } },
	[REG_12] = { AT(r12), { "r12", "r12d", "r12w", "r12b" } },
	[REG_13] = { AT(r13), { "r13", "r13d", "r13w", "r13b" } },
	[REG_14] = { AT(r14), { "r14", "r14d", "r14w", "r14b" } },
	[REG_15] = { AT(r15), { "r15", "r15d", "r15w", "r15b" } },
};

/* Besides those, scripts can read these. */
static const struct {
	int offset;
	const char *name;
} special_registers[] = {
	{ AT(rip), "ip" },	  { AT(rip), "rip" },
	{ AT(eflags), "flags" },  { AT(cs), "cs" },
	{ AT(ss), "ss" },	  { AT(orig_rax), "orig_ax" },
	{ AT(eflags), "eflags" }, { AT(orig_rax), "orig_rax" },
};

int machine_pc_offset(void)
{
	return AT(rip);
}

int machine_link_offset(void)
{
	return -1;
}

/* As in the kernel, "ax" is all of rax; but "r8w" is not all of r8. */
static const char *short_name(size_t index)
{
	const char *const *names = registers[index].names;

	return isdigit((u8)names[0][1]) ? names[0] : names[2];
}

bool machine_find_register(const char *name, int *offset)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		*offset = registers[i].offset;
		if (!strcmp(name, registers[i].names[0]) || !strcmp(name, short_name(i)))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(special_registers); i++) {
		*offset = special_registers[i].offset;
		if (!strcmp(name, special_registers[i].name))
			return true;
	}
	return false;
}

void machine_list_registers(name_list *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		vec_push(names, short_name(i));
	for (size_t i = 0; i < ARRAY_SIZE(special_registers); i++)
		vec_push(names, special_registers[i].name);
}

int machine_register_offset(u8 number)
{
	return registers[number].offset;
}

static bool parse_register(const char **at, int *offset)
{
	if (!skip_text(at, "%"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		for (size_t width = 0; width < ARRAY_SIZE(registers[i].names); width++) {
			const char *rest = *at;

			if (skip_text(&rest, registers[i].names[width]) && !isalnum((u8)*rest)) {
				*offset = registers[i].offset;
				*at = rest;
				return true;
			}
		}
	}
	return false;
}

/* [NUMBER+]SYMBOL[+NUMBER](%rip): a global variable, at a fixed distance from the probe. */
static bool parse_global(const char *at, struct object *object, u64 address, struct location *out)
{
	u64 extra = parse_number(&at);
	struct object_symbol symbol;

	skip_text(&at, "+");

	AUTO_FREE char *name = xdup(at, strcspn(at, "+-("));

	at += strlen(name);
	extra += parse_number(&at);
	if (strcmp(at, "(%rip)") != 0 || !object || !object_find_symbol(object, name, &symbol))
		return false;
	*out = (struct location){ .kind = LOCATION_MEMORY,
				  .offset = AT(rip),
				  .displacement = symbol.address + extra - address };
	return true;
}

/* $NUMBER, %REGISTER or NUMBER(%BASE[,%INDEX[,SCALE]]) */
static bool parse_operand(const char *at, struct location *out)
{
	if (skip_text(&at, "$")) {
		*out = (struct location){ .kind = LOCATION_CONSTANT,
					  .displacement = parse_number(&at) };
		return !*at;
	}
	if (*at == '%') {
		out->kind = LOCATION_CONTEXT;
		return parse_register(&at, &out->offset) && !*at;
	}
	*out = (struct location){ .kind = LOCATION_MEMORY, .displacement = parse_number(&at) };
	if (!skip_text(&at, "(") || !parse_register(&at, &out->offset))
		return false;
	if (skip_text(&at, ",")) {
		if (!parse_register(&at, &out->index_offset))
			return false;
		out->scale = skip_text(&at, ",") ? parse_number(&at) & 0xf : 1;
	}
	return !strcmp(at, ")");
}

bool machine_parse_operand(const char *text, struct object *object, u64 address,
			   struct location *out)
{
	return parse_operand(text, out) || parse_global(text, object, address, out);
}
