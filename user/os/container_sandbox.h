/* A pod's annotations under containerd, which keeps them in its database and not in its bundles. */
#pragma once

#include <jansson.h>

/* An object that the caller releases, or NULL. `root_fd` is the node's root folder. */
json_t *sandbox_annotations(int root_fd, const char *sandbox_id);
