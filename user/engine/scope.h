/* The TARGET of a command: which processes are sampled. */
#pragma once

#include "os/procfs.h"

enum scope_kind {
	SCOPE_NONE,
	SCOPE_PIDS,
	SCOPE_COMMAND,
	SCOPE_CGROUP,
	SCOPE_CONTAINER,
	SCOPE_POD,
	SCOPE_ALL,
};

struct scope {
	enum scope_kind kind;
	pid_list pids;
	char *const *command; /* NULL-terminated */
	const char *name;     /* of the cgroup, container or pod */
};

void scope_deinit(struct scope *scope);
/* As the user would type it. The caller frees it. */
char *scope_text(const struct scope *scope);
