/*
 * A translation is a row of opcodes with operands (src/deoptimizer/translation-opcode.h). Its first
 * may point back at an earlier translation, and later ones may then copy runs from the same places
 * in that.
 */
#include "runtime/v8/translation.h"

#define INTERPRETED_FRAME_OPCODES 2
#define OPERATIONS_LIMIT 65536

struct operation {
	u64 operands[2];
	u8 opcode;
};

typedef VEC(struct operation) operation_list;

static struct operation read_operation(const struct v8_build *build, struct cursor *bytes)
{
	struct operation operation = { .opcode = cursor_u8(bytes) };
	size_t count = build->opcode_count;

	/* The last opcode copies a run. Bytes past it are that one with its operand built in. */
	if (operation.opcode >= count)
		return (struct operation){ { operation.opcode - count }, count - 1 };
	for (size_t i = 0; i < (u8)build->operand_counts[operation.opcode]; i++) {
		u64 operand = cursor_uleb(bytes);

		if (i < ARRAY_SIZE(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

/* The two opcodes that begin a translation follow the first two that have no operand. */
static bool is_begin(const struct v8_build *build, size_t opcode)
{
	size_t at = 0;

	while (at < build->opcode_count && build->operand_counts[at])
		at++;
	return opcode - (at + 2) < 2;
}

/* The operations after the beginning that `bytes` has just read. */
static bool read_rest(const struct v8_build *build, struct cursor bytes, const operation_list *base,
		      operation_list *out)
{
	while (cursor_left(&bytes) && out->count < OPERATIONS_LIMIT) {
		struct operation operation = read_operation(build, &bytes);

		if (is_begin(build, operation.opcode))
			break;
		if (operation.opcode != build->opcode_count - 1) {
			vec_push(out, operation);
			continue;
		}
		for (u64 left = operation.operands[0]; left; left--) {
			if (out->count >= base->count)
				return false;
			vec_push(out, base->items[out->count]);
		}
	}
	return !bytes.failed && out->count < OPERATIONS_LIMIT;
}

static s64 with_sign(u64 operand)
{
	return operand & 1 ? -(s64)(operand >> 1) : (s64)(operand >> 1);
}

size_t v8_translate(const struct v8_build *build, struct cursor bytes, struct v8_translated *out,
		    size_t limit)
{
	AUTO_VEC operation_list base = { 0 };
	AUTO_VEC operation_list all = { 0 };
	struct cursor earlier = bytes;
	struct operation begin = read_operation(build, &bytes);
	size_t count = 0;

	if (!build->opcode_count || !is_begin(build, begin.opcode))
		return 0;
	if (begin.operands[0]) {
		cursor_seek(&earlier, earlier.at - begin.operands[0]);
		read_operation(build, &earlier);
		if (!read_rest(build, earlier, &all, &base))
			return 0;
	}
	if (!read_rest(build, bytes, &base, &all))
		return 0;
	vec_for_each(operation, &all) {
		if (operation->opcode >= INTERPRETED_FRAME_OPCODES)
			continue;
		if (count == limit)
			return 0;
		out[count++] = (struct v8_translated){ with_sign(operation->operands[0]),
						       with_sign(operation->operands[1]) };
	}
	return count;
}
