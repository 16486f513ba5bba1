#include "runtime/jit/derived.h"

#include <stdint.h>

#include "object/derive.h"

#define FUNCTION_SIZE_LIMIT (64 << 10) /* takes 20 ms to decode */

static bool is_there_now(const struct code_map *map, const struct code *code)
{
	return code_map_find(map, code->start, UINT64_MAX) == code;
}

static struct cfi_table *read_layout(const struct code_map *map, const struct memory *memory,
				     const struct code *code)
{
	AUTO_FREE u8 *copy = NULL;

	if (code->size > FUNCTION_SIZE_LIMIT)
		return NULL;
	if (code_bytes(code))
		return derive_function(code_bytes(code), code->size, code->start);
	copy = xcalloc(code->size, 1);
	if (!is_there_now(map, code) || memory_read(memory, code->start, copy, code->size))
		return NULL;
	return derive_function(copy, code->size, code->start);
}

static const struct cfi_rule *rule_at(struct code_map *map, const struct memory *memory,
				      struct code *code, u64 address)
{
	if (!code->derived && !code_map_full(map)) {
		code->derived = code_unit_create(SOURCE_PERF_MAP);
		code->derived->derived = true;
		code->derived->layout = read_layout(map, memory, code);
		code_unit_charge(map, code->derived, 0);
	}
	if (!code->derived || !code->derived->layout)
		return NULL;
	return cfi_table_find(code->derived->layout, address);
}

bool derived_refute(struct code_map *map, const struct memory *memory, struct code *code,
		    const struct frame *frame)
{
	const struct cfi_rule *rule;

	if (frame->kind == NATIVE_DESCRIBED)
		return false;
	rule = rule_at(map, memory, code, frame_instruction(frame));
	/* Then a derived layout was that of earlier code at this address. */
	if (!rule || rule->kind == CFI_NONE)
		return frame->kind == NATIVE_DERIVED;
	if (frame->data == frame_base(rule->cfa_register, rule->offset))
		return false;
	if (!code->derived->needed && is_there_now(map, code)) {
		code->derived->needed = true;
		code_map_add_extent(map, code->derived, code->start, code->size, code->born);
	}
	return true;
}

void derived_retire_replaced(struct code_map *map)
{
	vec_for_each(extent, &map->extents) {
		const struct code *now;

		if (!extent->unit || !extent->unit->derived)
			continue;
		now = code_map_find(map, extent->start, UINT64_MAX);
		if (!now || now->derived != extent->unit)
			code_unit_retire(map, extent->unit, 0);
	}
}
