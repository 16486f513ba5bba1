/* What the kernel and our privileges must allow before any program is loaded. */
#pragma once

#include "types.h"

#define REQUIREMENT_COUNT 5

struct requirement {
	const char *name;
	bool met;
	char text[320]; /* what was found, or the cause and the remedy */
};

/* Judges a kernel by uname's release and version. */
void requirement_of_kernel(const char *release, const char *version, struct requirement *out);
void requirements_list(struct requirement out[REQUIREMENT_COUNT]);
/* Logs the first that is not met. */
int requirements_check(void);
bool has_capability(int capability);
