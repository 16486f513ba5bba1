/*
 * Compilers for x86-64 write a switch in one of these ways:
 *
 *   lea table(%rip), %rdx                 jmp *table(,%rax,8)      lea table(%rip), %rdx
 *   movslq (%rdx,%rax,4), %rax                                     jmp *(%rdx,%rax,8)
 *   add %rdx, %rax
 *   jmp *%rax
 */
#include "arch/jump_table.h"

#include "arch/x86_64/encoding.h"

static struct origin origin_of(const struct origins *origins, u8 reg)
{
	return reg < REG_COUNT ? origins->registers[reg] : (struct origin){ 0 };
}

/* The address of the memory operand, where that has an index or a computed base. */
static struct origin address_of(const struct origins *origins, const struct encoding *e)
{
	if (e->index == NO_REGISTER) {
		struct origin base = origin_of(origins, e->base);

		return base.kind == ORIGIN_SUM ? base : (struct origin){ 0 };
	}
	if (e->is_absolute)
		return (struct origin){ (u32)e->displacement, ORIGIN_SUM };
	return origin_of_sum(origin_of(origins, e->indexed_base), origin_of(origins, e->index));
}

/* The value of the r/m operand. */
static struct origin value_of(const struct origins *origins, const struct encoding *e)
{
	if (e->rm != NO_REGISTER)
		return origin_of(origins, e->rm);

	struct origin address = address_of(origins, e);

	return address.kind ? (struct origin){ address.address, ORIGIN_ENTRY } : address;
}

/* What the instruction leaves in the register that it writes. */
static struct origin result_of(const struct origins *origins, const struct instruction *in,
			       const struct encoding *e)
{
	if (in->target && in->operation == OP_OTHER)
		return (struct origin){ in->target, ORIGIN_CONSTANT };
	switch (e->map == MAP_PLAIN && e->is_wide ? e->opcode : 0) {
	case 0x01: /* add */
	case 0x03:
		return origin_of_sum(origin_of(origins, e->reg), origin_of(origins, e->rm));
	case 0x89: /* mov */
		return origin_of(origins, e->reg);
	case 0x8b:
		return value_of(origins, e);
	case 0x8d: /* lea */
		return address_of(origins, e);
	default:
		return (struct origin){ 0 };
	}
}

static u32 written_by(const struct instruction *in, const struct encoding *e)
{
	return in->operation == OP_CALL ? REG_ALL & ~SAVED_MASK : encoding_written_registers(e);
}

void origins_step(struct origins *origins, const struct instruction *in, const u8 *code)
{
	struct encoding e;

	if (!encoding_read(code, in->size, &e))
		return;

	struct origin result = result_of(origins, in, &e);

	for (u32 written = written_by(in, &e); written; written &= written - 1)
		origins->registers[__builtin_ctz(written)] = result;
}

struct origin origins_of_jump(const struct origins *origins, const struct instruction *jump,
			      const u8 *code)
{
	struct encoding e;

	return encoding_read(code, jump->size, &e) ? value_of(origins, &e) : (struct origin){ 0 };
}
