/* What the names that runtimes and Kubernetes make up say by themselves. */
#pragma once

#include <stddef.h>

/* The 64 hex digits that name a container in one part of a cgroup's path, or NULL. */
const char *container_id_in(const char *part, size_t length);
#define CONTAINER_ID_DIGITS 64

/* A pod's name without what its controller appended: "web" for "web-7d4b9c8f6d-x2x9z". */
size_t pod_workload_length(const char *pod);
