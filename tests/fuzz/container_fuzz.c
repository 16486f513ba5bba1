/* A cgroup's path, which also serves as a pod's name, a NUL, and then every runtime's state file.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "os/container_state.h"
#include "os/files.h"

static const char *const paths[] = {
	"run/containerd/io.containerd.runtime.v2.task/default/a/config.json",
	"run/runc/a/state.json",
	"var/lib/docker/containers/a/config.v2.json",
	"var/lib/containers/storage/overlay-containers/containers.json",
};
static char root[] = "/tmp/unspool-fuzz-XXXXXX";
static int root_fd = -1;

static void remove_root(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_FREE char *path = xformat("%s/%s", root, paths[i]);

		while (strlen(path) >= strlen(root) && !remove(path))
			*strrchr(path, '/') = '\0';
	}
}

static void make_root(void)
{
	if (!mkdtemp(root))
		abort();
	root_fd = open(root, O_PATH);
	atexit(remove_root);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		for (const char *end = paths[i]; (end = strchr(end + 1, '/'));) {
			AUTO_FREE char *folder = xdup(paths[i], end - paths[i]);

			mkdirat(root_fd, folder, 0700);
		}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(container_state_deinit) struct container_state state = { 0 };
	AUTO_FREE char *name = xdup(data, size);
	size_t skipped = MIN(strlen(name) + 1, size);

	if (root_fd < 0)
		make_root();
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_CLOSE int fd = openat(root_fd, paths[i], O_WRONLY | O_CREAT | O_TRUNC, 0600);

		file_write_all(fd, data + skipped, size - skipped);
	}
	state.root_fd = root_fd;
	container_state_refresh(&state, 1);
	container_state_refresh(&state, 2);
	container_state_find(&state, name);
	if (pod_workload_length(name) > strlen(name))
		abort();
	return 0;
}
