#include "script/target.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/log.h"
#include "os/container_node.h"
#include "os/files.h"
#include "os/tracefs.h"

#define PROCESS_LIST_LIMIT (4 << 20)

struct member_search {
	int root;
	const struct cgroup_hierarchy *hierarchy;
	const struct cgroup_match *match;
	char *inside; /* the last cgroup that matched, with a slash: the walk takes parents first */
	pid_list *members;
};

static bool visit_cgroup(void *arg, const char *path, u64 id)
{
	struct member_search *search = arg;

	vec_for_each(wanted, &search->match->ids) {
		if (*wanted == id && !(search->inside && starts_with(path, search->inside))) {
			free(search->inside);
			search->inside = xformat("%s/", path);
		}
	}

	AUTO_FREE char *list = xformat("%s%s/cgroup.procs", search->hierarchy->mount, path);
	AUTO_FREE char *text = NULL;

	if (!search->inside ||
	    !starts_with(list + strlen(search->hierarchy->mount), search->inside))
		return true;

	AUTO_CLOSE int fd = openat(search->root, list + 1, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || file_read_all(fd, PROCESS_LIST_LIMIT, &text, NULL))
		return true;
	for (char *at = text; *at && *at != '\n'; at += *at == '\n')
		vec_push(search->members, strtol(at, &at, 10));
	return true;
}

static int list_members(const struct scope *scope, pid_list *out)
{
	static const enum container_selector selectors[] = { [SCOPE_CGROUP] = SELECT_CGROUP,
							     [SCOPE_CONTAINER] = SELECT_CONTAINER,
							     [SCOPE_POD] = SELECT_POD };
	AUTO(containers) struct containers *containers = containers_create();
	struct cgroup_match match = { 0 };
	struct member_search search = { containers->state.root_fd, .match = &match,
					.members = out };
	int error =
		containers_select(containers, selectors[scope->kind], scope->name, false, &match);

	vec_for_each(hierarchy, &containers->layout.hierarchies) {
		search.hierarchy = hierarchy;
		if (!error && hierarchy->subsystem == match.subsystem)
			cgroup_walk(search.root, hierarchy, visit_cgroup, &search);
	}
	free(search.inside);
	vec_free(&match.ids);
	return error;
}

int probe_scope_init(struct probe_scope *probes, const struct scope *scope)
{
	*probes = (struct probe_scope){ .tracefs = tracefs_open() };
	if (scope->kind == SCOPE_COMMAND)
		probes->command = scope->command[0];
	vec_for_each(pid, &scope->pids) {
		if (kill(*pid, 0) && errno == ESRCH)
			return log_failure(-ESRCH, "there is no process %d", *pid);
		vec_push(&probes->pids, *pid);
	}
	return scope->name ? list_members(scope, &probes->pids) : 0;
}

void probe_scope_deinit(struct probe_scope *probes)
{
	vec_free(&probes->pids);
	cleanup_close(&probes->tracefs);
}
