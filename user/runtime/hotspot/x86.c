#include "runtime/hotspot/x86.h"

#include "base/cursor.h"
#include "base/util.h"

/*
 * Each opcode's operands. With a ModRM byte: m writes no general register, r writes its reg field,
 * e its r/m field, and b both. Without: . writes none, a writes rax, o the register in the opcode,
 * and s those of string and system instructions. p is a prefix and x is refused.
 */
static const char one_byte_forms[] =
	/* 0123456789abcdef0123456789abcdef */
	"eerraaxxeerraaxxeerraaxxeerraaxx"  /* 00 */
	"eerraapxeerraapxeerraapxmmmm..px"  /* 20 */
	"xxxxxxxxxxxxxxxx................"  /* 40 */
	"xxxrpppp.r.rxxxx................"  /* 60 */
	"eexemmbbeerrermm.oooooooas.....a"  /* 80 */
	"aa..ssss..ssssssoooooooooooooooo"  /* a0 */
	"ee..xxeex.xx.xxxeeeexxxxmmmmmmmm"  /* c0 */
	"....xxxx..x.xxxxpxpp..ee......ee"; /* e0 */

/* The bytes of immediate: z is 2 or 4 by the operand size, and v is 2, 4 or 8. */
static const char one_byte_immediates[] = "00001z0000001z0000001z0000001z00"  /* 00 */
					  "00001z0000001z0000001z0000001z00"  /* 20 */
					  "00000000000000000000000000000000"  /* 40 */
					  "00000000zz1100001111111111111111"  /* 60 */
					  "1z010000000000000000000000000000"  /* 80 */
					  "888800001z00000011111111vvvvvvvv"  /* a0 */
					  "1120001z000000000000000000000000"  /* c0 */
					  "11110000440100000000000000000000"; /* e0 */

static const char two_byte_forms[] = "msxxxsxxxxx.xmxxmmmmmmmmmmmmmmmm"	 /* 00 */
				     "xxxxxxxxmmmmrrmmxsxxxxxxxxxxxxxx"	 /* 20 */
				     "rrrrrrrrrrrrrrrrrmmmmmmmmmmmmmmm"	 /* 40 */
				     "mmmmmmmmmmmmmmmmmmmmmmm.mmmmmmem"	 /* 60 */
				     "................eeeeeeeeeeeeeeee"	 /* 80 */
				     "xxsmeexxxxxeeemreexexxrrrxeerrrr"	 /* a0 */
				     "bbmmmrmeoooooooommmmmmmrmmmmmmmm"	 /* c0 */
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx"; /* e0 */

_Static_assert(sizeof(one_byte_forms) == 257 && sizeof(one_byte_immediates) == 257 &&
		       sizeof(two_byte_forms) == 257,
	       "one letter an opcode");

#define MAX_SIZE 15
#define STRING_REGISTERS (1U << REG_AX | 1U << REG_CX | 1U << REG_DX | 1U << REG_SI | 1U << REG_DI)

struct fields {
	u8 map, opcode;
	bool wide, short_operand, vector, repeat;
	u8 high_reg, high_index, high_base;
	u8 extra; /* a vector instruction's third register */
	u8 group; /* the reg field, as part of the opcode */
	s8 reg;
	s8 rm;	 /* the register that r/m names, or X86_NONE */
	s8 base; /* where it names [base + displacement] and no more, else X86_NONE */
	s32 displacement;
	s64 immediate;
};

static s8 register_number(unsigned encoded)
{
	static const s8 low[] = { REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_FP, REG_SI, REG_DI };

	return (s8)(encoded < 8 ? low[encoded] : (s8)encoded);
}

static s64 read_signed(struct cursor *c, size_t size)
{
	unsigned unused = 64 - size * 8;

	return size ? (s64)(cursor_uint(c, size) << unused) >> unused : 0;
}

static void set_extensions(struct fields *f, u8 rex)
{
	f->wide = rex & 8;
	f->high_reg = rex & 4 ? 8 : 0;
	f->high_index = rex & 2 ? 8 : 0;
	f->high_base = rex & 1 ? 8 : 0;
}

/* VEX and EVEX store the bits of REX inverted. */
static void read_vector_prefix(struct cursor *c, u8 escape, struct fields *f)
{
	u8 first = cursor_u8(c), second = escape == 0xc5 ? first & 0x7f : cursor_u8(c);

	set_extensions(f, (~first >> 5 & (escape == 0xc5 ? 4 : 7)) | (second >> 4 & 8));
	f->map = escape == 0xc5 ? 1 : first & (escape == 0x62 ? 7 : 0x1f);
	f->extra = ~second >> 3 & 15;
	f->repeat = (second & 3) == 2;
	f->vector = true;
	if (escape == 0x62)
		cursor_bytes(c, 1);
}

static void read_opcode(struct cursor *c, struct fields *f)
{
	u8 byte;

	while (byte = cursor_u8(c), one_byte_forms[byte] == 'p') {
		f->short_operand |= byte == 0x66;
		f->repeat |= byte == 0xf3;
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(c, byte, f);
		f->opcode = cursor_u8(c);
		return;
	}
	/* HotSpot pads some loads with a second REX. */
	for (; (byte & 0xf0) == 0x40; byte = cursor_u8(c))
		set_extensions(f, byte);
	if (byte == 0x0f) {
		byte = cursor_u8(c);
		f->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (f->map > 1)
			byte = cursor_u8(c);
	}
	f->opcode = byte;
}

static void read_modrm(struct cursor *c, struct fields *f)
{
	u8 modrm = cursor_u8(c), mode = modrm >> 6, base = modrm & 7;
	bool indexed = false, absolute;

	f->group = modrm >> 3 & 7;
	f->reg = register_number(f->group | f->high_reg);
	if (mode == 3) {
		f->rm = register_number(base | f->high_base);
		return;
	}
	if (base == 4) {
		u8 sib = cursor_u8(c);

		indexed = ((sib >> 3 & 7) | f->high_index) != 4;
		base = sib & 7;
	}
	absolute = mode == 0 && base == 5;
	f->displacement = (s32)read_signed(c, absolute || mode == 2 ? 4 : mode);
	if (!indexed && !absolute)
		f->base = register_number(base | f->high_base);
}

static char form_of(const struct fields *f)
{
	u8 op = f->opcode;

	switch (f->map) {
	case 0:
		return (char)(f->vector || one_byte_forms[op] == 'p' ? 'x' : one_byte_forms[op]);
	case 1:
		if (op == 0x01 || (op == 0x7e && f->repeat))
			return 'm';
		/* With VEX, these are not cmov and setcc but work on mask registers. */
		if (f->vector && ((op & 0xf0) == 0x40 || (op & 0xf0) == 0x90))
			return op == 0x93 ? 'r' : 'm';
		return two_byte_forms[op];
	case 2:
		return op >= 0xf0 && !(f->vector && op == 0xf3) ? 'r' : 'm';
	case 3:
		return (char)(op >= 0x14 && op <= 0x17 ? 'e' : op == 0xf0 ? 'r' : 'm');
	default:
		return f->map == 5 || f->map == 6 ? 'm' : 'x';
	}
}

static size_t immediate_size(const struct fields *f)
{
	static const u8 with_byte[] = { 0x70, 0x71, 0x72, 0x73, 0xa4, 0xac,
					0xba, 0xc2, 0xc4, 0xc5, 0xc6 };
	u8 op = f->opcode;
	char size = one_byte_immediates[op];

	if (f->map == 1 && !f->vector && (op & 0xf0) == 0x80)
		return 4;
	if (f->map == 1)
		return memchr(with_byte, op, sizeof(with_byte)) ? 1 : 0;
	if (f->map)
		return f->map == 3;
	if ((op == 0xf6 || op == 0xf7) && f->group < 2)
		size = op == 0xf6 ? '1' : 'z';
	if (size == 'v' && f->wide)
		return 8;
	if (size == 'z' || size == 'v')
		return f->short_operand && !f->wide ? 2 : 4;
	return size - '0';
}

static u16 bit_of(s8 reg)
{
	return reg == X86_NONE ? 0 : 1U << reg;
}

static u16 clobbered_by(const struct fields *f, char form)
{
	u8 op = f->opcode;

	if (f->map == 0 && op >= 0x80 && op <= 0x83 && f->group == 7)
		return 0; /* cmp */
	if (f->map == 0 && (op == 0xf6 || op == 0xf7) && f->group != 2 && f->group != 3)
		return f->group < 2 ? 0 : 1U << REG_AX | 1U << REG_DX; /* test; mul and div */
	if (f->map == 1 && op == 0xba && f->group == 4)
		return 0; /* bt */
	if (f->map == 3 && (op == 0x61 || op == 0x63))
		return 1U << REG_CX; /* pcmpestri */
	if (f->map == 2 && f->vector && (op == 0xf3 || op == 0xf6))
		return bit_of(register_number(f->extra)) | (op == 0xf6 ? bit_of(f->reg) : 0);
	switch (form) {
	case 'r':
		return bit_of(f->reg);
	case 'e':
		return bit_of(f->rm) | (f->map == 1 && (op & 0xfe) == 0xb0 ? 1U << REG_AX : 0);
	case 'b':
		return bit_of(f->reg) | bit_of(f->rm);
	case 'a':
		return 1U << REG_AX;
	case 'o':
		return bit_of(register_number((op & 7) | f->high_base)) |
		       (op < 0x98 ? 1U << REG_AX : 0);
	case 's':
		return STRING_REGISTERS;
	default:
		return 0;
	}
}

static void set_operation(struct x86_instruction *out, enum x86_operation operation, s8 reg,
			  s8 base, s64 value)
{
	*out = (struct x86_instruction){ out->size, operation, reg, base, 0, (s32)value };
}

/* The moves and sums of whole registers. */
static void classify_move(const struct fields *f, struct x86_instruction *out)
{
	bool direct = f->rm != X86_NONE, simple = f->base != X86_NONE;

	if (f->opcode == 0x89 && direct)
		set_operation(out, X86_MOVE, f->rm, f->reg, 0);
	else if (f->opcode == 0x8b && direct)
		set_operation(out, X86_MOVE, f->reg, f->rm, 0);
	else if (f->opcode == 0x87 && direct)
		set_operation(out, X86_EXCHANGE, f->reg, f->rm, 0);
	else if ((f->opcode == 0x81 || f->opcode == 0x83) && direct && f->group % 5 == 0)
		set_operation(out, X86_MOVE, f->rm, f->rm, f->group ? -f->immediate : f->immediate);
	else if (f->opcode == 0x83 && direct && f->group == 4)
		set_operation(out, X86_ALIGN, f->rm, X86_NONE, f->immediate);
	else if (f->opcode == 0x8d && simple)
		set_operation(out, X86_MOVE, f->reg, f->base, f->displacement);
	else if (f->opcode == 0x8b && simple)
		set_operation(out, X86_LOAD, f->reg, f->base, f->displacement);
	else if (f->opcode == 0x89 && simple)
		set_operation(out, X86_STORE, f->reg, f->base, f->displacement);
	else if (f->opcode == 0xc7 && simple)
		set_operation(out, X86_STORE, X86_NONE, f->base, f->displacement);
}

static enum x86_operation control_of(const struct fields *f)
{
	u8 op = f->opcode;

	if (f->map == 1)
		return op == 0x0b ? X86_HALT : (op & 0xf0) == 0x80 ? X86_BRANCH : X86_OTHER;
	if ((op & 0xf0) == 0x70 || (op & 0xfc) == 0xe0)
		return X86_BRANCH;
	if (op == 0xe8 || (op == 0xff && f->group == 2))
		return X86_CALL;
	if (op == 0xff && f->group == 4)
		return X86_JUMP_INDIRECT;
	if (op == 0xe9 || op == 0xeb)
		return X86_JUMP;
	if (op == 0xc2 || op == 0xc3)
		return X86_RETURN;
	if (op == 0xc9)
		return X86_LEAVE;
	return op == 0xf4 || op == 0xcc ? X86_HALT : X86_OTHER;
}

static void classify(const struct fields *f, struct x86_instruction *out)
{
	u8 op = f->opcode;

	if (f->map > 1 || f->vector)
		return;
	if (control_of(f) != X86_OTHER)
		set_operation(out, control_of(f), X86_NONE, X86_NONE,
			      op == 0xff ? 1 : f->immediate);
	else if (f->map)
		return;
	else if ((op & 0xf0) == 0x50)
		set_operation(out, op & 8 ? X86_POP : X86_PUSH,
			      register_number((op & 7) | f->high_base), X86_NONE, 0);
	else if (op == 0x68 || op == 0x6a || op == 0x9c || (op == 0xff && f->group == 6))
		set_operation(out, X86_PUSH, f->rm, X86_NONE, 0);
	else if (op == 0x9d || op == 0x8f)
		set_operation(out, X86_POP, f->rm, X86_NONE, 0);
	else if (f->wide)
		classify_move(f, out);
}

bool x86_decode(const u8 *code, size_t size, struct x86_instruction *out)
{
	struct cursor c = cursor_over(code, MIN(size, MAX_SIZE));
	struct fields f = { .reg = X86_NONE, .rm = X86_NONE, .base = X86_NONE };
	char form;

	/* This is a valid add, but it is also what memory holds before code is put in it. */
	if (size >= 4 && !memcmp(code, "\0\0\0\0", 4))
		return false;
	read_opcode(&c, &f);
	form = form_of(&f);
	if (form == 'x')
		return false;
	if (form == 'm' || form == 'r' || form == 'e' || form == 'b')
		read_modrm(&c, &f);
	f.immediate = read_signed(&c, immediate_size(&f));
	if (c.failed)
		return false;
	*out = (struct x86_instruction){
		c.at, X86_OTHER, X86_NONE, X86_NONE, clobbered_by(&f, form), 0
	};
	classify(&f, out);
	return true;
}
