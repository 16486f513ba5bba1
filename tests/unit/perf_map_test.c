#include "jit_test.h"

#include <errno.h>
#include <sys/stat.h>

#include "runtime/jit/perf_map.h"

static struct code_map codes;
static struct perf_map map;
static FILE *file;

static int open_map(void **state UNUSED)
{
	file = scratch_file();
	codes = (struct code_map){ 0 };
	perf_map_init(&map, &codes, dup(fileno(file)), 0);
	return 0;
}

static int close_map(void **state UNUSED)
{
	perf_map_deinit(&map);
	code_map_deinit(&codes);
	return fclose(file);
}

static void append(const char *text)
{
	fputs(text, file);
	assert_int_equal(perf_map_poll(&map), 0);
}

static void every_spelling_of_a_line_gives_one_result(void **state UNUSED)
{
	static const char *const spellings[] = {
		"\ufeff7fab 1c int A.f(int, long)\n",
		"0x7fab 1c int A.f(int, long)\n",
		"7fab 0x1c int A.f(int, long)\n",
		"0x0000000000007fab 0x000000000000001c int A.f(int, long)\n",
		"0X7FAB 1C int A.f(int, long)\r\n",
		"\n\r\n \n7fab 1c int A.f(int, long)\r",
		"  7fab\t1c   int A.f(int, long) \t\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		const struct code *code;

		append(spellings[i]);
		code = code_map_find(&codes, 0x7fab, NOW);
		assert_int_equal(codes.count, i + 1);
		assert_int_equal(code->start, 0x7fab);
		assert_int_equal(code->size, 0x1c);
		assert_string_equal(code->name, "int A.f(int, long)");
	}
	assert_int_equal(map.skipped.count, 0);
}

static void half_a_line_waits_for_its_end(void **state UNUSED)
{
	append("1000 10 first\n2000 10 sec");
	assert_string_equal(name_at(&codes, 0x2000, NOW), "");
	append("ond\n");
	assert_string_equal(name_at(&codes, 0x2000, NOW), "second");
	assert_int_equal(map.skipped.count, 0);
}

static void bad_lines_are_skipped_and_counted(void **state UNUSED)
{
	append("1000 10 good\r\n\r\nrubbish\n2000 10\n2000 -1 sign\n2000 1g name\n0x 1 name\n"
	       "10000000000002000 10 wraps\n2000 ffffffffff huge\nffffffffffffffff 2 end\n2000 10 ");
	for (u32 i = 0; i < 3 * PERF_MAP_LINE_LIMIT / 1000; i++) {
		fprintf(file, "%01000d", 0);
		perf_map_poll(&map);
		assert_true(map.tail.pending.count <= PERF_MAP_LINE_LIMIT);
	}
	append("\n3000 10 after\n");
	assert_int_equal(map.skipped.count, 9);
	assert_int_equal(map.skipped.position, 3);
	assert_int_equal(codes.count, 2);
	assert_string_equal(name_at(&codes, 0x3000, NOW), "after");
}

static void a_new_line_is_dated_by_the_file_and_not_by_the_poll(void **state UNUSED)
{
	u64 before = clock_now(), written = clock_read(CLOCK_REALTIME) - 60 * MILLISECOND;
	u64 after = clock_now();
	struct timespec time = { (time_t)(written / SECOND), (long)(written % SECOND) };

	append("1000 10 old\n");
	((struct code *)code_map_find(&codes, 0x1000, NOW))->born = 0;
	map.tail.polled_at = before - 100 * MILLISECOND;
	fputs("1000 10 new\n", file);
	futimens(fileno(file), (struct timespec[]){ time, time });
	perf_map_poll(&map);
	assert_string_equal(name_at(&codes, 0x1000, before - 99 * MILLISECOND), "old");
	assert_string_equal(name_at(&codes, 0x1000, after - MILLISECOND), "new");
}

static void a_truncated_file_is_followed_from_its_start(void **state UNUSED)
{
	append("1000 10 kept\n2000 10 half");
	assert_int_equal(ftruncate(fileno(file), 0), 0);
	rewind(file);
	append("3000 10 new\n");
	assert_string_equal(name_at(&codes, 0x1000, NOW), "kept");
	assert_string_equal(name_at(&codes, 0x2000, NOW), "");
	assert_string_equal(name_at(&codes, 0x3000, NOW), "new");
}

static void a_writer_may_go_on_at_its_offset_in_a_truncated_file(void **state UNUSED)
{
	append("1000 10 first\n");
	assert_int_equal(ftruncate(fileno(file), 0), 0);
	append("2000 10 second\n");
	assert_string_equal(name_at(&codes, 0x2000, NOW), "second");
	assert_int_equal(map.skipped.count, 0);
}

static void a_file_that_is_rewritten_longer_is_read_again(void **state UNUSED)
{
	append("1000 10 old\n");
	rewind(file);
	append("1000 10 newer\n2000 10 more\n");
	assert_string_equal(name_at(&codes, 0x1000, NOW), "newer");
	assert_int_equal(map.skipped.count, 0);
}

static void a_rewrite_that_changes_only_the_middle_is_noticed(void **state UNUSED)
{
	for (int i = 0; i < 100; i++)
		fprintf(file, "%x 10 old\n", 0x1000 + i * 0x10);
	futimens(fileno(file), (struct timespec[]){ { 1, 0 }, { 1, 0 } });
	perf_map_poll(&map);
	fseek(file, 50 * 12 + 8, SEEK_SET);
	append("new");
	perf_map_poll(&map);
	assert_string_equal(name_at(&codes, 0x1000 + 50 * 0x10, NOW), "new");
}

static void a_file_past_the_limit_is_refused_unread(void **state UNUSED)
{
	assert_int_equal(ftruncate(fileno(file), TAIL_SIZE_LIMIT + 1), 0);
	assert_int_equal(perf_map_poll(&map), -EFBIG);
	assert_int_equal(map.tail.offset, 0);
}

static void each_line_is_read_once_however_the_writes_are_cut(void **state UNUSED)
{
	static const char *const formats[] = { "%x %x f %d\n", "0x%X 0x%X f %d\r\n",
					       "wrong %x %x %d\r\n" };
	AUTO_FREE char *text = NULL;
	size_t size, bad = 0;
	FILE *stream = open_memstream(&text, &size);
	bool good[1000];

	for (int i = 0; i < 1000; i++) {
		u64 format = pick(3);

		fprintf(stream, formats[format], i * 0x40, 0x40, i);
		good[i] = format < 2;
		bad += !good[i];
	}
	fclose(stream);
	for (size_t at = 0, piece; at < size; at += piece) {
		piece = pick(40);
		piece = MIN(piece, size - at);
		fwrite(text + at, 1, piece, file);
		perf_map_poll(&map);
	}
	assert_int_equal(map.line, 1000);
	assert_int_equal(map.skipped.count, bad);
	assert_int_equal(codes.count, 1000 - bad);
	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *name = xformat("f %d", i);

		assert_string_equal(name_at(&codes, i * 0x40 + 0x3f, NOW), good[i] ? name : "");
	}
}

static void write_lines(int count)
{
	for (int i = 0; i < count; i++)
		fprintf(file, "%x 10 %01000d\n", i * 0x10, i);
}

static void a_batch_is_read_in_turns_and_ends_although_the_file_grows(void **state UNUSED)
{
	u64 before = clock_now(), polls = 0;

	codes.turn = SPENT_TURN;
	write_lines(200);
	do {
		assert_true(map.tail.polled_at < before);
		perf_map_poll(&map);
		write_lines(100);
		polls++;
	} while (tail_is_behind(&map.tail));
	assert_in_range(polls, 2, 10);
	assert_int_equal(map.accepted, 200);
	assert_true(map.tail.polled_at >= before);
}

static void a_file_that_is_truncated_between_turns_is_read_again(void **state UNUSED)
{
	codes.turn = SPENT_TURN;
	write_lines(200);
	perf_map_poll(&map);
	assert_int_equal(ftruncate(fileno(file), 0), 0);
	rewind(file);
	append("0 10 new\n");
	assert_false(tail_is_behind(&map.tail));
	assert_string_equal(name_at(&codes, 0, NOW), "new");
}

static void holes_are_not_read(void **state UNUSED)
{
	codes.turn = SPENT_TURN;
	fputs("1000 10 before\n2000 10 runs into the hole", file);
	fseek(file, TAIL_SIZE_LIMIT / 2, SEEK_SET);
	fputs("\n3000 10 after\n", file);
	assert_int_equal(ftruncate(fileno(file), TAIL_SIZE_LIMIT), 0);
	for (int i = 0; i < 10; i++)
		perf_map_poll(&map);
	assert_int_equal(map.tail.offset, TAIL_SIZE_LIMIT);
	assert_int_equal(map.skipped.count, 1);
	assert_string_equal(name_at(&codes, 0x1000, NOW), "before");
	assert_string_equal(name_at(&codes, 0x3000, NOW), "after");
}

#define WITH_FILE(name) cmocka_unit_test_setup_teardown(name, open_map, close_map)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FILE(every_spelling_of_a_line_gives_one_result),
		WITH_FILE(half_a_line_waits_for_its_end),
		WITH_FILE(bad_lines_are_skipped_and_counted),
		WITH_FILE(a_new_line_is_dated_by_the_file_and_not_by_the_poll),
		WITH_FILE(a_truncated_file_is_followed_from_its_start),
		WITH_FILE(a_writer_may_go_on_at_its_offset_in_a_truncated_file),
		WITH_FILE(a_file_that_is_rewritten_longer_is_read_again),
		WITH_FILE(a_rewrite_that_changes_only_the_middle_is_noticed),
		WITH_FILE(a_file_past_the_limit_is_refused_unread),
		WITH_FILE(each_line_is_read_once_however_the_writes_are_cut),
		WITH_FILE(a_batch_is_read_in_turns_and_ends_although_the_file_grows),
		WITH_FILE(a_file_that_is_truncated_between_turns_is_read_again),
		WITH_FILE(holes_are_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
