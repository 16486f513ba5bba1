/* Opens perf events. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "arch.h"
#include "base/cursor.h"

/* What PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER put at the end of a sample. */
struct perf_user_state {
	u64 abi; /* PERF_SAMPLE_REGS_ABI_NONE for a kernel thread, which has none of the rest */
	struct registers registers;
	const u8 *stack; /* from sp up, within the record */
	u64 stack_size;
};

/* A descriptor, or a negative errno: -ENODEV for a CPU that is offline. */
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu);
/* The same for the cgroup whose folder is open as `cgroup_fd`, and those below it. */
int perf_open_cgroup(struct perf_event_attr *attr, int cgroup_fd, int cpu);
/* The CPUs that this machine may ever have. */
int perf_cpu_count(void);
bool perf_cpu_is_online(int cpu);
/* An event that counts nothing, has the clock of all our samples, and needs no privileges. */
struct perf_event_attr perf_dummy_event(void);
/* Whether we may open events for all that runs on a CPU, and not only for our own processes. */
bool perf_may_watch_machine(void);
/* The value of kernel.perf_event_paranoid, or INT_MIN if the kernel has no perf events. */
int perf_paranoia(void);
/* The longest that the kernel throttles an event: one of its own ticks. */
u64 perf_throttle_time(void);
/* The samples a second above which the kernel throttles an event. It may lower this by itself. */
u64 perf_highest_rate(void);

/* Sets the type and config of a software or hardware event by perf's name for it. */
bool perf_event_by_name(const char *name, struct perf_event_attr *attr);
/* Each of those names in turn, and NULL past the last. */
const char *perf_event_name(size_t index);
/* The names that are nearest to an unknown one. The caller frees them. */
char *perf_nearest_events(const char *name);

/* For an event that asks for arch_sampled_registers(). False if the record is too short. */
bool perf_parse_user_state(struct cursor *c, struct perf_user_state *out);
