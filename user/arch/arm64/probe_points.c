/*
 * The fitness of an instruction follows from the kernel's arch/arm64/kernel/probes/decode-insn.c,
 * in Linux 6.1 and 6.12. It simulates what depends on the pc, declines some, and steps the rest.
 */
#include "arch/probe_points.h"

#include "arch/arm64/branch_condition.h"
#include "arch/arm64/encoding.h"
#include "base/util.h"
#include "cfi.h"

/* In instructions. The architecture promises progress only to a loop of at most 128 bytes. */
#define EXCLUSIVE_SEQUENCE_LIMIT 32

/* An instruction has this form if it has `bits` under `mask`. */
struct form {
	u32 mask, bits;
};

static const struct form b_or_bl = { 0x7c000000, 0x14000000 };
static const struct form b_cond = { 0xff000010, 0x54000000 };
static const struct form bc_cond = { 0xff000010, 0x54000010 };
static const struct form cbz_or_cbnz = { 0x7e000000, 0x34000000 };
static const struct form tbz_or_tbnz = { 0x7e000000, 0x36000000 };
static const struct form compare_and_branch = { 0x7e000000, 0x74000000 };
static const struct form br_or_blr = { 0xffdffc1f, 0xd61f0000 };
static const struct form ret = { 0xfffffc1f, 0xd65f0000 };
static const struct form any_branch_to_register = { 0xfe000000, 0xd6000000 }; /* retaa too */
static const struct form adr_or_adrp = { 0x1f000000, 0x10000000 };
static const struct form load_literal = { 0x3b000000, 0x18000000 };
static const struct form exception = { 0xff000000, 0xd4000000 }; /* svc, brk, hlt */
static const struct form hint = { 0xfffff01f, 0xd503201f };
static const struct form msr_immediate = { 0xfff8f01f, 0xd500401f };
static const struct form msr_register = { 0xfff00000, 0xd5100000 };
static const struct form mrs_daif = { 0xffffffe0, 0xd53b4220 };
static const struct form any_system = { 0xffc00000, 0xd5000000 };
static const struct form mrs = { 0xfff00000, 0xd5300000 };
static const struct form exclusive_or_casp = { 0x3f800000, 0x08000000 };
static const struct form casp = { 0xbfa00000, 0x08200000 };
static const struct form copy_or_set_memory = { 0x3b200c00, 0x19000400 }; /* cpyp, setm... */
static const struct form any_load_or_store = { 0x0a000000, 0x08000000 };
static const struct form load_pair = { 0x3a400000, 0x28400000 };
static const struct form load_unsigned_offset = { 0x3b400000, 0x39400000 };
static const struct form load_signed_offset = { 0x3b600000, 0x38400000 };
static const struct form load_register_offset = { 0x3b600c00, 0x38600800 };
static const struct form sve_or_sme = { 0x1a000000, 0x00000000 };
static const struct form movz_zero = { 0x7f9fffe0, 0x52800000 };
static const struct form mov_from_zero_register = { 0x7fffffe0, 0x2a1f03e0 };
static const struct form movk = { 0xff800000, 0xf2800000 };
static const struct form udf = { 0xffff0000, 0x00000000 };

#define CONSTANT_SPREAD 16 /* instructions between the moves that make one constant */
#define GO_SCRATCH_REGISTER REG_X(27)
#define LOADS (1U << 22) /* in an exclusive access */

const char arch_library_folders[] =
	"/usr/local/lib:/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";

static bool is(u32 word, struct form form)
{
	return (word & form.mask) == form.bits;
}

static bool is_simulated(u32 word)
{
	return is(word, b_or_bl) || is(word, b_cond) || is(word, cbz_or_cbnz) ||
	       is(word, tbz_or_tbnz) || is(word, br_or_blr) || is(word, ret) ||
	       is(word, adr_or_adrp);
}

/* The kernel steps the hints that sign an address, but not those that check one, as autiasp does.
 */
static bool is_stepped_hint(u32 word)
{
	enum {
		NOP,
		XPACLRI = 7,
		PACIA1716,
		PACIB1716 = 10,
		PACIAZ = 24,
		PACIBSP = 27,
		BTI = 32
	};
	u32 number = a64_bits(word, 5, 7), bti_targets = 6;

	return number == NOP || number == XPACLRI || number == PACIA1716 || number == PACIB1716 ||
	       (number >= PACIAZ && number <= PACIBSP) || (number & ~bti_targets) == BTI;
}

static bool is_declined(u32 word)
{
	if (is(word, hint))
		return !is_stepped_hint(word);
	return is(word, any_branch_to_register) || is(word, exception) || is(word, msr_immediate) ||
	       is(word, msr_register) || is(word, mrs_daif) || is(word, exclusive_or_casp);
}

/*
 * Before 6.1.114 and 6.12, the kernel's simulation of a load from a literal pool faults in the
 * kernel; later ones decline it. They step branches that are newer than they are, which then go
 * astray, and each third of a copy, although its three instructions must run in a row.
 */
static bool is_mishandled(u32 word)
{
	return is(word, load_literal) || is(word, bc_cond) || is(word, compare_and_branch) ||
	       is(word, copy_or_set_memory) || is(word, udf);
}

enum probe_fitness arch_probe_fitness(const u8 *code, size_t size, bool knows_vectors UNUSED)
{
	u32 word = a64_word(code, size, 0);

	if (is_simulated(word))
		return PROBE_FITS;
	return is_mishandled(word) ? PROBE_DOES_HARM
	       : is_declined(word) ? PROBE_IS_DECLINED
				   : PROBE_FITS;
}

_Static_assert(EXCLUSIVE_SEQUENCE_LIMIT *A64_SIZE <= ATOMIC_SEQUENCE_LIMIT,
	       "the caller reads a whole sequence");

/* A trap after an exclusive load makes the exclusive store fail, and the loop then never ends. */
bool arch_ends_in_atomic_sequence(const u8 *code, size_t size)
{
	for (; size >= A64_SIZE; size -= A64_SIZE) {
		u32 word = a64_word(code, size, size / A64_SIZE - 1);

		if (is(word, exclusive_or_casp) && !is(word, casp))
			return word & LOADS;
		if (is(word, b_or_bl) || is(word, any_branch_to_register))
			break;
	}
	return false;
}

bool arch_probe_is_emulated(const u8 *code, size_t size)
{
	return is_simulated(a64_word(code, size, 0));
}

/* No instruction's fitness depends on `knows_vectors`, so this trial is never made. */
const u8 arch_trial_load[1], arch_trial_store[1];

bool arch_trial_copies(void)
{
	return false;
}

u64 arch_operand_address(const u8 *code, size_t size, u64 address)
{
	u32 word = a64_word(code, size, 0);

	if (is(word, adr_or_adrp))
		return instruction_decode(code, size, address).target;
	return is(word, load_literal) ? address + a64_signed_bits(word, 5, 19) * A64_SIZE : 0;
}

/* adrp xN, PAGE; ldr xM, [xN, OFFSET]; and perhaps br or blr xM. Others may lie between them. */
u64 arch_slot_sequence(const u8 *code, size_t size, u64 address, u64 *jump)
{
	u32 adrp = a64_word(code, size, 0), holder = A64_RD(adrp);
	u64 slot = 0;

	*jump = 0;
	size = a64_is_adrp(adrp) ? MIN(size, SLOT_SEQUENCE_LIMIT) : 0;
	for (size_t at = A64_SIZE; at < size; at += A64_SIZE) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);

		if (in.operation == OP_CALL || !instruction_falls_through(&in)) {
			*jump = slot && in.from == holder ? in.address : 0;
			break;
		}
		if (!slot && in.operation == OP_LOAD && in.from == holder) {
			slot = a64_relative_address(adrp, address) + in.offset;
			holder = in.to;
		} else if (in.operation == OP_SUM && slot && !in.offset && in.from == holder) {
			holder = in.to; /* a tail call must use x16 or x17 */
		} else if (holder == NO_REGISTER ||
			   instruction_written_registers(&in) >> holder & 1) {
			break;
		}
	}
	return slot;
}

/* Whether it is the movk that sets this quarter of the constant. */
static bool sets_quarter(u32 word, u64 constant, u32 quarter)
{
	return is(word, movk) && a64_bits(word, 21, 2) == quarter &&
	       a64_bits(word, 5, 16) == (u16)(constant >> 16 * quarter);
}

/* A constant is made 16 bits at a time. The moves of its upper half suffice to know it. */
size_t arch_find_constant(const u8 *code, size_t size, size_t from, u64 constant)
{
	for (size_t i = howmany(from, A64_SIZE); i < size / A64_SIZE; i++) {
		u32 last = a64_word(code, size, i);

		if (!sets_quarter(last, constant, 3))
			continue;
		for (size_t back = 1; back <= MIN(i, CONSTANT_SPREAD); back++) {
			u32 earlier = a64_word(code, size, i - back);

			if (sets_quarter(earlier, constant, 2) && A64_RD(earlier) == A64_RD(last))
				return i * A64_SIZE;
		}
	}
	return size;
}

bool arch_may_write_memory(const u8 *code, size_t size)
{
	u32 word = a64_word(code, size, 0);

	if (is(word, any_load_or_store))
		return !is(word, load_pair) && !is(word, load_unsigned_offset) &&
		       !is(word, load_signed_offset) && !is(word, load_register_offset) &&
		       !is(word, load_literal);
	/* Among the system instructions, `dc zva` clears memory. */
	return is(word, sve_or_sme) || (is(word, any_system) && !is(word, hint) && !is(word, mrs));
}

u8 arch_zeroed_register(const u8 *code, size_t size)
{
	u32 word = a64_word(code, size, 0);

	return is(word, movz_zero) || is(word, mov_from_zero_register)
		       ? a64_register_or_none(A64_RD(word))
		       : NO_REGISTER;
}

u16 arch_branch_condition(const u8 *code, size_t size)
{
	u32 word = a64_word(code, size, 0), reg = A64_RD(word), is_wide = word >> 31;
	u32 is_negated = word >> 24 & 1, condition = word & 15, never = 15;

	if (is(word, cbz_or_cbnz))
		return BRANCH_CONDITION(is_wide ? BRANCH_IF_ZERO : BRANCH_IF_WORD_ZERO, 0,
					is_negated, reg);
	if (is(word, tbz_or_tbnz))
		return BRANCH_CONDITION(BRANCH_IF_BIT_CLEAR, is_wide << 5 | a64_bits(word, 19, 5),
					is_negated, reg);
	/* An odd condition negates the one before, except that `nv` holds always, as `al` does. */
	return BRANCH_CONDITION(BRANCH_IF_FLAGS, 0, condition & 1 && condition != never,
				condition >> 1);
}

bool arch_go_may_repeat(const struct instruction *in)
{
	return instruction_written_registers(in) >> GO_SCRATCH_REGISTER & 1;
}

bool arch_looks_like_data(const u8 *code, size_t size)
{
	return is(a64_word(code, size, 0), udf);
}

bool arch_rule_is_frameless(const struct cfi_rule *rule)
{
	return rule->kind == CFI_OFFSET && rule->cfa_register == REG_SP && !rule->offset;
}
