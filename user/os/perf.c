#include "os/perf.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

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

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	long fd;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int perf_cpu_count(void)
{
	return MAX(libbpf_num_possible_cpus(), 1);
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
	const char *names[ARRAY_SIZE(events) + 2] = { "off-cpu", "wall" };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		names[i + 2] = events[i].name;
	return text_nearest(name, names, ARRAY_SIZE(names));
}
