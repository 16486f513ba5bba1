/*
 * Capstone would be the library for this. But version 4 lacks many of the AVX-512 instructions that
 * HotSpot and libc use, and takes ten times as long (docs/native.md has the figure).
 */
#include "arch/x86_64/encoding.h"

#include "base/cursor.h"
#include "base/util.h"

/*
 * One letter for each opcode tells its operands, and which general registers it writes.
 *
 *   With a ModRM byte                        Without one
 *   m  writes none                           .  writes none
 *   r  writes the reg field's                a  writes rax
 *   e  writes the r/m field's                d  writes rdx
 *   b  writes both                           o  writes the one in the opcode
 *   R, E, B  the same, of one byte           O  the same, of one byte
 *   y  a system instruction                  s  a string instruction
 *                                            z  a system instruction
 *
 * p is a prefix, and x is no instruction. encoding_written_registers() has the exceptions.
 */
static const char plain_forms[] =
	/* 0123456789abcdef0123456789abcdef */
	"EeRraaxxEeRraaxxEeRraaxxEeRraaxx"  /* 00 */
	"EeRraapxEeRraapxEeRraapxmmmm..px"  /* 20 */
	"pppppppppppppppp........oooooooo"  /* 40 */
	"xxxrpppp.r.rzzzz................"  /* 60 */
	"EexemmBbEeRrermeooooooooad.....a"  /* 80 */
	"aa..ssss..ssssssOOOOOOOOoooooooo"  /* a0 */
	"Ee..xxEez.zz.zxzEeEexxxzmmmmmmmm"  /* c0 */
	"....zzzz..x.zzzzpzpp..Ee..zz..Ee"; /* e0 */

static const char forms_after_0f[] =
	/* 0123456789abcdef0123456789abcdef */
	"ymyyx.zzzzx.xmzymmmmmmmmmmmmmmmm"  /* 00 */
	"yyyyxxxxmmmmrrmmz.zzzzxzxxxxxxxx"  /* 20 */
	"rrrrrrrrrrrrrrrrrmmmmmmmmmmmmmmm"  /* 40 */
	"mmmmmmmmmmmmmmmmmmmmmmm.mmmmmmem"  /* 60 */
	"................EEEEEEEEEEEEEEEE"  /* 80 */
	"zz.meeyyzzzeeemrEeyeyyrrrmeerrrr"  /* a0 */
	"Bbmmmrmeoooooooommmmmmmrmmmmmmmm"  /* c0 */
	"mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx"; /* e0 */

/* The bytes of each opcode's immediate: z is 2 or 4 by the operand size, and v is 2, 4 or 8. */
static const char plain_immediates[] =
	/* 0123456789abcdef0123456789abcdef */
	"00001z0000001z0000001z0000001z00"  /* 00 */
	"00001z0000001z0000001z0000001z00"  /* 20 */
	"00000000000000000000000000000000"  /* 40 */
	"00000000zz1100001111111111111111"  /* 60 */
	"1z010000000000000000000000000000"  /* 80 */
	"888800001z00000011111111vvvvvvvv"  /* a0 */
	"1120001z302001000000000000000000"  /* c0 */
	"11111111440100000000000000000000"; /* e0 */

_Static_assert(sizeof(plain_forms) == 257 && sizeof(forms_after_0f) == 257 &&
		       sizeof(plain_immediates) == 257,
	       "each table has one letter for each opcode");

#define SIZE_LIMIT 15

#define REX 0x40
#define REX_WIDE 8
#define REX_REG 4
#define REX_INDEX 2
#define REX_BASE 1

#define EVEX 0x62
#define XOP 0x8f
#define VEX_LONG 0xc4
#define VEX_SHORT 0xc5
#define MAP_XOP_FIRST 8
#define MAP_XOP_LAST 10

#define AX (1U << REG_AX)
#define BX (1U << REG_BX)
#define CX (1U << REG_CX)
#define DX (1U << REG_DX)

/* Instructions number the first eight registers in another order than DWARF does. */
static u8 register_number(unsigned low_bits, bool is_high)
{
	static const u8 low[] = { REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_FP, REG_SI, REG_DI };

	return is_high ? REG_8 + (low_bits & 7) : low[low_bits & 7];
}

static s64 read_signed(struct cursor *c, size_t size)
{
	const u8 *bytes = size ? cursor_bytes(c, size) : NULL;
	s64 value = bytes ? (s8)bytes[--size] : 0;

	while (bytes && size)
		value = value * 256 + bytes[--size];
	return value;
}

/* These prefixes store the bits of REX and their own register inverted. */
static void read_vector_prefix(struct cursor *c, u8 escape, struct encoding *e)
{
	static const u8 repeats[] = { 0, 0, 0xf3, 0xf2 };
	bool is_short = escape == VEX_SHORT;
	u8 first = cursor_u8(c), second = is_short ? first & 0x7f : cursor_u8(c);

	e->rex = REX | (~first >> 5 & (is_short ? REX_REG : 7)) | (second >> 4 & REX_WIDE);
	e->map = is_short ? MAP_0F : first & (escape == EVEX ? 7 : 0x1f);
	e->extra = register_number(~second >> 3, ~second & 0x40);
	e->repeat = repeats[second & 3];
	e->is_vector = true;
	if (escape == EVEX)
		cursor_bytes(c, 1);
}

/* XOP shares its first byte with a pop, whose ModRM byte would name a smaller map. */
static bool is_vector_prefix(struct cursor c, u8 byte)
{
	return byte == VEX_LONG || byte == VEX_SHORT || byte == EVEX ||
	       (byte == XOP && (cursor_u8(&c) & 0x1f) >= MAP_XOP_FIRST);
}

static void read_opcode(struct cursor *c, struct encoding *e)
{
	u8 byte;

	while (byte = cursor_u8(c), plain_forms[byte] == 'p') {
		/* A REX counts only as the last prefix. HotSpot pads some loads with a second. */
		e->rex = (byte & 0xf0) == REX ? byte : 0;
		e->has_short_operand |= byte == 0x66;
		e->has_short_address |= byte == 0x67;
		e->has_segment |= byte == 0x64 || byte == 0x65;
		if (byte == 0xf2 || byte == 0xf3)
			e->repeat = byte;
	}
	if (byte == 0x0f) {
		byte = cursor_u8(c);
		e->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (e->map != MAP_0F)
			byte = cursor_u8(c);
	} else if (!e->rex && is_vector_prefix(*c, byte)) {
		read_vector_prefix(c, byte, e);
		byte = cursor_u8(c);
	}
	e->opcode = byte;
	e->is_wide = e->rex & REX_WIDE;
}

static void read_modrm(struct cursor *c, struct encoding *e)
{
	u8 modrm = cursor_u8(c), mode = modrm >> 6, base = modrm & 7;
	bool has_index = false, has_base;

	e->group = modrm >> 3 & 7;
	e->reg = register_number(e->group, e->rex & REX_REG);
	/* Moves of control and debug registers ignore the mode. */
	if (mode == 3 || (e->map == MAP_0F && (e->opcode & 0xfc) == 0x20)) {
		e->rm = register_number(base, e->rex & REX_BASE);
		return;
	}
	e->is_pc_relative = mode == 0 && base == 5;
	if (base == 4) {
		u8 sib = cursor_u8(c);

		has_index = (sib >> 3 & 7) != 4 || e->rex & REX_INDEX;
		base = sib & 7;
		if (has_index)
			e->index = register_number(sib >> 3, e->rex & REX_INDEX);
	}
	has_base = mode != 0 || base != 5;
	e->displacement = (s32)read_signed(c, !has_base || mode == 2 ? 4 : mode);
	e->is_absolute = !has_base && !e->is_pc_relative;
	if (has_base && has_index)
		e->indexed_base = register_number(base, e->rex & REX_BASE);
	if (has_base && !has_index && !e->has_segment && !e->has_short_address)
		e->base = register_number(base, e->rex & REX_BASE);
}

static char vector_form_after_0f(const struct encoding *e)
{
	u8 op = e->opcode;
	char form = forms_after_0f[op];

	/* With a vector prefix, these are not cmov and setcc but work on mask registers. */
	if ((op & 0xf0) == 0x40 || (op & 0xf0) == 0x90)
		return op == 0x93 ? 'r' : 'm';
	if ((op == 0x78 || op == 0x79) && e->repeat) /* conversions to unsigned integers */
		return 'r';
	return (char)(form == 'm' || form == 'r' || form == 'e' || op == 0x77 ? form : 'x');
}

static char form_of(const struct encoding *e)
{
	u8 op = e->opcode;

	switch (e->map) {
	case MAP_PLAIN:
		return (char)(e->is_vector ? 'x' : plain_forms[op]);
	case MAP_0F:
		if (op == 0x7e && e->repeat == 0xf3) /* movq between vector registers */
			return 'm';
		return (char)(e->is_vector ? vector_form_after_0f(e) : forms_after_0f[op]);
	case MAP_0F38:
		/* f1 is movbe to memory, unless it is crc32. */
		return op >= 0xf0 && (op != 0xf1 || e->repeat) ? 'r' : 'm';
	case MAP_0F3A:
		return (char)(op >= 0x14 && op <= 0x17 ? 'e' : op == 0xf0 ? 'r' : 'm');
	default:
		/* Maps 5 and 6 hold AVX-512's instructions for 16-bit floats. */
		return e->map >= 5 && e->map != 7 && e->map <= MAP_XOP_LAST ? 'm' : 'x';
	}
}

static bool has_modrm(char form)
{
	switch (form) {
	case 'm':
	case 'r':
	case 'e':
	case 'b':
	case 'R':
	case 'E':
	case 'B':
	case 'y':
		return true;
	default:
		return false;
	}
}

static size_t immediate_size_after_0f(const struct encoding *e)
{
	static const u8 with_byte[] = { 0x0f, 0x70, 0x71, 0x72, 0x73, 0xa4,
					0xac, 0xba, 0xc2, 0xc4, 0xc5, 0xc6 };

	if ((e->opcode & 0xf0) == 0x80) /* a branch */
		return 4;
	if (e->opcode == 0x78 && !e->is_vector && (e->repeat || e->has_short_operand))
		return 2; /* extrq and insertq */
	return memchr(with_byte, e->opcode, sizeof(with_byte)) ? 1 : 0;
}

static size_t immediate_size(const struct encoding *e)
{
	u8 op = e->opcode;
	char size = plain_immediates[op];

	if (e->map == MAP_0F)
		return immediate_size_after_0f(e);
	if (e->map != MAP_PLAIN)
		return e->map == MAP_XOP_LAST ? 4 : e->map == MAP_0F3A || e->map == MAP_XOP_FIRST;
	if ((op == 0xf6 || op == 0xf7) && e->group < 2) /* test */
		size = op == 0xf6 ? '1' : 'z';
	if (size == '8' && e->has_short_address)
		return 4;
	if (size == 'v' && e->is_wide)
		return 8;
	if (size == 'z' || size == 'v')
		return e->has_short_operand && !e->is_wide ? 2 : 4;
	return size - '0';
}

/* Some opcodes leave part of their ModRM bytes undefined. Data in code often has those. */
static bool is_defined(const struct encoding *e)
{
	switch (e->map == MAP_PLAIN ? e->opcode : 0) {
	case 0x8d: /* lea */
		return e->rm == NO_REGISTER;
	case 0x8f: /* pop */
		return e->group == 0;
	case 0xc6: /* mov and xabort */
	case 0xc7: /* mov and xbegin */
		return e->group == 0 || (e->group == 7 && e->rm == REG_AX);
	case 0xfe: /* inc and dec */
		return e->group < 2;
	case 0xff: /* 3 and 5 are far calls and jumps, which go through memory */
		return e->group != 7 && (e->rm == NO_REGISTER || (e->group != 3 && e->group != 5));
	default:
		return true;
	}
}

bool encoding_read(const u8 *code, size_t size, struct encoding *e)
{
	struct cursor c = cursor_over(code, MIN(size, SIZE_LIMIT));

	*e = (struct encoding){ .rm = NO_REGISTER,
				.base = NO_REGISTER,
				.extra = NO_REGISTER,
				.index = NO_REGISTER,
				.indexed_base = NO_REGISTER };
	read_opcode(&c, e);
	e->form = form_of(e);
	if (e->form == 'x')
		return false;
	if (has_modrm(e->form))
		read_modrm(&c, e);
	else
		e->reg = register_number(e->opcode, e->rex & REX_BASE);
	e->immediate = read_signed(&c, immediate_size(e));
	e->size = c.at;
	return !c.failed && is_defined(e);
}

u64 encoding_pc_relative_operand(const u8 *code, size_t size, u64 address)
{
	struct encoding e;

	return encoding_read(code, size, &e) && e.is_pc_relative ? address + e.size + e.displacement
								 : 0;
}

bool encoding_is_system(const struct encoding *e)
{
	return e->form == 'y' || e->form == 'z';
}

static u32 bit_of(u8 reg)
{
	return reg == NO_REGISTER ? 0 : 1U << reg;
}

/* Without a REX, the numbers of four registers name the second bytes of four others. */
static u32 bit_of_byte(const struct encoding *e, u8 reg)
{
	static const u8 instead[REG_COUNT] = {
		[REG_SP] = AX, [REG_FP] = CX, [REG_SI] = DX, [REG_DI] = BX
	};

	return !e->rex && reg != NO_REGISTER && instead[reg] ? instead[reg] : bit_of(reg);
}

static u32 written_by_form(const struct encoding *e)
{
	switch (e->form) {
	case 'r':
	case 'o':
		return bit_of(e->reg);
	case 'e':
		return bit_of(e->rm);
	case 'b':
		return bit_of(e->reg) | bit_of(e->rm);
	case 'R':
	case 'O':
		return bit_of_byte(e, e->reg);
	case 'E':
		return bit_of_byte(e, e->rm);
	case 'B':
		return bit_of_byte(e, e->reg) | bit_of_byte(e, e->rm);
	case 'a':
		return AX;
	case 'd':
		return DX;
	case 's':
		return CX | 1U << REG_SI | 1U << REG_DI | ((e->opcode & 0xfe) == 0xac ? AX : 0);
	case 'y':
		return bit_of(e->rm) | AX | CX | DX | 1U << REG_SI | 1U << REG_DI;
	case 'z':
		return AX | CX | DX | 1U << REG_SI | 1U << REG_DI;
	default:
		return 0;
	}
}

static u32 written_by_plain(const struct encoding *e, u32 usual)
{
	switch (e->opcode) {
	case 0x80 ... 0x83:
		return e->group == 7 ? 0 : usual; /* cmp */
	case 0x90 ... 0x97:			  /* xchg with rax */
		return e->reg == REG_AX ? 0 : usual | AX;
	case 0xc8: /* enter */
		return 1U << REG_SP | 1U << REG_FP;
	case 0xdf: /* fnstsw */
		return e->group == 4 && e->rm != NO_REGISTER ? AX : 0;
	case 0xe0 ... 0xe2: /* loop */
		return CX;
	case 0xf6 ... 0xf7: /* test; not and neg; mul and div */
		return e->group < 2 ? 0 : e->group < 4 ? usual : AX | DX;
	default:
		return usual;
	}
}

static u32 written_after_0f(const struct encoding *e, u32 usual)
{
	switch (e->opcode) {
	case 0x01: /* xgetbv, rdtscp and others */
	case 0x31: /* rdtsc */
		return AX | CX | DX;
	case 0x1e: /* rdssp */
		return e->repeat && e->group == 1 ? bit_of(e->rm) : 0;
	case 0xa0 ... 0xa1: /* push and pop of fs and gs */
	case 0xa8 ... 0xa9:
		return 1U << REG_SP;
	case 0xa2: /* cpuid */
		return AX | BX | CX | DX;
	case 0xae: /* rdfsbase and rdgsbase */
		return e->group < 2 ? bit_of(e->rm) : 0;
	case 0xb0 ... 0xb1: /* cmpxchg */
		return usual | AX;
	case 0xba:
		return e->group == 4 ? 0 : usual; /* bt */
	case 0xc7:
		return e->group == 1 ? AX | DX : usual; /* cmpxchg16b */
	default:
		return usual;
	}
}

u32 encoding_written_registers(const struct encoding *e)
{
	u32 usual = written_by_form(e);

	if (e->map == MAP_PLAIN)
		return written_by_plain(e, usual);
	if (e->map == MAP_0F)
		return written_after_0f(e, usual);
	if (e->map == MAP_0F38 && e->is_vector && e->opcode == 0xf3) /* blsr, blsmsk and blsi */
		return bit_of(e->extra);
	if (e->map == MAP_0F38 && e->is_vector && e->opcode == 0xf6) /* mulx */
		return usual | bit_of(e->extra);
	if (e->map == MAP_0F3A &&
	    (e->opcode == 0x61 || e->opcode == 0x63)) /* pcmpestri, pcmpistri */
		return CX;
	return usual;
}
