/*
 * Loads the BPF programs, and loads them again with more runtimes while they run.
 *
 * A program that walks stacks holds only the steps of the runtimes that were asked for so far. It
 * is not attached itself: a dispatcher (bpf/dispatch/) is, and jumps to its latest copy. All copies
 * share the maps of the first.
 *
 * Extending a program in place, with BPF_PROG_TYPE_EXT, would verify less. But that type needs
 * CAP_NET_ADMIN, and the verifier does not add its stack to that of its callers.
 */
#pragma once

#include "base/cleanup.h"
#include "kernel/image.h"

struct programs;
struct bpf_object;
struct bpf_program;

/* Opens the object, with a script's unless `script` is NULL, and with these runtimes' steps. */
int programs_create(enum bpf_build build, const void *script, size_t script_size, owner_set owners,
		    struct programs **out);
void programs_destroy(struct programs *programs);
DEFINE_AUTO(programs)

/* The first copy. Size its maps and choose its programs before programs_load(). */
struct bpf_object *programs_object(const struct programs *programs);
int programs_load(struct programs *programs);
/*
 * What the first copy of a program cost the verifier. Kernels before 5.16 tell that only in the
 * verifier's log, so there programs_log_totals() must have come before programs_load().
 */
u32 programs_verified_instructions(const struct programs *programs, const char *name);
void programs_log_totals(struct programs *programs);
/* What to attach in order to run the program of this name: its dispatcher, if it has one. */
struct bpf_program *programs_entry(const struct programs *programs, const char *name);

/*
 * Returns once all programs have these runtimes' steps too. Threads may call it at once, and take
 * turns. If the kernel refuses the result, it warns, and never tries those runtimes again.
 */
int programs_add_runtimes(struct programs *programs, owner_set owners);
/* The runtimes whose steps all programs have. */
owner_set programs_owners(const struct programs *programs);
