/*
 * What this kernel's BPF can do. Each feature is tried, since vendors backport them and a version
 * says little. No function here prints anything.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

/*
 * NULL if one of the two builds of the BPF programs should load. Otherwise a short phrase that
 * names the first thing that is missing, such as "BPF ring buffers".
 */
const char *features_missing_for_walk(void);

/*
 * NULL if the kernel has all that the full build uses. Otherwise it gets the basic build, and this
 * is a short phrase that names the first thing that it lacks, such as "bpf_loop".
 */
const char *features_walk_variant(void);

/*
 * Whether the kernel refuses atomic instructions other than a plain addition, has no bpf_loop(), or
 * has no such helper for kprobes. Scripts work around these. Without privileges, all are false.
 */
bool features_lack_atomics(void);
bool features_lack_loops(void);
bool features_lack_helper(enum bpf_func_id helper);

/* Whether BPF counts against RLIMIT_MEMLOCK, as it does before 5.11, and that limit is finite. */
bool features_memlock_is_limited(void);

/* Whether the kernel does not say what a loaded program cost the verifier, as before 5.16. */
bool features_lack_instruction_count(void);
