#include "os/perf.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <strings.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "arch/thread_registers.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "os/files.h"

static const struct {
	const char *name;
	u32 type, config;
} events[] = {
#define SOFTWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id                                       \
	}
#define HARDWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id                                       \
	}
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("cpu", CPU_CLOCK),
	SOFTWARE("task-clock", CPU_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
};

static int open_event(struct perf_event_attr *attr, int whom, int cpu, unsigned long flags)
{
	long fd;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, whom, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return open_event(attr, pid, cpu, 0);
}

int perf_open_cgroup(struct perf_event_attr *attr, int cgroup_fd, int cpu)
{
	return open_event(attr, cgroup_fd, cpu, PERF_FLAG_PID_CGROUP);
}

int perf_cpu_count(void)
{
	return MAX(libbpf_num_possible_cpus(), 1);
}

struct perf_event_attr perf_dummy_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static int try_cpu(int cpu)
{
	struct perf_event_attr attr = perf_dummy_event();
	AUTO_CLOSE int fd = perf_open(&attr, -1, cpu);

	return MIN(fd, 0);
}

/* The kernel's own answer comes first, since a container's /sys may show made-up CPUs. */
bool perf_cpu_is_online(int cpu)
{
	AUTO_FREE char *folder = xformat("/sys/devices/system/cpu/cpu%d", cpu);
	AUTO_FREE char *path = xformat("%s/online", folder), *text = NULL;
	int err = try_cpu(cpu);

	if (!err || err == -ENODEV)
		return !err;
	/* A CPU that cannot be taken offline has no such file. */
	return file_read_path(path, 16, &text, NULL) ? !access(folder, F_OK) : *text == '1';
}

bool perf_may_watch_machine(void)
{
	return !try_cpu(sched_getcpu());
}

int perf_paranoia(void)
{
	AUTO_FREE char *text = NULL;

	if (file_read_path("/proc/sys/kernel/perf_event_paranoid", 16, &text, NULL))
		return INT_MIN;
	return (int)strtol(text, NULL, 10);
}

u64 perf_throttle_time(void)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return tick.tv_nsec;
}

u64 perf_highest_rate(void)
{
	AUTO_FREE char *text = NULL;

	if (file_read_path("/proc/sys/kernel/perf_event_max_sample_rate", 64, &text, NULL))
		return -1ULL;
	return strtoull(text, NULL, 10);
}

bool perf_event_by_name(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (strcasecmp(events[i].name, name) == 0) {
			attr->type = events[i].type;
			attr->config = events[i].config;
			return true;
		}
	}
	return false;
}

const char *perf_event_name(size_t index)
{
	return index < ARRAY_SIZE(events) ? events[index].name : NULL;
}

char *perf_nearest_events(const char *name)
{
	const char *names[ARRAY_SIZE(events) + 3] = { "off-cpu", "wall", "lock" };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		names[i + 3] = events[i].name;
	return text_nearest(name, names, ARRAY_SIZE(names));
}

bool perf_parse_user_state(struct cursor *c, struct perf_user_state *out)
{
	u64 values[64], room;

	*out = (struct perf_user_state){ .abi = cursor_u64(c) };
	if (out->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return !c->failed;
	for (int i = 0; i < __builtin_popcountll(arch_sampled_registers()); i++)
		values[i] = cursor_u64(c);
	arch_registers_of_sample(values, &out->registers);
	room = cursor_u64(c);
	out->stack = cursor_bytes(c, room);
	out->stack_size = room ? cursor_u64(c) : 0;
	return !c->failed && out->stack_size <= room;
}
