#include "jit_test.h"

#include "../workloads/jit/formats.h"
#include "object/cfi_builder.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/machine.h"

static const char bytes[32] = "the machine code of a function";
static struct code_map codes;
static struct jitdump dump;
static struct symbol_list names;
static FILE *file;

static int open_dump(void **state UNUSED)
{
	file = scratch_file();
	codes = (struct code_map){ 0 };
	jitdump_init(&dump, &codes, dup(fileno(file)), 0);
	return 0;
}

static int close_dump(void **state UNUSED)
{
	symbol_list_deinit(&names);
	code_map_deinit(&codes);
	jitdump_deinit(&dump);
	return fclose(file);
}

static void load(u64 time, const char *name, u64 start)
{
	dump_load(file, time, name, start, bytes, sizeof(bytes));
	assert_int_equal(jitdump_poll(&dump), 0);
}

static const struct symbol *symbol_at(u64 address)
{
	symbol_list_clear(&names);
	code_symbolize(code_map_find(&codes, address, NOW), address, &names);
	return &names.symbols.items[0];
}

static int frame_size_at(u64 address)
{
	const struct code_unit *unit = code_map_find(&codes, address, NOW)->unit;

	return unit->layout ? cfi_table_find(unit->layout, address - unit->bias)->offset : 0;
}

static void a_load_takes_the_lines_and_layout_before_it(void **state UNUSED)
{
	dump_header(file, 0);
	dump_lines(file, 0x1000, "a.js", 7, 0x1000, 0x1010);
	dump_unwinding(file, sizeof(bytes), 0x20);
	load(10, "first", 0x1000);
	load(10, "second", 0x2000);
	assert_int_equal(symbol_at(0x100f)->line, 7);
	assert_int_equal(symbol_at(0x1010)->line, 8);
	assert_string_equal(symbol_at(0x1010)->file, "a.js");
	assert_memory_equal(names.code, bytes, sizeof(bytes));
	assert_int_equal(frame_size_at(0x1003), ENTRY_HEIGHT);
	assert_int_equal(frame_size_at(0x1004), 0x20 + ENTRY_HEIGHT);
	assert_int_equal(symbol_at(0x2000)->line, 0);
	assert_int_equal(frame_size_at(0x2004), 0);
	assert_int_equal(dump.skipped.count, 0);
}

static void a_dump_of_another_architecture_gives_only_names_and_lines(void **state UNUSED)
{
	dump_header_for(file, EM_RISCV, 0);
	dump_lines(file, 0x1000, "a.js", 7, 0x1000, 0x1010);
	dump_unwinding(file, sizeof(bytes), 0x20);
	load(10, "f", 0x1000);
	assert_string_equal(symbol_at(0x1010)->name, "f");
	assert_int_equal(symbol_at(0x1010)->line, 8);
	assert_null(names.code);
	assert_null(code_map_find(&codes, 0x1000, NOW)->unit->layout);
}

static void lines_that_were_shifted_for_perf_inject_are_shifted_back(void **state UNUSED)
{
	dump_header(file, 0);
	dump_lines(file, 0x1000, "a.js", 7, 0x1040, 0x1050);
	load(10, "f", 0x1000);
	assert_int_equal(symbol_at(0x100f)->line, 7);
	assert_int_equal(symbol_at(0x1010)->line, 8);
}

static void moved_code_takes_its_name_lines_and_layout_along(void **state UNUSED)
{
	dump_header(file, 0);
	dump_lines(file, 0x1000, "a.js", 7, 0x1000, 0x1010);
	dump_unwinding(file, sizeof(bytes), 0x20);
	load(10, "f", 0x1000);
	dump_move(file, 20, 0x1000, 0x9008, sizeof(bytes));
	jitdump_poll(&dump);
	assert_string_equal(name_at(&codes, 0x1000, 19), "f");
	assert_string_equal(name_at(&codes, 0x1000, 20), "");
	assert_string_equal(name_at(&codes, 0x9008, 20), "f");
	assert_int_equal(symbol_at(0x9018)->line, 8);
	assert_memory_equal(names.code, bytes, sizeof(bytes));
	assert_int_equal(frame_size_at(0x900b), ENTRY_HEIGHT);
	assert_int_equal(frame_size_at(0x900c), 0x20 + ENTRY_HEIGHT);
}

static void cycle_counts_become_the_time_of_samples(void **state UNUSED)
{
	u64 before = clock_now(), cycles = jit_machine_cycles(), after = clock_now();

	dump_header(file, 1);
	load(cycles, "f", 0x1000);
	assert_in_range(code_map_find(&codes, 0x1000, NOW)->born, before - MILLISECOND,
			after + MILLISECOND);
}

static void bad_records_are_skipped_and_counted(void **state UNUSED)
{
	dump_header(file, 0);
	dump_record(file, 99, 0, 0);
	dump_record(file, 0, 0, 0);
	dump_move(file, 5, 0x7000, 0x8000, 1);
	load(10, "outside", -8ULL);
	dump_lines(file, 0x1000, "a.js", 7, 0x1000, 0x5000);
	load(10, "named all the same", 0x1000);
	assert_int_equal(dump.skipped.count, 5);
	assert_int_equal(dump.skipped.position, 40);
	assert_string_equal(symbol_at(0x1000)->name, "named all the same");
	assert_int_equal(symbol_at(0x1000)->line, 0);
}

static void an_absurd_size_ends_the_dump_and_keeps_what_came_before(void **state UNUSED)
{
	dump_header(file, 0);
	load(10, "before", 0x1000);
	dump_record(file, 0, JITDUMP_RECORD_LIMIT, 0);
	load(10, "after", 0x2000);
	assert_non_null(dump.failure);
	assert_int_equal(codes.count, 1);
	assert_int_equal(dump.tail.pending.count, 0);
}

static void each_record_is_read_once_however_the_writes_are_cut(void **state UNUSED)
{
	AUTO_FREE char *all = NULL;
	size_t size;
	FILE *stream = open_memstream(&all, &size);
	u64 starts[300];

	dump_header(stream, 0);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		starts[i] = 0x1000 + pick(20) * sizeof(bytes);
		dump_lines(stream, starts[i], "a.js", i, starts[i], starts[i] + 1);
		dump_load(stream, i, &"a name of odd length"[pick(9)], starts[i], bytes, 32);
	}
	fclose(stream);
	for (size_t at = 0, piece; at < size; at += piece) {
		piece = pick(60);
		piece = MIN(piece, size - at);
		fwrite(all + at, 1, piece, file);
		jitdump_poll(&dump);
	}
	assert_int_equal(dump.skipped.count, 0);
	assert_int_equal(codes.count, ARRAY_SIZE(starts));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		assert_int_equal(code_map_find(&codes, starts[i], i)->unit->lines.items[0].line, i);
}

static void the_largest_records_are_passed_over_and_never_held(void **state UNUSED)
{
	size_t body = JITDUMP_RECORD_LIMIT - 16, polls = 0;

	dump_header(file, 0);
	dump_record(file, 2, body, 0);
	fseek(file, (long)body, SEEK_CUR);
	dump_record(file, 0, body, 10);
	PUT(file, uint64_t, 0, 0, 0x10000000, body - 48, 0);
	fwrite("largest", 8, 1, file);
	fseek(file, (long)body - 48, SEEK_CUR);
	dump_load(file, 10, "small", 0x1000, bytes, sizeof(bytes));
	dump_load(file, 10, "last", 0x2000, bytes, sizeof(bytes));
	codes.turn = SPENT_TURN;
	do {
		size_t count = codes.count;

		jitdump_poll(&dump);
		assert_true(codes.count <= count + 1 && dump.tail.pending.capacity <= 256 << 10);
	} while (++polls < 20 && tail_is_behind(&dump.tail));
	assert_string_equal(name_at(&codes, 0x10000000 + body - 49, NOW), "largest");
	assert_string_equal(name_at(&codes, 0x1000, NOW), "small");
	assert_string_equal(name_at(&codes, 0x2000, NOW), "last");
	assert_int_equal(dump.skipped.count, 1);
}

#define WITH_FILE(name) cmocka_unit_test_setup_teardown(name, open_dump, close_dump)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FILE(a_load_takes_the_lines_and_layout_before_it),
		WITH_FILE(a_dump_of_another_architecture_gives_only_names_and_lines),
		WITH_FILE(lines_that_were_shifted_for_perf_inject_are_shifted_back),
		WITH_FILE(moved_code_takes_its_name_lines_and_layout_along),
		WITH_FILE(cycle_counts_become_the_time_of_samples),
		WITH_FILE(bad_records_are_skipped_and_counted),
		WITH_FILE(an_absurd_size_ends_the_dump_and_keeps_what_came_before),
		WITH_FILE(each_record_is_read_once_however_the_writes_are_cut),
		WITH_FILE(the_largest_records_are_passed_over_and_never_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
