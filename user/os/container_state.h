/* The containers that containerd, CRI-O, Docker, Podman and runc have written down on the node. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"
#include "os/container_name.h"

enum container_field {
	CONTAINER_NAMESPACE,
	CONTAINER_POD,
	CONTAINER_NAME,
	CONTAINER_ID,
	CONTAINER_IMAGE,
	CONTAINER_SERVICE,
	CONTAINER_CGROUP, /* how its cgroup's path ends */
	CONTAINER_FIELD_COUNT,
};

struct container {
	char *fields[CONTAINER_FIELD_COUNT]; /* NULL if unknown; the id is always known */
	u64 seen;			     /* when a file last told of it */
};

struct container_state {
	int root_fd;
	struct hashmap by_id; /* hash of the id: struct container */
	struct hashmap files; /* hash of a path: what was read from it */
};

void container_state_deinit(struct container_state *state);

/* Reads the files that are new or changed. A container is kept for a minute after they are gone. */
void container_state_refresh(struct container_state *state, u64 now);

/* The container whose cgroup is `path` or above it, or NULL. Valid until the next refresh. */
const struct container *container_state_find(const struct container_state *state, const char *path);
