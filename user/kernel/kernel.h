/* The loaded BPF programs and their maps. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "control.h"
#include "tables.h"

struct kernel;
struct bpf_object;
struct bpf_link;

/* The sampling programs. Each verifies its own copy of the unwinder, so few are loaded. */
enum program {
	PROGRAM_PERF_EVENT,
	PROGRAM_TRACEPOINT,
	PROGRAM_SWITCH,
	PROGRAM_SLEEPERS,
	PROGRAM_UPROBE,
	PROGRAM_COUNT,
};

struct kernel_options {
	u32 programs; /* a bit for each */
	size_t ring_size;
	const void *script;
	size_t script_size;
	int (*before_load)(void *arg, struct bpf_object *object);
	void *arg;
};

/* Loads, and starts to follow fork and exec. Logs why it fails. */
int kernel_create(const struct kernel_options *options, struct kernel **out);
void kernel_destroy(struct kernel *kernel);
DEFINE_AUTO(kernel)

struct bpf_object *kernel_object(const struct kernel *kernel);
struct bpf_program *kernel_program(const struct kernel *kernel, enum program program);
struct control *kernel_control(const struct kernel *kernel);

/* The bytes of all BPF maps, a script's included, but for the slabs. */
size_t kernel_memory(const struct kernel *kernel);

/*
 * Makes sure that the kernel can run these runtimes' steps, and returns when it can. This function
 * and the next three may be called from several threads at once.
 */
int kernel_load_runtimes(struct kernel *kernel, owner_set owners);
/* A store_backing, with the kernel as its argument. */
int kernel_add_slab(void *kernel, u32 index, void *address);
int kernel_publish(struct kernel *kernel, pid_t pid, const struct process_tables *tables);
void kernel_withdraw(struct kernel *kernel, pid_t pid);

void kernel_target_pid(struct kernel *kernel, pid_t pid);
/* Replaces the target's cgroups. */
void kernel_target_cgroups(struct kernel *kernel, int subsystem, const u64 *ids, size_t count);

int kernel_ring_fd(const struct kernel *kernel);
/* Hands the ring's records to `visit` until it is empty, which returns true, or `deadline`. */
bool kernel_consume(struct kernel *kernel, u64 deadline,
		    void (*visit)(void *arg, const void *record, size_t size), void *arg);
