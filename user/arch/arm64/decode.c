/* Says what an arm64 instruction does. The groups are those of the Arm manual's chapter C4. */
#include <stdint.h>

#include "arch/arm64/encoding.h"

#define SYS_RT_SIGRETURN 139
#define SYSCALL_NUMBER_REGISTER REG_X(8)
#define SIGINFO_SIZE 128 /* it lies between a signal handler's sp and the ucontext */

#define WIDE_BIT (1U << 31)
#define SUBTRACT_BIT (1U << 30)
#define SETS_FLAGS_BIT (1U << 29)

#define PAGE_USE_DISTANCE 12 /* instructions from an adrp to the add that completes it */

#define PLT_HEAD_PUSH 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */
#define STUB_LENGTH 6		 /* instructions */
#define STUB_REGISTERS (1U << REG_X(16) | 1U << REG_X(17))

static void set_constant(u8 to, s64 value, struct instruction *out)
{
	if (to == SYSCALL_NUMBER_REGISTER && value == SYS_RT_SIGRETURN) {
		instruction_set(out, OP_SIGRETURN, NO_REGISTER, NO_REGISTER, SIGINFO_SIZE);
	} else if (to == REG_FP && !value) {
		out->operation = OP_CLEAR_FP;
	} else if (to != REG_SP && value == (s32)value) {
		instruction_set(out, OP_CONSTANT, to, NO_REGISTER, value);
		out->writes = 0;
	}
}

/* movn, movz and movk. */
static void classify_move(u32 word, struct instruction *out)
{
	u32 kind = a64_bits(word, 29, 2), shift = 16 * a64_bits(word, 21, 2);
	u64 value = (u64)a64_bits(word, 5, 16) << shift;

	if (kind == 0) {
		set_constant(A64_RD(word), (s64)(word & WIDE_BIT ? ~value : (u32)~value), out);
	} else if (kind == 2) {
		set_constant(A64_RD(word), (s64)value, out);
	} else if (kind == 3 && shift == 16 && value <= INT32_MAX && out->writes) {
		instruction_set(out, OP_INSERT, A64_RD(word), A64_RD(word), (s64)value);
		out->writes = 0;
	}
}

/* and, orr, eor and ands with a constant, which is a rotated run of ones. */
static void classify_logic(u32 word, struct instruction *out)
{
	u32 kind = a64_bits(word, 29, 2), rotation = a64_bits(word, 16, 6);
	u64 ones = ~0ULL >> (63 - a64_bits(word, 10, 6));
	s64 value = (s64)(ones >> rotation | ones << (-rotation & 63));

	if (kind != 3)
		out->writes = 1U << A64_RD(word);
	if (!(word & WIDE_BIT) || !a64_bits(word, 22, 1)) /* the run is repeated */
		return;
	if (kind == 1 && A64_RN(word) == REG_SP) {
		set_constant(A64_RD(word), value, out);
	} else if (kind == 0 && A64_RN(word) != REG_SP && value < 0 && value == (s32)value) {
		instruction_set(out, OP_MASK, A64_RD(word), A64_RN(word), value);
		out->writes = 0;
	}
}

static void classify_add_constant(u32 word, struct instruction *out)
{
	s64 value = (s64)a64_bits(word, 10, 12) << 12 * a64_bits(word, 22, 1);

	if (!(word & SETS_FLAGS_BIT))
		out->writes = 1U << A64_RD(word);
	if (!(word & WIDE_BIT) || !out->writes)
		return;
	instruction_set(out, OP_SUM, A64_RD(word), A64_RN(word),
			word & SUBTRACT_BIT ? -value : value);
	out->writes = 0;
}

/* The address that an adrp and a later add make together, or 0. */
static u64 completed_address(const u8 *code, size_t size, u64 address)
{
	u32 adrp = a64_word(code, size, 0);

	for (size_t i = 1; i <= PAGE_USE_DISTANCE; i++) {
		u32 word = a64_word(code, size, i);

		if (a64_is_add_constant(word) && A64_RN(word) == A64_RD(adrp))
			return a64_relative_address(adrp, address) + a64_bits(word, 10, 12);
		/* It may be overwritten, or a b, br or ret leads elsewhere. */
		if (A64_RD(word) == A64_RD(adrp) || (word & 0xfc000000) == 0x14000000 ||
		    (word & 0xfe000000) == 0xd6000000)
			break;
	}
	return 0;
}

static void classify_with_constant(u32 word, const u8 *code, size_t size, struct instruction *out)
{
	out->writes = a64_written(A64_RD(word));
	switch (a64_bits(word, 23, 3)) {
	case 0 ... 1:
		out->target = a64_is_adr(word) ? a64_relative_address(word, out->address)
					       : completed_address(code, size, out->address);
		return;
	case 2:
		return classify_add_constant(word, out);
	case 4:
		return classify_logic(word, out);
	case 5:
		return classify_move(word, out);
	default:
		return;
	}
}

static void classify_add_register(u32 word, struct instruction *out)
{
	bool is_extended = a64_bits(word, 21, 1); /* only that form can name sp */
	u32 shift = a64_bits(word, 10, is_extended ? 3 : 6);
	bool is_plain = is_extended ? a64_bits(word, 13, 2) == 3
				    : !a64_bits(word, 22, 2) && A64_RN(word) != REG_SP;

	if (is_extended && !(word & SETS_FLAGS_BIT))
		out->writes = 1U << A64_RD(word);
	if (!(word & WIDE_BIT) || !is_plain || !out->writes || shift > 4 || A64_RM(word) == REG_SP)
		return;
	instruction_set(out, OP_SUM_SCALED, A64_RD(word), A64_RN(word),
			word & SUBTRACT_BIT ? -(1 << shift) : 1 << shift);
	out->second = A64_RM(word);
	out->writes = 0;
}

static void classify_with_registers(u32 word, struct instruction *out)
{
	bool only_sets_flags = (word & 0x1fe00000) == 0x1a400000 || /* ccmp and ccmn */
			       ((word & 0x3fe00000) == 0x3a000000 && a64_bits(word, 10, 6));

	/* pac, aut and xpac leave the address in a register as it is. */
	if (only_sets_flags || (word & 0xffff0000) == 0xdac10000)
		return;
	out->writes = a64_written(A64_RD(word));
	if ((word & 0x1f000000) == 0x0b000000) {
		classify_add_register(word, out);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && A64_RM(word) == REG_SP) { /* mov xd, xzr */
		set_constant(A64_RD(word), 0, out);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && out->writes) { /* mov xd, xm */
		instruction_set(out, OP_SUM, A64_RD(word), A64_RM(word), 0);
		out->writes = 0;
	}
}

/* br, blr and ret, and their forms that check a signature. */
static void classify_jump_to_register(u32 word, struct instruction *out)
{
	u32 kind = a64_bits(word, 21, 3);
	u8 reg = a64_register_or_none(A64_RN(word));

	if (A64_RM(word) != 31 || kind > 2)
		out->operation = OP_INVALID;
	else if (kind == 2)
		instruction_set(out, OP_RETURN, NO_REGISTER, reg == NO_REGISTER ? REG_LR : reg, 0);
	else
		instruction_set(out, kind ? OP_CALL : OP_JUMP_INDIRECT, NO_REGISTER, reg, 0);
}

static void set_relative(enum operation operation, s64 instructions, struct instruction *out)
{
	out->operation = operation;
	out->target = out->address + instructions * A64_SIZE;
}

static void classify_control(u32 word, struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) /* b and bl */
		set_relative(word >> 31 ? OP_CALL : OP_JUMP, a64_signed_bits(word, 0, 26), out);
	else if ((word & 0x7e000000) == 0x34000000) /* cbz and cbnz */
		set_relative(OP_BRANCH, a64_signed_bits(word, 5, 19), out);
	else if ((word & 0x7e000000) == 0x36000000) /* tbz and tbnz */
		set_relative(OP_BRANCH, a64_signed_bits(word, 5, 14), out);
	else if ((word & 0xff000000) == 0x54000000) /* the last two conditions always hold */
		set_relative(a64_bits(word, 1, 3) == 7 ? OP_JUMP : OP_BRANCH,
			     a64_signed_bits(word, 5, 19), out);
	else if ((word & 0xfe000000) == 0xd6000000)
		classify_jump_to_register(word, out);
	else if ((word & 0xffe0001f) == 0xd4000001) /* svc */
		out->operation = OP_SYSCALL;
	else if ((word & 0xff00001c) == 0xd4000000) /* brk, hlt, dcps and hvc */
		out->operation = OP_TRAP;
	else if (word == A64_NOP)
		out->operation = OP_PADDING;
	else if ((word & 0xffc00000) == 0xd5000000) /* hints, barriers, msr and mrs */
		out->writes = a64_bits(word, 21, 1) ? a64_written(A64_RD(word)) : 0;
	else
		out->operation = OP_INVALID;
}

static bool vector_writes_register(u32 word)
{
	u32 conversion = a64_bits(word, 16, 3);

	/* fcvt and fmov, but for scvtf, ucvtf and the fmov that goes the other way. */
	if ((word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000)
		return conversion != 2 && conversion != 3 && conversion != 7;
	return (word & 0xbfe0ec00) == 0x0e002c00; /* smov and umov */
}

static u32 written_by_sve(u32 word)
{
	if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl */
		return 1U << A64_RD(word);
	if ((word & 0xfffff000) == 0x04bf5000 || /* rdvl */
	    (word & 0xff20e000) == 0x0420e000 || /* cntb, incb and their kin */
	    (word & 0xff3fc000) == 0x25208000 || /* cntp */
	    (word & 0xff38f800) == 0x25288800 || /* incp and its kin */
	    (word & 0xff2ee000) == 0x0520a000)	 /* lasta and clasta */
		return a64_written(A64_RD(word));
	return 0;
}

void instruction_decode_into(const u8 *code, size_t size, u64 address, struct instruction *out)
{
	u32 word = a64_word(code, size, 0), group = a64_bits(word, 25, 4);

	memset(out, 0, sizeof(*out));
	out->address = address;
	out->size = A64_SIZE;
	out->to = out->from = out->second = NO_REGISTER;
	if ((group & 0x5) == 0x4)
		a64_classify_memory(word, out);
	else if ((group & 0xe) == 0x8)
		classify_with_constant(word, code, size, out);
	else if ((group & 0xe) == 0xa)
		classify_control(word, out);
	else if ((group & 0x7) == 0x5)
		classify_with_registers(word, out);
	else if ((group & 0x7) == 0x7)
		out->writes = vector_writes_register(word) ? a64_written(A64_RD(word)) : 0;
	else if (group == 2)
		out->writes = written_by_sve(word);
	else if (group || !(word >> 31)) /* else it is one of SME's */
		out->operation = word && word <= 0xffff ? OP_TRAP : OP_INVALID; /* udf */
}

struct instruction instruction_decode(const u8 *code, size_t size, u64 address)
{
	struct instruction out;

	instruction_decode_into(code, size, address, &out);
	return out;
}

struct instruction instruction_decode_in_section(const u8 *code, size_t size, u64 address,
						 bool after_end UNUSED)
{
	/* Data in a section may leave the reader between two instructions. */
	size_t to_boundary = A64_SIZE - address % A64_SIZE;
	struct instruction out;

	if (to_boundary == A64_SIZE && a64_word(code, size, 0))
		return instruction_decode(code, size, address);
	out = instruction_decode(code, 0, address);
	out.operation = OP_TRAP;
	out.size = size && size < to_boundary ? size : to_boundary;
	return out;
}

bool code_builds_frame(const u8 *code, size_t size)
{
	size_t first = a64_marks_entry(a64_word(code, size, 0));

	/* stp x29, x30, [sp, #-SIZE]!; mov x29, sp */
	return (a64_word(code, size, first) & 0xffe07fff) == 0xa9a07bfd &&
	       a64_word(code, size, first + 1) == 0x910003fd;
}

/* PLT entries and the veneers of far calls may change x16 and x17 alone, and jump through one. */
bool code_is_stub(const u8 *code, size_t size)
{
	size_t first = a64_word(code, size, 0) == A64_BTI_C;

	if (a64_word(code, size, first) == PLT_HEAD_PUSH)
		return true;
	for (size_t i = first; i < size / A64_SIZE && i < STUB_LENGTH; i++) {
		struct instruction in = instruction_decode(code + i * A64_SIZE, A64_SIZE, 0);
		u32 written = instruction_written_registers(&in);

		if (in.operation == OP_JUMP_INDIRECT)
			return i > first && in.from < REG_COUNT && STUB_REGISTERS >> in.from & 1;
		if (written & ~STUB_REGISTERS || !instruction_falls_through(&in) ||
		    (i == first && !written))
			break;
	}
	return false;
}
