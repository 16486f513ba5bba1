#include "runtime/v8/positions.h"

/* Wide, ExtraWide and their forms under a debugger: they scale the next bytecode's operands. */
#define PREFIX_COUNT 4

static u64 read_zigzag(struct cursor *table)
{
	u64 value = cursor_uleb(table);

	return value >> 1 ^ -(value & 1);
}

/* An entry is two differences from the one before. The first also carries flags. */
u64 v8_position_at(const struct v8_build *build, struct cursor table, u64 offset)
{
	int flag_bits = build->major >= 14 ? 2 : 1;
	u64 at = 0, position = 0; /* `at` counts from the function's entry, which is at -1 */

	while (cursor_left(&table)) {
		u64 step;

		at += cursor_uleb(&table) >> flag_bits;
		step = read_zigzag(&table);
		if (table.failed || at > offset + 1)
			break;
		position += step;
	}
	return position;
}

static bool skip_bytecode(const struct v8_build *build, struct cursor *bytecode)
{
	size_t scale = 0, code = cursor_u8(bytecode);

	if (code < PREFIX_COUNT) {
		scale = 1 + code % 2;
		code = cursor_u8(bytecode);
	}
	return code < build->bytecode_count &&
	       cursor_bytes(bytecode,
			    build->bytecode_sizes[scale * build->bytecode_count + code] - 1ULL);
}

/* The table has the size of the prologue, and then that of each bytecode's machine code. */
s64 v8_baseline_offset(const struct v8_build *build, struct cursor table, struct cursor bytecode,
		       u64 offset)
{
	u64 end = cursor_uleb(&table);

	if (offset < end)
		return -1;
	do {
		end += cursor_uleb(&table);
		if (offset < end)
			return (s64)bytecode.at;
	} while (cursor_left(&table) && skip_bytecode(build, &bytecode));
	return -1;
}
