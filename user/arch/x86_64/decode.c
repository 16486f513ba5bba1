/* Says what an x86-64 instruction does, from the fields of its encoding. */
#include <string.h>

#include "arch/x86_64/encoding.h"

#define SYS_RT_SIGRETURN 15

/* The operations that ModRM's reg field chooses among for the opcodes 81 and 83. */
#define GROUP_ADD 0
#define GROUP_AND 4
#define GROUP_SUB 5

static void set_data(struct instruction *out, enum operation operation, u8 to, u8 from, s64 offset)
{
	if (offset != (s32)offset)
		return;
	out->operation = operation;
	out->to = to;
	out->from = from;
	out->offset = (s32)offset;
	out->writes = 0;
}

static void classify_arithmetic(struct instruction *out, u8 group, u8 reg, s64 immediate)
{
	if (group == GROUP_ADD || group == GROUP_SUB)
		set_data(out, OP_SUM, reg, reg, group == GROUP_ADD ? immediate : -immediate);
	else if (group == GROUP_AND)
		set_data(out, OP_MASK, reg, reg, immediate);
}

/* The moves and sums of whole registers. */
static void classify_wide(const struct encoding *e, struct instruction *out)
{
	bool is_direct = e->rm != NO_REGISTER, has_base = e->base != NO_REGISTER;
	u8 op = e->opcode;

	if (op == 0x89 && is_direct)
		set_data(out, OP_SUM, e->rm, e->reg, 0);
	else if (op == 0x8b && is_direct)
		set_data(out, OP_SUM, e->reg, e->rm, 0);
	else if (op == 0x8d && has_base)
		set_data(out, OP_SUM, e->reg, e->base, e->displacement);
	else if (op == 0x8b && has_base)
		set_data(out, OP_LOAD, e->reg, e->base, e->displacement);
	else if ((op == 0x89 || op == 0xc7) && has_base)
		set_data(out, OP_STORE, e->base, op == 0x89 ? e->reg : NO_REGISTER,
			 e->displacement);
	else if (op == 0x87 && is_direct)
		set_data(out, OP_EXCHANGE, e->reg, e->rm, 0);
	else if ((op & 0xf8) == 0x90)
		set_data(out, OP_EXCHANGE, e->reg, REG_AX, 0);
	else if ((op == 0x81 || op == 0x83) && is_direct)
		classify_arithmetic(out, e->group, e->rm, e->immediate);
	else if (op < 0x40 && (op & 7) == 5) /* the short forms for rax */
		classify_arithmetic(out, op >> 3, REG_AX, e->immediate);
}

static void classify_data(const struct encoding *e, struct instruction *out)
{
	u8 op = e->opcode;

	if ((op & 0xf8) == 0xb8 || op == 0xc7) { /* mov of a constant */
		out->target = e->is_wide ? (u64)e->immediate : (u32)e->immediate;
		if (out->target == SYS_RT_SIGRETURN && out->writes == 1U << REG_AX)
			out->operation = OP_SIGRETURN;
	} else if (op == 0x8d && e->is_pc_relative) { /* lea */
		out->target = out->address + out->size + e->displacement;
	} else if ((op == 0x31 || op == 0x33) && e->reg == REG_FP && e->rm == REG_FP) { /* xor */
		out->operation = OP_CLEAR_FP;
	}
	if (e->is_wide)
		classify_wide(e, out);
}

static void set_relative(const struct encoding *e, struct instruction *out,
			 enum operation operation)
{
	out->operation = operation;
	out->target = out->address + out->size + e->immediate;
}

static void classify_ff(const struct encoding *e, struct instruction *out)
{
	s32 offset = e->base == NO_REGISTER ? 0 : e->displacement;

	if (e->group == 2)
		set_data(out, OP_CALL, NO_REGISTER, NO_REGISTER,
			 e->is_pc_relative ? e->displacement : 0);
	else if (e->group == 4)
		set_data(out, e->is_pc_relative ? OP_JUMP_IMPORT : OP_JUMP_INDIRECT, e->base, e->rm,
			 offset);
	else if (e->group == 6)
		set_data(out, OP_PUSH, e->base, e->rm, offset);
}

static void classify_plain(const struct encoding *e, struct instruction *out)
{
	switch (e->opcode) {
	case 0x50 ... 0x57:
		return set_data(out, OP_PUSH, NO_REGISTER, e->reg, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return set_data(out, OP_PUSH, NO_REGISTER, NO_REGISTER, 0);
	case 0x58 ... 0x5f:
		return set_data(out, OP_POP, e->reg, NO_REGISTER, 0);
	case 0x8f:
	case 0x9d:
		return set_data(out, OP_POP, e->rm, NO_REGISTER, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return set_relative(e, out, OP_BRANCH);
	case 0xe8:
		return set_relative(e, out, OP_CALL);
	case 0xe9:
	case 0xeb:
		return set_relative(e, out, OP_JUMP);
	case 0xc2 ... 0xc3:
		out->operation = OP_RETURN;
		return;
	case 0xc9:
		out->operation = OP_LEAVE;
		return;
	case 0xcc: /* int3 */
	case 0xf4: /* hlt */
		out->operation = OP_TRAP;
		return;
	case 0xff:
		return classify_ff(e, out);
	default:
		if (e->opcode == 0x90 && e->reg == REG_AX && !e->repeat)
			out->operation = OP_PADDING;
		else if (e->opcode == 0xc7 && e->group == 7) /* xbegin */
			set_relative(e, out, OP_BRANCH);
		else
			classify_data(e, out);
	}
}

static void classify_after_0f(const struct encoding *e, struct instruction *out)
{
	if ((e->opcode & 0xf0) == 0x80)
		set_relative(e, out, OP_BRANCH);
	else if (e->opcode == 0x1f)
		out->operation = OP_PADDING;
	else if (e->opcode == 0x05)
		out->operation = OP_SYSCALL;
	else if (e->opcode == 0x0b) /* ud2 */
		out->operation = OP_TRAP;
}

void instruction_decode_into(const u8 *code, size_t size, u64 address, struct instruction *out)
{
	struct encoding e;

	memset(out, 0, sizeof(*out));
	out->address = address;
	out->size = 1;
	out->operation = OP_INVALID;
	out->to = out->from = NO_REGISTER;
	/* Zeros are a valid add, but they are also what memory holds before code is put in it. */
	if ((size >= 4 && !memcmp(code, "\0\0\0\0", 4)) || !encoding_read(code, size, &e))
		return;
	out->size = e.size;
	out->writes = encoding_written_registers(&e);
	out->operation = encoding_is_system(&e) ? OP_SYSTEM : OP_OTHER;
	if (e.map == MAP_PLAIN)
		classify_plain(&e, out);
	else if (e.map == MAP_0F && !e.is_vector)
		classify_after_0f(&e, out);
}

struct instruction instruction_decode(const u8 *code, size_t size, u64 address)
{
	struct instruction out;

	instruction_decode_into(code, size, address, &out);
	return out;
}

struct instruction instruction_decode_in_section(const u8 *code, size_t size, u64 address,
						 bool after_end)
{
	/* As an add, the last of an odd number of zeros would swallow a function's first byte. */
	if (size && !code[0] && (after_end || size == 1 || !code[1]))
		return (struct instruction){ .address = address,
					     .size = 1,
					     .operation = OP_TRAP,
					     .to = NO_REGISTER,
					     .from = NO_REGISTER };
	return instruction_decode(code, size, address);
}

bool code_builds_frame(const u8 *code, size_t size)
{
	/* push %rbp; mov %rsp, %rbp. The mov has two encodings. */
	return size >= 4 &&
	       (!memcmp(code, "\x55\x48\x89\xe5", 4) || !memcmp(code, "\x55\x48\x8b\xec", 4));
}

/* Linkers describe the PLT, and need no other stubs. */
bool code_is_stub(const u8 *code UNUSED, size_t size UNUSED)
{
	return false;
}
