/* x86-64's relocations, and code that is known by its bytes. */
#include <elf.h>

#include "arch/elf_machine.h"
#include "base/cursor.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"

/* Entries that are never bound lazily take half the room, and few linkers say so. */
const u8 machine_plt_entry_sizes[] = { 8, 16, 0 };
_Static_assert(PLT_ENTRY_SIZE_LIMIT >= 16, "the largest entry fits");

u16 machine_elf_number(void)
{
	return EM_X86_64;
}

size_t machine_relocate(u32 type, u64 place, u64 *value)
{
	if (type == R_X86_64_PC32 || type == R_X86_64_PC64)
		*value -= place;
	switch (type) {
	case R_X86_64_64:
	case R_X86_64_PC64:
		return 8;
	case R_X86_64_32:
	case R_X86_64_32S:
	case R_X86_64_PC32:
		return 4;
	default:
		return 0;
	}
}

bool machine_relocation_calls_resolver(u32 type)
{
	return type == R_X86_64_IRELATIVE;
}

bool machine_relocation_is_relative(u32 type)
{
	return type == R_X86_64_RELATIVE;
}

enum tls_access machine_relocation_tls_access(u32 type)
{
	switch (type) {
	case R_X86_64_DTPMOD64:
		return TLS_MODULE;
	case R_X86_64_TLSDESC:
		return TLS_DESCRIPTOR;
	case R_X86_64_TPOFF64:
		return TLS_OFFSET;
	default:
		return TLS_NONE;
	}
}

/* The block ends as near below the thread pointer as it can, aligned as its address is. */
u64 machine_executable_tls(u64 address, u64 size, u64 alignment)
{
	u64 padding = alignment ? (0 - address - size) & (alignment - 1) : 0;

	return 0 - size - padding;
}

static bool skip_bytes(struct cursor *c, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(c) >= size && !memcmp(c->data + c->at, bytes, size) &&
	       cursor_bytes(c, size);
}

u64 machine_plt_slot(const u8 *code, size_t size, u64 address)
{
	struct cursor c = cursor_over(code, size);
	s32 distance;

	skip_bytes(&c, ENDBR64);
	if (skip_bytes(&c, "\x41\xbb")) /* mold's mov $index, %r11d */
		cursor_bytes(&c, 4);
	skip_bytes(&c, "\xf2");		 /* bnd */
	if (!skip_bytes(&c, "\xff\x25")) /* jmp *distance(%rip) */
		return 0;
	distance = (s32)cursor_u32(&c);
	return c.failed ? 0 : address + c.at + distance;
}

void machine_each_loaded_address(const u8 *code, size_t size, u64 address, bool is_fixed,
				 void (*visit)(void *arg, u64 loaded), void *arg)
{
	for (size_t at = 2; at + sizeof(s32) <= size; at++) {
		bool is_lea = code[at - 2] == 0x8d && (code[at - 1] & 0xc7) == 0x05; /* from rip */
		s32 operand;

		if (!is_lea && !(is_fixed && (code[at - 1] & 0xf8) == 0xb8)) /* mov */
			continue;
		memcpy(&operand, code + at, sizeof(operand));
		visit(arg, is_lea ? address + at + sizeof(operand) + operand : (u32)operand);
	}
}

bool machine_may_load_sp(const u8 *code, size_t size)
{
	bool found = false;

	/* mov with a wide REX, whose ModRM names rsp and an operand in memory that is not by rbp.
	 */
	for (size_t at = 2; at < size; at++)
		found |= (code[at - 1] == 0x8b) & ((code[at] & 0xb8) == 0x20) &
			 ((code[at - 2] & 0xfe) == 0x48) & (code[at] != 0x65);
	return found;
}

bool machine_starts_context(const u8 code[CONTEXT_START_PATTERN_SIZE])
{
	struct cursor c = cursor_over(code, CONTEXT_START_PATTERN_SIZE);

	skip_bytes(&c, ENDBR64);
	/* mov %rbx, %rsp; mov (%rsp), %rdi */
	return skip_bytes(&c, "\x48\x89\xdc\x48\x8b\x3c\x24");
}
