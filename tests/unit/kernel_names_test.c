/* The names of code that the kernel loads and unloads during a run. */
#include <bpf/bpf.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "engine/kernel_names.h"
#include "os/perf.h"
#include "unit.h"

#define LASTING_CODE 0x1000
#define BRIEF_CODE 0x2000

static void note_time_of_own_program(void *time, const struct sideband_record *record)
{
	if (record->kind == SIDEBAND_KERNEL_CODE && strstr(record->mapping.path, "_told_twice"))
		*(u64 *)time = record->time;
}

TEST(each_of_two_listeners_learns_when_a_program_was_loaded)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	AUTO_CLOSE int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	AUTO_CLOSE int program = -1;
	struct sideband *listeners[2];
	u64 before = clock_now();

	if (geteuid() || !perf_may_watch_machine())
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++)
		assert_int_equal(sideband_create(epoll_fd, false, &listeners[i]), 0);
	program = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "told_twice", "BSD", code,
				ARRAY_SIZE(code), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		u64 time = 0;

		sideband_read(listeners[i], clock_now(), note_time_of_own_program, &time);
		sideband_destroy(listeners[i]);
		if (program >= 0)
			assert_in_range(time, before, clock_now());
	}
	if (program < 0)
		skip();
}

static void tell(struct kernel_names *names, u64 time, u64 start, const char *name)
{
	struct sideband_record record = {
		.time = time,
		.kind = SIDEBAND_KERNEL_CODE,
		.mapping = { .start = start, .end = start + 16, .path = name },
	};

	kernel_names_add_record(names, &record);
}

TEST(a_program_keeps_its_name_while_thousands_of_others_come_and_go)
{
	static struct control control;
	CLEANUP(kernel_names_deinit) struct kernel_names names;
	u64 time = 1;

	kernel_names_init(&names, NULL);
	names.control = &control;
	tell(&names, time++, LASTING_CODE, "bpf_lasting");
	for (int i = 0; i < 10000; i++) {
		tell(&names, time++, BRIEF_CODE, "bpf_brief");
		tell(&names, time++, BRIEF_CODE, "");
	}
	assert_string_equal(kernel_names_symbol(&names, LASTING_CODE, time).name, "bpf_lasting");
	assert_string_equal(kernel_names_symbol(&names, BRIEF_CODE, time - 2).name, "bpf_brief");
	assert_string_equal(kernel_names_symbol(&names, BRIEF_CODE, time).name, "[kernel]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_of_two_listeners_learns_when_a_program_was_loaded),
		cmocka_unit_test(a_program_keeps_its_name_while_thousands_of_others_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
