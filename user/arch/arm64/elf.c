/* arm64's relocations, and code that is known by its instructions. */
#include <elf.h>

#include "arch/arm64/encoding.h"
#include "arch/elf_machine.h"

#define THREAD_CONTROL_BLOCK_SIZE 16
#define BR_X17 0xd61f0220

u16 machine_elf_number(void)
{
	return EM_AARCH64;
}

size_t machine_relocate(u32 type, u64 place, u64 *value)
{
	if (type == R_AARCH64_PREL32 || type == R_AARCH64_PREL64)
		*value -= place;
	switch (type) {
	case R_AARCH64_ABS64:
	case R_AARCH64_PREL64:
		return 8;
	case R_AARCH64_ABS32:
	case R_AARCH64_PREL32:
		return 4;
	default:
		return 0;
	}
}

bool machine_relocation_calls_resolver(u32 type)
{
	return type == R_AARCH64_IRELATIVE;
}

bool machine_relocation_is_relative(u32 type)
{
	return type == R_AARCH64_RELATIVE;
}

enum tls_access machine_relocation_tls_access(u32 type)
{
	switch (type) {
	case R_AARCH64_TLS_DTPMOD:
		return TLS_MODULE;
	case R_AARCH64_TLSDESC:
		return TLS_DESCRIPTOR;
	case R_AARCH64_TLS_TPREL:
		return TLS_OFFSET;
	default:
		return TLS_NONE;
	}
}

/* The block follows the two words at the thread pointer, aligned as its address is. */
u64 machine_executable_tls(u64 address, u64 size UNUSED, u64 alignment)
{
	u64 padding = alignment ? (address - THREAD_CONTROL_BLOCK_SIZE) & (alignment - 1) : 0;

	return THREAD_CONTROL_BLOCK_SIZE + padding;
}

/* An entry has 24 bytes if it begins with bti or checks a signature, and few linkers say so. */
const u8 machine_plt_entry_sizes[] = { 16, 24, 0 };

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, #SLOT]; add x16, x16, #SLOT; [autia1716;] br x17 */
u64 machine_plt_slot(const u8 *code, size_t size, u64 address)
{
	size_t first = a64_word(code, size, 0) == A64_BTI_C;
	u32 page = a64_word(code, size, first), load = a64_word(code, size, first + 1);
	u32 last = a64_word(code, size, first + 3);

	if (last == A64_AUTIA1716 || last == A64_AUTIB1716)
		last = a64_word(code, size, first + 4);
	if (!a64_is_adrp(page) || A64_RD(page) != REG_X(16) || (load & 0xffc003ff) != 0xf9400211 ||
	    !a64_is_add_constant(a64_word(code, size, first + 2)) || last != BR_X17)
		return 0;
	return a64_relative_address(page, address + first * A64_SIZE) +
	       a64_bits(load, 10, 12) * sizeof(u64);
}

void machine_each_loaded_address(const u8 *code, size_t size, u64 address, bool is_fixed UNUSED,
				 void (*visit)(void *arg, u64 loaded), void *arg)
{
	for (size_t at = -address % A64_SIZE; at + A64_SIZE <= size; at += A64_SIZE) {
		u32 word = a64_word(code + at, A64_SIZE, 0);
		u64 loaded = 0;

		if (a64_is_adr(word) || a64_is_adrp(word))
			loaded = instruction_decode(code + at, size - at, address + at).target;
		if (loaded)
			visit(arg, loaded);
	}
}

bool machine_may_load_sp(const u8 *code, size_t size)
{
	for (size_t i = 0; i < size / A64_SIZE; i++) {
		u32 word = a64_word(code, size, i);

		if (a64_is_add_constant(word) && A64_RD(word) == REG_SP && A64_RN(word) < REG_FP)
			return true;
	}
	return false;
}

/* [bti c, or a nop in its place;] mov x0, x19; cbnz x0, __setcontext */
bool machine_starts_context(const u8 code[CONTEXT_START_PATTERN_SIZE])
{
	u32 head = a64_word(code, CONTEXT_START_PATTERN_SIZE, 0);
	size_t first = head == A64_BTI_C || head == A64_NOP;

	return a64_word(code, CONTEXT_START_PATTERN_SIZE, first) == 0xaa1303e0 &&
	       (a64_word(code, CONTEXT_START_PATTERN_SIZE, first + 1) & 0xff00001f) == 0xb5000000;
}
