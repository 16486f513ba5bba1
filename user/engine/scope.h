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
	pid_list numbered;    /* those of them that the user gave as numbers, which must exist */
	char *typed;	      /* the pids and names, with commas between them */
	bool children;	      /* also the descendants of `pids` that already run */
	char *const *command; /* NULL-terminated */
	const char *name;     /* of the cgroup, container or pod */
};

static inline bool scope_is_by_pid(const struct scope *scope)
{
	return scope->kind == SCOPE_PIDS || scope->kind == SCOPE_COMMAND;
}

void scope_deinit(struct scope *scope);
void scope_add_pid(struct scope *scope, pid_t pid);
void scope_add_name(struct scope *scope, const char *name, const pid_list *pids);

/* Whether a process that was found by its name or its parent has ended, which is no error. */
bool scope_has_lost(const struct scope *scope, pid_t pid);
/* Appends the processes of `pids`, and with `children` their descendants. */
void scope_list_processes(const struct scope *scope, pid_list *out);
/* Calls `visit` for each of those, also after a failure. Gives the first failure. */
int scope_each_process(const struct scope *scope, int (*visit)(void *arg, pid_t pid), void *arg);

/* As the user would type it. The caller frees it. */
char *scope_text(const struct scope *scope);
