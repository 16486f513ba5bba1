/* Finds the processes and the folders of the cgroups that were selected. */
#include <errno.h>
#include <fcntl.h>

#include "os/container_node.h"
#include "os/files.h"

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

void containers_list_members(const struct containers *containers, const struct cgroup_match *match,
			     pid_list *out)
{
	struct member_search search = { containers->state.root_fd, .match = match, .members = out };

	vec_for_each(hierarchy, &containers->layout.hierarchies) {
		search.hierarchy = hierarchy;
		if (cgroup_subsystem(hierarchy) == match->subsystem)
			cgroup_walk(search.root, hierarchy, visit_cgroup, &search);
	}
	free(search.inside);
}

struct path_search {
	u64 id;
	char *path;
};

static bool note_path(void *arg, const char *path, u64 id)
{
	struct path_search *search = arg;

	if (id == search->id && !search->path)
		search->path = xdup_string(path);
	return !search->path;
}

/* Container runtimes give a container the same path in every hierarchy. */
int containers_open_for_perf(const struct containers *containers, const struct cgroup_match *match,
			     u64 id)
{
	const struct cgroup_hierarchy *for_perf = NULL;
	struct path_search search = { .id = id };
	int root = containers->state.root_fd, fd;
	AUTO_FREE char *folder = NULL;
	u64 root_id;

	vec_for_each(hierarchy, &containers->layout.hierarchies) {
		if (!*hierarchy->controller || !strcmp(hierarchy->controller, "perf_event"))
			for_perf = hierarchy;
		if (cgroup_subsystem(hierarchy) != match->subsystem)
			continue;
		if (cgroup_id_of(root, hierarchy, "", &root_id) || note_path(&search, "/", root_id))
			cgroup_walk(root, hierarchy, note_path, &search);
	}
	if (for_perf && search.path)
		folder = xformat(".%s%s", for_perf->mount, search.path);
	free(search.path);
	if (!folder)
		return -ENOENT;
	fd = openat(root, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
