/* What the kernel and our privileges must allow before any program is loaded. */
#pragma once

#include "base/util.h"

#define BPF_REQUIREMENT_COUNT 5
#define REQUIREMENT_TEXT_SIZE 320

struct requirement {
	const char *name;
	bool met;
	char text[REQUIREMENT_TEXT_SIZE]; /* what was found, or the cause, "; " and the remedy */
};

void requirement_judge(struct requirement *out, const char *name, bool met, const char *fmt, ...)
	PRINTF_LIKE(4, 5);

/* Sampling needs these two, wherever it walks. */
void requirement_of_proc(struct requirement *out);
void requirement_of_perf_calls(struct requirement *out);

/* Judges by uname's release and version whether BPF could freeze the kernel. Nobody can try that.
 */
void requirement_of_kernel(const char *release, const char *version, struct requirement *out);
/* Returns how many it has judged: features can be tried only if all else is met. */
size_t requirements_of_bpf(struct requirement out[BPF_REQUIREMENT_COUNT]);
/* If not, it gives the first that is not. */
bool requirements_of_bpf_are_met(struct requirement *unmet);
bool has_capability(int capability);
