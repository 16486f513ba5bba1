/* The perf events whose samples carry a thread's registers and a copy of its stack. */
#pragma once

#include "os/perf_ring.h"

struct stack_events;

/* All events on one CPU write into its ring. */
struct stack_ring {
	int cpu;
	struct perf_ring *ring;
};

/* A sample, which points into its record. */
struct stack_sample {
	pid_t pid, tid;
	u64 time, weight;
	u64 event_id; /* of the event that was opened, also in a thread that has inherited it */
	bool in_kernel;
	const u64 *kernel; /* leaf first, and mixed with perf's markers */
	u64 kernel_count;
	struct perf_user_state user;
};

/* Whether we may sample ourselves so, with or without our time in the kernel: 0 or an errno. */
int stack_events_try(bool in_kernel);

/*
 * `event` says what is counted and how often. The rings share about `ring_bytes`, or less where we
 * may not lock that much. These functions log nothing.
 */
int stack_events_create(const struct perf_event_attr *event, size_t ring_bytes,
			struct stack_events **out);
void stack_events_destroy(struct stack_events *events);
DEFINE_AUTO(stack_events)

const struct stack_ring *stack_events_rings(const struct stack_events *events, size_t *count);
size_t stack_events_memory(const struct stack_events *events);
/* The most of a stack that a sample carries. */
u32 stack_events_copy_size(const struct stack_events *events);
bool stack_events_see_kernel(const struct stack_events *events);

/*
 * Samples a process's threads and all that they start: from stack_events_enable() on, or with
 * `from_exec` from its next exec. A thread that starts meanwhile may be sampled by two events.
 */
int stack_events_add_process(struct stack_events *events, pid_t pid, bool from_exec);
int stack_events_add_machine(struct stack_events *events);
/* Samples the cgroup whose folder is open as `fd`, under a key that is not 0. */
int stack_events_add_cgroup(struct stack_events *events, u64 key, int fd);
void stack_events_remove_cgroup(struct stack_events *events, u64 key);

void stack_events_enable(struct stack_events *events);
/* Ends all sampling for good. The rings keep their records. */
void stack_events_close(struct stack_events *events);
/*
 * After that, the samples that the CPU time of the processes was worth, or 0 if it is not known.
 * Each thread begins a new period on each CPU, so fewer are taken.
 */
u64 stack_events_samples_due(const struct stack_events *events);

bool stack_sample_parse(const struct perf_event_header *header, struct stack_sample *out);
