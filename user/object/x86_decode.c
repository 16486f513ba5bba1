#include "object/x86_decode.h"

#include <capstone/capstone.h>

#include "base/cursor.h"

#define SYS_RT_SIGRETURN 15
#define EVEX 0x62
#define VEX_LONG 0xc4
#define VEX_SHORT 0xc5

struct decoder {
	csh handle;
	cs_insn *instruction;
	u8 numbers[X86_REG_ENDING]; /* DWARF's number of the register that each is a part of */
};

#define LEGACY(x)                                                                                  \
	{                                                                                          \
		X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H   \
	}
#define POINTER(x)                                                                                 \
	{                                                                                          \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                            \
	}
#define NUMBERED(n)                                                                                \
	{                                                                                          \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                    \
	}

static const x86_reg register_parts[REG_COUNT][5] = {
	LEGACY(A),    LEGACY(D),    LEGACY(C),	  LEGACY(B),	POINTER(SI),  POINTER(DI),
	POINTER(BP),  POINTER(SP),  NUMBERED(8),  NUMBERED(9),	NUMBERED(10), NUMBERED(11),
	NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};

struct decoder *decoder_create(void)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK) {
		free(decoder);
		return NULL;
	}
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->instruction = cs_malloc(decoder->handle);
	for (int reg = 0; reg < REG_COUNT; reg++) {
		for (size_t part = 0; part < ARRAY_SIZE(register_parts[0]); part++)
			decoder->numbers[register_parts[reg][part]] = reg + 1;
	}
	decoder->numbers[X86_REG_INVALID] = 0;
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

static u8 number_of(const struct decoder *decoder, unsigned int reg)
{
	return reg < X86_REG_ENDING ? (u8)(decoder->numbers[reg] - 1) : NO_REGISTER;
}

static u16 bit_of(const struct decoder *decoder, unsigned int reg)
{
	u8 number = number_of(decoder, reg);

	return number == NO_REGISTER ? 0 : 1U << number;
}

static u8 whole_register(const struct decoder *decoder, const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG && operand->size == 8 ? number_of(decoder, operand->reg)
								 : NO_REGISTER;
}

/* The register of an operand of the form offset(%reg). */
static u8 base_register(const struct decoder *decoder, const cs_x86_op *operand)
{
	u8 base;

	if (operand->type != X86_OP_MEM || operand->mem.index || operand->mem.segment)
		return NO_REGISTER;
	base = number_of(decoder, operand->mem.base);
	return base != NO_REGISTER && register_parts[base][0] == operand->mem.base ? base
										   : NO_REGISTER;
}

static u16 written_registers(const struct decoder *decoder, const cs_insn *in)
{
	const cs_x86 *x86 = &in->detail->x86;
	u16 writes = 0;

	for (int i = 0; i < in->detail->regs_write_count; i++)
		writes |= bit_of(decoder, in->detail->regs_write[i]);
	for (int i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		/* Capstone 4 knows no access for some instructions, mostly newer ones. */
		bool is_written = operand->access & CS_AC_WRITE || (!i && !operand->access);

		if (operand->type == X86_OP_REG && is_written)
			writes |= bit_of(decoder, operand->reg);
	}
	return in->id == X86_INS_ENTER ? writes | 1U << REG_SP | 1U << REG_FP : writes;
}

static bool set_data(struct instruction *out, enum operation operation, u8 to, u8 from, s64 value)
{
	if (to == NO_REGISTER || from == NO_REGISTER || value != (s32)value)
		return false;
	out->operation = operation;
	out->to = to;
	out->from = from;
	out->value = value;
	return true;
}

static bool classify_data(const struct decoder *decoder, const cs_insn *in, struct instruction *out)
{
	const cs_x86_op *first = &in->detail->x86.operands[0], *second = first + 1;
	u8 to = whole_register(decoder, first), from = whole_register(decoder, second);
	bool is_constant = second->type == X86_OP_IMM;

	switch (in->id) {
	case X86_INS_MOV:
		if (is_constant && second->imm == SYS_RT_SIGRETURN && first->type == X86_OP_REG &&
		    number_of(decoder, first->reg) == REG_AX)
			out->operation = OP_SIGRETURN;
		return set_data(out, OP_SUM, to, from, 0) ||
		       set_data(out, OP_LOAD, to, base_register(decoder, second),
				second->mem.disp) ||
		       set_data(out, OP_STORE, base_register(decoder, first), from,
				first->mem.disp);
	case X86_INS_LEA:
		return set_data(out, OP_SUM, to, base_register(decoder, second), second->mem.disp);
	case X86_INS_ADD:
		return is_constant && set_data(out, OP_SUM, to, to, second->imm);
	case X86_INS_SUB:
		return is_constant && set_data(out, OP_SUM, to, to, (s64)(0 - (u64)second->imm));
	case X86_INS_AND:
		return is_constant && to == REG_SP && set_data(out, OP_ALIGN_STACK, to, to, 0);
	case X86_INS_XOR:
		if (first->type == X86_OP_REG && second->type == X86_OP_REG &&
		    first->reg == second->reg && number_of(decoder, first->reg) == REG_FP)
			out->operation = OP_CLEAR_FP;
		return false;
	default:
		return false;
	}
}

static enum operation classify_control(const struct decoder *decoder, const cs_insn *in)
{
	const cs_x86_op *first = &in->detail->x86.operands[0];

	switch (in->id) {
	case X86_INS_NOP:
		return OP_PADDING;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		return OP_PUSH;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		return OP_POP;
	case X86_INS_LEAVE:
		return OP_LEAVE;
	case X86_INS_SYSCALL:
		return OP_SYSCALL;
	case X86_INS_CALL:
		return OP_CALL;
	case X86_INS_RET:
		return OP_RETURN;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
		return OP_TRAP;
	case X86_INS_JMP:
		if (first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP)
			return OP_JUMP_IMPORT;
		return first->type == X86_OP_IMM ? OP_JUMP : OP_JUMP_INDIRECT;
	default:
		return cs_insn_group(decoder->handle, in, X86_GRP_BRANCH_RELATIVE) ? OP_BRANCH
										   : OP_OTHER;
	}
}

/*
 * The size of an instruction with a VEX or EVEX prefix, or 0. Capstone 4 lacks much of AVX-512 and
 * gets the size of some of the rest wrong.
 */
static size_t vector_size(const u8 *code, size_t size)
{
	struct cursor c = cursor_over(code, size);
	u8 prefix = cursor_u8(&c), map = cursor_u8(&c) & 7, opcode, mode, base;

	if (prefix == VEX_SHORT)
		map = 1;
	else if (prefix == VEX_LONG || prefix == EVEX)
		cursor_bytes(&c, prefix == EVEX ? 2 : 1);
	else
		return 0;
	opcode = cursor_u8(&c);
	base = cursor_u8(&c);
	mode = base >> 6;
	if (mode != 3 && (base & 7) == 4)
		base = cursor_u8(&c);
	cursor_bytes(&c, mode == 1 ? 1 : mode == 2 || (!mode && (base & 7) == 5) ? 4 : 0);
	if (map == 3 || (map == 1 && opcode && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode)))
		cursor_bytes(&c, 1);
	return c.failed ? 0 : c.at;
}

/* The address that an instruction puts in a register, if it is a constant; else 0. */
static s64 constant_address(const cs_insn *in)
{
	const cs_x86_op *source = &in->detail->x86.operands[1];

	if (in->id == X86_INS_LEA && source->mem.base == X86_REG_RIP)
		return (s64)((u64)in->address + in->size + source->mem.disp);
	return in->id == X86_INS_MOV && source->type == X86_OP_IMM ? source->imm : 0;
}

struct instruction decoder_read(struct decoder *decoder, const u8 *code, size_t size, u64 address)
{
	struct instruction out = {
		.address = address,
		.size = 1,
		.operation = OP_INVALID,
		.to = NO_REGISTER,
		.from = NO_REGISTER,
	};
	const cs_insn *in = decoder->instruction;
	const cs_x86_op *first = &in->detail->x86.operands[0];
	uint64_t next = address;

	if (*code == EVEX ||
	    !cs_disasm_iter(decoder->handle, &code, &size, &next, decoder->instruction)) {
		size = vector_size(code, size);
		out.size = MAX(size, 1);
		out.operation = size ? OP_OTHER : OP_INVALID;
		return out;
	}
	out.size = in->size;
	out.operation = classify_control(decoder, in);
	if (out.operation == OP_PUSH)
		out.from = whole_register(decoder, first);
	else if (out.operation == OP_POP)
		out.to = whole_register(decoder, first);
	else if (out.operation != OP_OTHER)
		out.value = first->type == X86_OP_IMM ? first->imm : 0;
	else if (!classify_data(decoder, in, &out))
		out.writes = written_registers(decoder, in);
	if (out.operation == OP_OTHER)
		out.value = constant_address(in);
	return out;
}
