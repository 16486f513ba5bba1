/* The fitness of an instruction follows from the kernel's arch/x86/kernel/uprobes.c. */
#include "arch/probe_points.h"

#include <string.h>

#include "arch/x86_64/encoding.h"
#include "cfi.h"

const char arch_library_folders[] =
	"/usr/local/lib:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";

/* The kernel declines lock, and the prefixes of the segments es, cs, ss and ds (also `notrack`). */
static bool has_declined_prefix(const u8 *code, size_t size)
{
	static const u8 declined[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e };
	static const u8 accepted[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
	size_t at = 0;

	while (at < size && memchr(accepted, code[at], sizeof(accepted)))
		at++;
	return at < size && memchr(declined, code[at], sizeof(declined));
}

/* It judges a vector instruction as it would the plain one with the same opcode byte. */
static bool has_declined_opcode(const struct encoding *e)
{
	static const u8 declined[] = { 0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37,
				       0x3f, 0x60, 0x61, 0x62, 0x6c, 0x6d, 0x6e, 0x6f, 0x82, 0x9a,
				       0xcc, 0xcd, 0xce, 0xcf, 0xd4, 0xd5, 0xd6, 0xe4, 0xe5, 0xe6,
				       0xe7, 0xea, 0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb };

	return (e->map == MAP_PLAIN || e->is_vector) &&
	       memchr(declined, e->opcode, sizeof(declined));
}

/* The kernel emulates jumps, calls and nop, and knows them by the opcode byte alone. */
static bool is_taken_for_another(const struct encoding *e)
{
	u8 op = e->opcode;

	if (e->is_vector)
		return (op & 0xf0) == 0x70 || op == 0x90 || op == 0xe8 || op == 0xe9 || op == 0xeb;
	return e->map == MAP_PLAIN && op == 0x90 && e->reg != REG_AX; /* xchg %r8, %rax */
}

/* All others run a single step in a page of the kernel's, with the trap flag set. */
static bool notices_single_step(const struct encoding *e)
{
	if (e->is_vector)
		return false;
	/* After a syscall, a new thread would start in that page. pushf saves the flag. */
	return e->map == MAP_0F ? e->opcode == 0x05 : e->map == MAP_PLAIN && e->opcode == 0x9c;
}

enum probe_fitness arch_probe_fitness(const u8 *code, size_t size, bool knows_vectors)
{
	struct encoding e;

	if (!encoding_read(code, size, &e))
		return PROBE_DOES_HARM;
	if (e.is_vector && knows_vectors)
		return has_declined_prefix(code, e.size) ? PROBE_IS_DECLINED : PROBE_FITS;
	if (has_declined_prefix(code, e.size) || has_declined_opcode(&e))
		return PROBE_IS_DECLINED;
	return is_taken_for_another(&e) || notices_single_step(&e) ? PROBE_DOES_HARM : PROBE_FITS;
}

bool arch_ends_in_atomic_sequence(const u8 *code UNUSED, size_t size UNUSED)
{
	return false;
}

/* Later kernels also emulate long nops. */
bool arch_probe_is_emulated(const u8 *code, size_t size)
{
	struct encoding e;

	if (!encoding_read(code, size, &e) || e.is_vector || e.has_short_operand ||
	    has_declined_prefix(code, e.size))
		return false;
	if (e.map != MAP_PLAIN)
		return e.map == MAP_0F && (e.opcode & 0xf0) == 0x80;
	if ((e.opcode & 0xf8) == 0x50) /* push */
		return e.size == 1 || (e.size == 2 && code[0] == 0x41);
	return (e.opcode & 0xf0) == 0x70 || e.opcode == 0xe8 || e.opcode == 0xe9 ||
	       e.opcode == 0xeb || (e.opcode == 0x90 && e.reg == REG_AX);
}

__asm__(".pushsection .text\n"
	".globl copy_vector, arch_trial_load, arch_trial_store\n"
	"copy_vector:\n"
	".cfi_startproc\n"
	"arch_trial_load: vmovdqu (%rsi), %xmm0\n"
	"arch_trial_store: vmovdqu %xmm0, (%rdi)\n"
	"ret\n"
	".cfi_endproc\n"
	".popsection");
void copy_vector(u64 to[2], const u64 from[2]) __attribute__((visibility("hidden")));

bool arch_trial_copies(void)
{
	const u64 from[2] = { 1, 2 };
	u64 to[2] = { 0 };

	if (__builtin_cpu_supports("avx"))
		copy_vector(to, from);
	return !memcmp(to, from, sizeof(to));
}

u64 arch_operand_address(const u8 *code, size_t size, u64 address)
{
	struct encoding e;

	if (!encoding_read(code, size, &e) || e.has_segment)
		return 0;
	if (e.is_pc_relative)
		return address + e.size + e.displacement;
	return e.is_absolute ? (u32)e.displacement : 0;
}

u64 arch_slot_sequence(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED, u64 *jump)
{
	return *jump = 0;
}

size_t arch_find_constant(const u8 *code, size_t size, size_t from, u64 constant)
{
	const u8 *found = memmem(code + from, size - from, &constant, sizeof(constant));

	return found ? (size_t)(found - code) : size;
}

static bool only_compares(const struct encoding *e)
{
	u8 op = e->opcode;

	return e->map == MAP_PLAIN &&
	       ((op >= 0x38 && op <= 0x3d) || op == 0x84 || op == 0x85 || op == 0xa8 ||
		op == 0xa9 || (op >= 0x80 && op <= 0x83 && e->group == 7) ||
		((op == 0xf6 || op == 0xf7) && e->group < 2));
}

bool arch_may_write_memory(const u8 *code, size_t size)
{
	struct encoding e;

	if (!encoding_read(code, size, &e))
		return true;
	if (e.map == MAP_PLAIN && (e.opcode & 0xfe) == 0xa2) /* mov to a fixed address */
		return true;
	return e.rm == NO_REGISTER && !strchr("rRoOad", e.form) && !only_compares(&e);
}

u8 arch_zeroed_register(const u8 *code, size_t size)
{
	struct encoding e;

	return encoding_read(code, size, &e) && e.map == MAP_PLAIN && !e.has_short_operand &&
			       (e.opcode == 0x31 || e.opcode == 0x33) && e.reg == e.rm /* xor */
		       ? e.reg
		       : NO_REGISTER;
}

u16 arch_branch_condition(const u8 *code, size_t size)
{
	struct encoding e;

	return encoding_read(code, size, &e) ? e.opcode & 0xf : 0;
}

bool arch_go_may_repeat(const struct instruction *in UNUSED)
{
	return false;
}

bool arch_looks_like_data(const u8 *code, size_t size)
{
	return size >= 2 && !code[0] && !code[1]; /* add %al, (%rax) */
}

bool arch_rule_is_frameless(const struct cfi_rule *rule)
{
	return rule->kind == CFI_OFFSET && rule->cfa_register == REG_SP &&
	       rule->offset <= (s32)sizeof(u64);
}
