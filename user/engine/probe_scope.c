#include "engine/probe_scope.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "os/container.h"
#include "os/tracefs.h"

static int list_members(const struct scope *scope, pid_list *out)
{
	static const enum container_selector selectors[] = { [SCOPE_CGROUP] = SELECT_CGROUP,
							     [SCOPE_CONTAINER] = SELECT_CONTAINER,
							     [SCOPE_POD] = SELECT_POD };
	AUTO(containers) struct containers *containers = containers_create();
	struct cgroup_match match = { 0 };
	int error =
		containers_select(containers, selectors[scope->kind], scope->name, false, &match);

	if (!error)
		containers_list_members(containers, &match, out);
	vec_free(&match.ids);
	return error;
}

int probe_scope_init(struct probe_scope *probes, const struct scope *scope)
{
	*probes = (struct probe_scope){ .tracefs = tracefs_open() };
	if (scope->kind == SCOPE_COMMAND)
		probes->command = scope->command[0];
	vec_for_each(pid, &scope->numbered) {
		if (kill(*pid, 0) && errno == ESRCH)
			return log_failure(-ESRCH, "there is no process %d", *pid);
	}
	scope_list_processes(scope, &probes->pids);
	return scope->name ? list_members(scope, &probes->pids) : 0;
}

void probe_scope_deinit(struct probe_scope *probes)
{
	vec_free(&probes->pids);
	cleanup_close(&probes->tracefs);
}
