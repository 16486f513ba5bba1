#include "jit_test.h"

#include "../workloads/jit/formats.h"
#include "object/cfi_builder.h"
#include "runtime/jit/symfile.h"

static void any_function_gets_its_name_and_layout_until_it_is_removed(void **state UNUSED)
{
	for (int round = 0; round < 200; round++) {
		u64 start = 0x10000 + (pick(1 << 30) << 16) + pick(1 << 16), size = 10 + pick(50);
		AUTO_FREE char *name = xformat("function %d", round);
		struct symbol_list names = { 0 };
		struct code_map codes = { 0 };
		u8 frame = 16 * pick(7);
		struct code_unit *unit;
		struct symfile file;

		make_symfile(&file, name, start, size, frame);
		assert_int_equal(symfile_add(&codes, &file, sizeof(file),
					     round & 1 ? SOURCE_ART : SOURCE_GDB, 10, &unit),
				 0);
		code_symbolize(code_map_find(&codes, start + pick(size), 10), start, &names);
		assert_string_equal(names.symbols.items[0].name, name);
		assert_int_equal(cfi_table_find(unit->layout, start + 4)->offset,
				 frame + ENTRY_HEIGHT);
		assert_int_equal(cfi_table_find(unit->layout, start + size - 1)->offset,
				 ENTRY_HEIGHT);
		assert_int_equal(codes.extents.items[0].end, start + size);

		code_unit_retire(&codes, unit, 20);
		code_unit_release(&codes, unit);
		assert_string_equal(name_at(&codes, start, 19), name);
		assert_string_equal(name_at(&codes, start, 20), "");
		symbol_list_deinit(&names);
		code_map_deinit(&codes);
	}
}

static void a_damaged_file_is_refused_or_gives_sane_bounds(void **state UNUSED)
{
	for (int round = 0; round < 2000; round++) {
		struct code_map codes = { 0 };
		struct code_unit *unit = NULL;
		struct symfile file;

		make_symfile(&file, "f", 0x10000, 32, 8);
		for (int i = 0; i < 4; i++)
			((u8 *)&file)[pick(sizeof(file))] = pick(256);
		if (symfile_add(&codes, &file, sizeof(file), SOURCE_GDB, 0, &unit))
			assert_int_equal(codes.count + codes.extents.count, 0);
		vec_for_each(extent, &codes.extents)
			assert_in_range(extent->end - extent->start, 1, CODE_SIZE_LIMIT);
		code_unit_release(&codes, unit);
		code_map_deinit(&codes);
		assert_int_equal(codes.memory, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_function_gets_its_name_and_layout_until_it_is_removed),
		cmocka_unit_test(a_damaged_file_is_refused_or_gives_sane_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
