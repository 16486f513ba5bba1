/*
 * `--walk host`: samples and walks with no BPF. It stands where kernel/kernel.h otherwise does, and
 * gives the engine the same records.
 */
#pragma once

#include "control.h"
#include "os/container.h"
#include "os/perf.h"
#include "target/store.h"

struct host_walker;

/* Whether we may sample our own processes so: 0, or a negative errno. It logs nothing. */
int host_walker_try(void);
/* Whether their time in the kernel is sampled too. */
bool host_walker_sees_kernel(void);

/* `buffer_size` bounds the samples that wait. This and the next four log why they fail. */
int host_walker_create(const struct perf_event_attr *event, size_t buffer_size,
		       struct host_walker **out);
/* With `from_exec`, a command is sampled from when it runs. */
int host_walker_target_pid(struct host_walker *walker, pid_t pid, bool from_exec);
int host_walker_target_machine(struct host_walker *walker);
/* Replaces the target's cgroups. It may be called on the loader, by one thread at a time. */
int host_walker_target_cgroups(struct host_walker *walker, const struct containers *containers,
			       const struct cgroup_match *match);
/* Published tables refer to `store`, which must last until the readers have stopped. */
int host_walker_start(struct host_walker *walker, const struct store *store);
/* False if a reader is still held up by its target. Then nothing that it uses may be freed. */
bool host_walker_stop(struct host_walker *walker);
void host_walker_destroy(struct host_walker *walker);
DEFINE_AUTO(host_walker)

struct control *host_walker_control(const struct host_walker *walker);
size_t host_walker_memory(const struct host_walker *walker);
/* The share of the target's CPU time that has no sample, or 0 if it is small. */
u32 host_walker_unsampled_percent(const struct host_walker *walker);
/* What the way of sampling has cost and left out, as a part of a sentence. The caller frees it. */
char *host_walker_costs(const struct host_walker *walker);

/* A child of a target is one too. Only the drain may call these two. */
void host_walker_follow_fork(struct host_walker *walker, pid_t parent, pid_t child);
bool host_walker_targets_pid(const struct host_walker *walker, pid_t pid);

int host_walker_publish(struct host_walker *walker, pid_t pid, const struct process_tables *tables);
void host_walker_withdraw(struct host_walker *walker, pid_t pid);

/* It is readable when samples should be taken in soon. */
int host_walker_fd(const struct host_walker *walker);
/*
 * Hands records to `visit`, and returns the time up to which that was all. It sets `*behind` if
 * it stopped at `deadline`.
 */
u64 host_walker_consume(struct host_walker *walker, u64 deadline,
			void (*visit)(void *arg, const void *record, size_t size), void *arg,
			bool *behind);
