/*
 * Which container a process is in, and which cgroups a container or pod has. It all comes from the
 * node's files, under $UNSPOOL_HOST_ROOT if that is set; no socket is opened.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/symbol.h"
#include "os/procfs.h"

struct containers;

struct containers *containers_create(void);
void containers_destroy(struct containers *containers);
DEFINE_AUTO(containers)

/*
 * Those of "node", "namespace", "pod", "container", "container_id", "image" and "service" that a
 * process has. `cgroup_id` is its cgroup v2 id from the sample, which still serves when the process
 * is gone. Cached, so it may be called for every sample; valid until the next call.
 */
size_t containers_labels(struct containers *containers, pid_t pid, u64 cgroup_id,
			 const struct label **labels);

struct cgroup_match {
	int subsystem; /* -1 for the v2 hierarchy, else the kernel's index of a v1 controller */
	VEC(u64) ids;  /* kernfs ids; a task matches if its cgroup or an ancestor is listed */
};

enum container_selector {
	SELECT_CGROUP,
	SELECT_CONTAINER,
	SELECT_POD,
};

/*
 * Replaces the content of `out`, which starts zeroed and whose ids the caller frees; on failure it
 * is untouched. Call it at the start, when it logs a failure with the nearest names, and then once
 * a second with `quiet` set, to follow restarts.
 */
int containers_select(struct containers *containers, enum container_selector selector,
		      const char *name, bool quiet, struct cgroup_match *out);
/* Appends the processes that match now. */
void containers_list_members(const struct containers *containers, const struct cgroup_match *match,
			     pid_list *out);
/* The folder that perf events take for the cgroup `id` of a match, or a negative errno. */
int containers_open_for_perf(const struct containers *containers, const struct cgroup_match *match,
			     u64 id);
