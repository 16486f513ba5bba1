/* x86-64's relocations, and code that is known by its bytes. */
#include "object/machine.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"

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

bool machine_is_context_start(const struct elf_file *file, u64 address)
{
	u8 code[12];
	struct cursor c = cursor_over(code, sizeof(code));

	if (!elf_file_read_at(file, address, code, sizeof(code)))
		return false;
	skip_bytes(&c, ENDBR64);
	/* mov %rbx, %rsp; mov (%rsp), %rdi */
	return skip_bytes(&c, "\x48\x89\xdc\x48\x8b\x3c\x24");
}
