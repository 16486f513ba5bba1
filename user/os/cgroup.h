/* The node's cgroup hierarchies: v2 alone, v1 alone, or both. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CGROUP_V2 (-1)

struct cgroup_hierarchy {
	char controller[24]; /* of v1; empty for v2 */
	char mount[48];	     /* on the node */
	int number;	     /* its place in the layout */
};

struct cgroup_layout {
	VEC(struct cgroup_hierarchy) hierarchies; /* v2 comes first */
	bool unified;				  /* there is only v2 */
};

/* `root_fd` is the node's root folder, here and below. Free `hierarchies` afterwards. */
void cgroup_layout_read(int root_fd, struct cgroup_layout *out);

/* CGROUP_V2, or the kernel's index of the v1 controller, which is -ENOENT if BTF lacks it. */
int cgroup_subsystem(const struct cgroup_hierarchy *hierarchy);

/* The kernfs id of the cgroup at `path` in `hierarchy`. */
int cgroup_id_of(int root_fd, const struct cgroup_hierarchy *hierarchy, const char *path, u64 *id);

/*
 * The path of the v2 cgroup with this id, which the caller frees. NULL if it is gone, and without
 * CAP_DAC_READ_SEARCH.
 */
char *cgroup_path_of(int root_fd, const struct cgroup_layout *layout, u64 id);

/* Returns false to skip the cgroups below `path`, which starts with '/'. */
typedef bool cgroup_visitor(void *arg, const char *path, u64 id);

/* Visits every cgroup but the root, parents first. */
void cgroup_walk(int root_fd, const struct cgroup_hierarchy *hierarchy, cgroup_visitor *visit,
		 void *arg);

/* Visits a process's cgroups, v2 first and with id 0, until `visit` returns false. */
int cgroup_each_of_process(pid_t pid, cgroup_visitor *visit, void *arg);
