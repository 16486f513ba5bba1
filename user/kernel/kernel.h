/* The loaded BPF programs and their maps. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "control.h"
#include "known_code.h"

struct kernel;
struct bpf_program;

/* The sampling programs. Each verifies its own copy of the unwinder, so few are loaded. */
enum sampling_program {
	PROGRAM_PERF_EVENT,
	PROGRAM_TRACEPOINT,
	PROGRAM_SWITCH,
	PROGRAM_SLEEPERS,
	PROGRAM_UPROBE,
	PROGRAM_HOOK,
	PROGRAM_HOOK_WALKER, /* the one before jumps to it */
	PROGRAM_TARGET_TIME, /* it takes no samples, and goes with probes and hooks */
	PROGRAM_COUNT,
};

#define ALL_RUNTIMES ((owner_set)((1ULL << OWNER_COUNT) - 1))

struct map_size {
	const char *name;
	u32 entries;
};

typedef VEC(struct map_size) map_size_list;

struct kernel_options {
	u32 programs;		 /* a bit for each */
	owner_set owners;	 /* runtimes to load at once, which saves loading them later */
	map_size_list map_sizes; /* for maps that have one entry unless a run needs them */
	size_t held_places;	 /* in the table of `-e leak`, or 0 */
	size_t ring_size;
	const void *script;
	size_t script_size;
	/* For kernel_verified_instructions(). Only the build that the features suggest is tried. */
	bool count_instructions;
};

/* Loads, and starts to follow fork and exec. Logs why it fails. */
int kernel_create(const struct kernel_options *options, struct kernel **out);
void kernel_destroy(struct kernel *kernel);
DEFINE_AUTO(kernel)

/* What to attach in order to run one of our programs, or one of the script's. */
struct bpf_program *kernel_program_named(const struct kernel *kernel, const char *name);
struct bpf_program *kernel_program(const struct kernel *kernel, enum sampling_program program);
struct control *kernel_control(const struct kernel *kernel);

const char *kernel_program_name(enum sampling_program program);
/* What that program cost the verifier when the kernel object was created. */
u32 kernel_verified_instructions(const struct kernel *kernel, const char *name);

/* The bytes of all BPF maps, a script's included, but for the slabs. */
size_t kernel_memory(const struct kernel *kernel);

/*
 * Whether the kernel can run these runtimes' steps. Until it can, it defers every walk in a process
 * that needs them. This function and the next seven may be called from several threads at once, and
 * beside any other but kernel_destroy().
 */
bool kernel_has_runtimes(const struct kernel *kernel, owner_set owners);
/*
 * Returns once the kernel can run them, and so may wait for the verifier, as no other function
 * does. If the kernel refuses them, it warns once, and this call and all later ones for them fail.
 */
int kernel_load_runtimes(struct kernel *kernel, owner_set owners);
/* A store_backing, with the kernel as its argument. */
int kernel_add_slab(void *kernel, u32 index, void *address);
int kernel_publish(struct kernel *kernel, pid_t pid, const struct process_tables *tables);
void kernel_withdraw(struct kernel *kernel, pid_t pid);
/* The functions of a struct known_code_sink, with the kernel as their argument. */
u64 kernel_known_code_key(void *kernel, int fd, u64 offset);
int kernel_add_known_code(void *kernel, u64 key, const struct known_code *code);
void kernel_remove_known_code(void *kernel, u64 key);

void kernel_target_pid(struct kernel *kernel, pid_t pid);
/* Whether that was called for this process, or it was forked by a target since. */
bool kernel_targets_pid(const struct kernel *kernel, pid_t pid);
/* Replaces the target's cgroups. */
void kernel_target_cgroups(struct kernel *kernel, int subsystem, const u64 *ids, size_t count);

/* The descriptor of one of our maps, which stays the kernel object's. */
int kernel_map(const struct kernel *kernel, const char *name);

int kernel_ring_fd(const struct kernel *kernel);
/* Hands the ring's records to `visit` until it is empty, which returns true, or `deadline`. */
bool kernel_consume(struct kernel *kernel, u64 deadline,
		    void (*visit)(void *arg, const void *record, size_t size), void *arg);
