/*
 * Compilers for arm64 write a switch with a table of small distances from a label:
 *
 *   GCC                                clang
 *   adrp x1, table                     adrp x9, table
 *   add  x1, x1, :lo12:table           add  x9, x9, :lo12:table
 *   ldrb w1, [x1, w0, uxtw]            adr  x10, label
 *   adr  x2, label                     ldrb w11, [x9, x8]
 *   add  x1, x2, w1, sxtb #2           add  x10, x10, x11, lsl #2
 *   br   x1                            br   x10
 *
 * The origin of such a target is the label plus something. A computed goto loads a whole pointer
 * with `ldr x1, [x1, x0, lsl #3]`.
 */
#include "arch/jump_table.h"

#include "arch/arm64/encoding.h"

static const struct origin unknown;

static struct origin origin_of(const struct origins *origins, u32 reg)
{
	return reg < REG_SP ? origins->registers[reg] : unknown;
}

static struct origin entry_of(struct origin table)
{
	return table.kind ? (struct origin){ table.address, ORIGIN_ENTRY } : unknown;
}

/* What the instruction leaves in the first register that it writes. */
static struct origin result_of(const struct origins *origins, const struct instruction *in,
			       u32 word)
{
	struct origin from = origin_of(origins, in->from);

	if (a64_is_adr(word) || a64_is_adrp(word))
		return (struct origin){ a64_relative_address(word, in->address), ORIGIN_CONSTANT };
	if (in->operation == OP_SUM && in->to == A64_RD(word)) {
		from.address += in->offset;
		return from.kind == ORIGIN_CONSTANT || !in->offset ? from : unknown;
	}
	if (in->operation == OP_LOAD && from.kind == ORIGIN_SUM)
		return entry_of((struct origin){ from.address + in->offset, ORIGIN_SUM });
	if ((word & 0xffe00c00) == 0xf8600800 && /* ldr xt, [xn, index] */
	    origin_of(origins, A64_RN(word)).kind == ORIGIN_CONSTANT)
		return entry_of(origin_of(origins, A64_RN(word)));
	if ((word & 0xff000000) == 0x8b000000) /* add xd, xn, index */
		return origin_of_sum(origin_of(origins, A64_RN(word)),
				     origin_of(origins, A64_RM(word)));
	return unknown;
}

void origins_step(struct origins *origins, const struct instruction *in, const u8 *code)
{
	u32 word = a64_word(code, in->size, 0), written = instruction_written_registers(in);
	struct origin result = result_of(origins, in, word);

	if (in->operation == OP_CALL)
		written = REG_ALL & ~SAVED_MASK;
	for (; written; written &= written - 1) {
		u32 reg = __builtin_ctz(written);

		origins->registers[reg] = reg == A64_RD(word) ? result : unknown;
	}
}

struct origin origins_of_jump(const struct origins *origins, const struct instruction *jump,
			      const u8 *code UNUSED)
{
	return origin_of(origins, jump->from);
}
