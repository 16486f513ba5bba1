/* The sequences of arm64 instructions by which parts of HotSpot's generated code are known. */
#include <stdint.h>
#include <string.h>

#include "base/util.h"
#include "runtime/hotspot/machine.h"

#define WIDTH 4 /* of an instruction */

/* An instruction, with the bits that its variable operand takes. */
struct pattern {
	u32 bits, operand;
};

#define IMMEDIATE_12 0x003ffc00
#define IMMEDIATE_7 0x003f8000
#define WHOLE_VECTORS 0x40000000 /* 16 bytes of each, and not 8 */
#define FIRST_REGISTER 0x0000001f
#define SECOND_REGISTER 0x00007c00
#define OPERAND_SHIFT 10 /* of IMMEDIATE_12 and SECOND_REGISTER */

static const struct pattern ldr_x8_from_thread = { 0xf9400388, IMMEDIATE_12 };
static const struct pattern ldr_lr_at_x2 = { 0xf940005e, 0 };
static const struct pattern str_x8_on_stack = { 0xf90003e8, IMMEDIATE_12 };
static const struct pattern str_x1_on_stack = { 0xf90003e1, IMMEDIATE_12 };
static const struct pattern str_x20_as_return_address = { 0xf90007b4, 0 };
static const struct pattern stp_zero_on_stack = { 0xa90003ff, IMMEDIATE_7 | SECOND_REGISTER };
static const struct pattern mov_sp_x8 = { 0x9100011f, 0 };
static const struct pattern mov_x9_x0 = { 0xaa0003e9, 0 };
static const struct pattern sub_sp_sp = { 0xd10003ff, IMMEDIATE_12 };
static const struct pattern add_fp_sp = { 0x910003fd, IMMEDIATE_12 };
static const struct pattern br_x1 = { 0xd61f0020, 0 };
/* `st1 {four vectors}, [sp], x8`. HotSpot pushes with it: x8 holds their size, negated. */
static const struct pattern push_vectors = { 0x0c882fe0, WHOLE_VECTORS | FIRST_REGISTER };
/* MacroAssembler::stop(): `dcps1 #0xdeae`, and before JDK 25 the address of a message. */
static const struct pattern stop = { 0xd4bbd5c1, 0 };
/* Unused space is zero, and the guard of a compiled method's entry barrier is a small number. */
static const struct pattern udf = { 0, 0xffff };

static u32 word_at(const u8 *code, u32 size, u32 at)
{
	u32 word = UINT32_MAX;

	if (at < size && size - at >= WIDTH)
		memcpy(&word, code + at, WIDTH);
	return word;
}

static bool matches(const u8 *code, u32 size, u32 at, struct pattern pattern)
{
	return (word_at(code, size, at) & ~pattern.operand) == pattern.bits;
}

/* The offset of the first such instruction from `at` on, or `size`. */
static u32 find(const u8 *code, u32 size, u32 at, struct pattern pattern)
{
	while (at < size && !matches(code, size, at, pattern))
		at += WIDTH;
	return MIN(at, size);
}

/* That of a sum counts bytes, and that of a load or a store counts words. */
static u32 immediate_at(const u8 *code, u32 size, u32 at)
{
	return (word_at(code, size, at) & IMMEDIATE_12) >> OPERAND_SHIFT;
}

/* The upper half of an address in a library is a small number, which no instruction is. */
static bool is_address(const u8 *code, u32 size, u32 at)
{
	return matches(code, size, at + WIDTH, udf) && word_at(code, size, at + WIDTH);
}

void machine_decode(const u8 *code, u32 offset, u32 end, struct instruction *in)
{
	bool is_data = offset % WIDTH || matches(code, end, offset, udf);

	instruction_decode_into(code + offset, is_data ? 0 : end - offset, offset, in);
	if (is_data)
		return;
	if (matches(code, end, offset, push_vectors)) {
		in->operation = OP_SUM;
		in->to = in->from = REG_SP;
		in->offset = -4 * (word_at(code, end, offset) & WHOLE_VECTORS ? 16 : 8);
		in->writes = 0;
	} else if (matches(code, end, offset, stop)) {
		in->operation = OP_TRAP;
		in->size += is_address(code, end, offset + WIDTH) ? sizeof(u64) : 0;
	}
	/* These bytes are a table of constants. */
	if (in->operation == OP_SYSTEM)
		in->operation = OP_INVALID;
}

/* A method's entry stores it beside an empty last sp. It is x13 up to JDK 19, and then x19. */
u8 machine_caller_sp_register(const u8 *code, u32 size)
{
	for (u32 at = 0; (at = find(code, size, at, stp_zero_on_stack)) < size; at += WIDTH) {
		u32 reg = (word_at(code, size, at) & SECOND_REGISTER) >> OPERAND_SHIFT;

		if (reg == REG_X(13) || reg == REG_X(19))
			return reg;
	}
	return NO_REGISTER;
}

enum entry_kind machine_safepoint_entry(const u8 *code, size_t size)
{
	/* One is for polls at a return. The others replace the return address in their frame. */
	return find(code, size, 0, str_x20_as_return_address) < size ? ENTRY_POLLED : ENTRY_CALLED;
}

/* It loads the return address of each frame with `ldr x30, [x2]`, and its own last. */
u32 machine_find_unpack_entry(const u8 *code, u32 size)
{
	u32 entry = 0;

	for (u32 at = 0; (at = find(code, size, at, ldr_lr_at_x2)) < size; at += WIDTH)
		entry = at + WIDTH;
	return entry;
}

/* The offset of the first `ldr x8, [x28, #entry]; mov sp, x8` from `at` on, or `size`. */
static u32 find_barrier(const u8 *code, u32 size, u32 at, u16 *entry)
{
	for (; (at = find(code, size, at, ldr_x8_from_thread)) < size; at += WIDTH) {
		if (matches(code, size, at + WIDTH, mov_sp_x8)) {
			*entry = immediate_at(code, size, at) * sizeof(u64);
			break;
		}
	}
	return at;
}

/*
 * The return barrier, and then the one for exceptions, which ends in `br x1`. Each calls
 * prepare_thaw and thaw, and after either pops a pair of registers and has `mov x9, x0`.
 */
bool machine_read_thaw_stubs(const u8 *code, u32 size, u64 address,
			     struct hotspot_continuations *out)
{
	u32 barrier = find_barrier(code, size, 0, &out->thread_entry);
	u32 prepared = find(code, size, barrier, mov_x9_x0) + WIDTH;
	u32 thawed = find(code, size, prepared, mov_x9_x0) + WIDTH;
	u32 second = find_barrier(code, size, thawed, &out->thread_entry);
	u32 end = find(code, size, second, br_x1) + WIDTH;

	out->stubs = (struct hotspot_thaw_stubs){ .barrier = address + barrier,
						  .thawing = thawed - 2 * WIDTH - barrier,
						  .thawed = thawed - barrier,
						  .exception_barrier = second - barrier,
						  .exception_end = end - barrier };
	return end <= size && end - barrier <= UINT16_MAX;
}

/* `ldr x8, [x28, #entry]; mov sp, x8`, and later `add x29, sp, #size`. */
bool machine_find_unmount(const u8 *code, u32 size, u16 thread_entry, struct unmount *out)
{
	u16 loaded = 0;
	u32 move = find_barrier(code, size, 0, &loaded);
	u32 add = find(code, size, move, add_fp_sp);

	if (loaded != thread_entry || add == size)
		return false;
	*out = (struct unmount){
		.start = move + 2 * WIDTH,
		.frame_words = (immediate_at(code, size, add) + FRAME_RECORD_SIZE) / sizeof(u64),
		.shared = add + WIDTH,
	};
	return true;
}

/* The offset after the last call before the first return, or 0. */
static u32 find_last_call(const u8 *code, u32 size)
{
	struct instruction in;
	u32 after_call = 0;

	for (u32 at = 0; at < size; at += WIDTH) {
		machine_decode(code, at, size, &in);
		if (in.operation == OP_CALL)
			after_call = at + WIDTH;
		if (in.operation == OP_RETURN)
			return after_call;
	}
	return 0;
}

/*
 * It makes room for a ContinuationEntry at sp, and fills that in: first the former one from x8, and
 * then the continuation from x1. Its last call before it returns is the one that frames are thawed
 * for.
 */
bool machine_read_enter(const u8 *code, u32 size, u64 address, u32 frame_words UNUSED,
			struct hotspot_continuations *out)
{
	u32 room = find(code, size, 0, sub_sp_sp);
	u32 parent = find(code, size, room, str_x8_on_stack);
	u32 continuation = find(code, size, parent, str_x1_on_stack);
	u32 after_call = find_last_call(code, size);

	out->entry_size = immediate_at(code, size, room);
	out->entry_parent = immediate_at(code, size, parent) * sizeof(u64);
	out->entry_continuation = immediate_at(code, size, continuation) * sizeof(u64);
	out->enter_pc = address + after_call;
	return continuation < after_call;
}
