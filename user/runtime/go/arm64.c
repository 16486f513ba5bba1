/* The arm64 instructions that the Go runtime looks for. */
#include "arch/arm64/encoding.h"
#include "go.h"
#include "go_hooks.h"
#include "runtime/go/jumps.h"
#include "runtime/go/machine.h"

#define SCRATCH_REGISTER REG_X(27) /* the assembler's own */

/* One register is loaded or stored, at a base plus an offset that is scaled by its size. */
static bool is_access(u32 word)
{
	return (word & 0x3b000000) == 0x39000000;
}

static bool is_load(u32 word)
{
	return is_access(word) && a64_bits(word, 22, 2);
}

/* movz or movk */
static bool is_move_wide(u32 word)
{
	return (word & 0xdf800000) == 0xd2800000;
}

/* mrs xN, tpidr_el0 */
static bool reads_thread_pointer(u32 word)
{
	return (word & 0xffffffe0) == 0xd53bd040;
}

static u32 word_at(const u8 *code, size_t size, size_t at)
{
	return at < size ? a64_word(code + at, size - at, 0) : 0;
}

/*
 * The fixed address that the two instructions at `at` form or use, or 0. Go writes adrp and then an
 * addition, a load or a store. A linker may make the adrp an adr, or the pair a nop and an adr.
 */
static u64 named_address(const u8 *code, size_t size, size_t at, u64 address)
{
	u32 first = word_at(code, size, at), second = word_at(code, size, at + A64_SIZE);
	u64 base = a64_relative_address(first, address + at), offset = a64_bits(second, 10, 12);

	if (first == A64_NOP && a64_is_adr(second))
		return a64_relative_address(second, address + at + A64_SIZE);
	if ((!a64_is_adrp(first) && !a64_is_adr(first)) || A64_RN(second) != A64_RD(first))
		return 0;
	if (a64_is_add_constant(second))
		return base + offset;
	return is_access(second) ? base + (offset << a64_bits(second, 30, 2)) : 0;
}

struct go_variables go_find_variables(const struct go_code *code)
{
	struct go_variables found = { 0 };

	for (size_t at = 0, count = 0; count < GO_VARIABLE_LIMIT && at < code->size;
	     at += A64_SIZE) {
		u64 variable = named_address(code->bytes, code->size, at, code->address);

		if (variable && variable % 8 == 0)
			found.addresses[count++] = variable;
	}
	return found;
}

u32 go_find_stored_member(const struct go_code *code)
{
	u32 member = 0;

	for (size_t at = 0; at < code->size; at += A64_SIZE) {
		struct instruction in =
			instruction_decode(code->bytes + at, code->size - at, code->address + at);

		/* A write barrier stores to the first words of its buffer. */
		if (in.operation == OP_STORE && in.to != REG_SP && in.to != SCRATCH_REGISTER &&
		    in.offset > GO_SAVED_SELF)
			member = in.offset;
	}
	return member;
}

/*
 * After it has read the thread pointer, a program moves the offset to a register, in one or two
 * parts. A library loads it from the GOT.
 */
struct go_tls go_find_tls(const struct go_code *code)
{
	struct go_tls tls = { 0 };
	size_t at = 0;

	while (at < code->size && !reads_thread_pointer(word_at(code->bytes, code->size, at)))
		at += A64_SIZE;
	at += A64_SIZE;
	if (is_load(word_at(code->bytes, code->size, at + A64_SIZE)))
		tls.slot = named_address(code->bytes, code->size, at, code->address);
	for (;; at += A64_SIZE) {
		u32 word = word_at(code->bytes, code->size, at);

		if (is_move_wide(word))
			tls.offset |= (u64)a64_bits(word, 5, 16) << 16 * a64_bits(word, 21, 2);
		else if (word != A64_NOP)
			return tls;
	}
}

/* Before Go 1.20, a load too forms the whole address first, in the assembler's register. */
bool go_may_change(const u8 *code, size_t size, u64 address, u64 variable)
{
	for (size_t at = -address % A64_SIZE; at < size; at += A64_SIZE) {
		u32 second, third;

		if (named_address(code, size, at, address) != variable)
			continue;
		second = word_at(code, size, at + A64_SIZE);
		third = word_at(code, size, at + 2 * A64_SIZE);
		if (!is_load(second) && !(A64_RD(second) == SCRATCH_REGISTER && is_load(third)))
			return true;
	}
	return false;
}

u64 go_constant_argument(const u8 *code, size_t size, u64 address, u64 return_address, u32 index)
{
	for (u64 at = return_address - address - 2 * A64_SIZE; at < size; at -= A64_SIZE) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);

		if (in.operation == OP_CALL || !instruction_falls_through(&in))
			return 0;
		if (!(instruction_written_registers(&in) >> GO_ARGUMENT(index) & 1))
			continue;
		if (!at || is_access(word_at(code, size, at)) ||
		    jumps_between(code, size, address, in.address - A64_SIZE, return_address))
			return 0;
		return named_address(code, size, at - A64_SIZE, address);
	}
	return 0;
}

u64 go_callee(const u8 *code, size_t size, u64 address, u64 return_address)
{
	u64 at = return_address - A64_SIZE - address;
	struct instruction in;

	if (at >= size)
		return 0;
	in = instruction_decode(code + at, size - at, address + at);
	return in.operation == OP_CALL ? in.target : 0;
}

void go_set_link(struct registers *registers, u64 link)
{
	registers->r[REG_LR] = link;
	registers->unknown &= ~(1U << REG_LR);
}
