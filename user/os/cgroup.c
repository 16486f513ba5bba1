#include "os/cgroup.h"

#include <bpf/btf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "os/files.h"
#include "os/procfs.h"

/* A container that has been delegated a subtree decides how large that is. */
#define WALK_DEPTH_LIMIT 32
#define WALK_SIZE_LIMIT 100000
#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define FILEID_KERNFS 0xfe /* from the kernel's include/linux/exportfs.h */

static bool add_if_mounted(int root_fd, struct cgroup_layout *layout, const char *controller,
			   const char *folder)
{
	struct cgroup_hierarchy hierarchy = { .number = (int)layout->hierarchies.count };
	AUTO_FREE char *marker = NULL;

	snprintf(hierarchy.controller, sizeof(hierarchy.controller), "%s", controller);
	snprintf(hierarchy.mount, sizeof(hierarchy.mount), CGROUP_MOUNT "%s%s", *folder ? "/" : "",
		 folder);
	marker = xformat(".%s/%s", hierarchy.mount, *controller ? "tasks" : "cgroup.controllers");
	if (faccessat(root_fd, marker, F_OK, 0))
		return false;
	vec_push(&layout->hierarchies, hierarchy);
	return true;
}

void cgroup_layout_read(int root_fd, struct cgroup_layout *out)
{
	AUTO_FCLOSE FILE *controllers = NULL;
	char line[128], name[24];

	*out = (struct cgroup_layout){ 0 };
	out->unified = add_if_mounted(root_fd, out, "", "");
	if (out->unified)
		return;
	add_if_mounted(root_fd, out, "", "unified");
	controllers = fopen("/proc/cgroups", "re");
	while (controllers && fgets(line, sizeof(line), controllers))
		if (line[0] != '#' && sscanf(line, "%23s", name) == 1)
			add_if_mounted(root_fd, out, name, name);
}

/* The kernel's `enum cgroup_subsys_id`, which never changes while it runs. */
static struct {
	char name[32];
	int id;
} subsystems[32];

static void read_subsystems(void)
{
	struct btf *btf = access(BTF_PATH, R_OK) ? NULL : btf__load_vmlinux_btf();
	int id = btf ? btf__find_by_name_kind(btf, "cgroup_subsys_id", BTF_KIND_ENUM) : -ENOENT;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (size_t i = 0; type && i < MIN(btf_vlen(type), ARRAY_SIZE(subsystems)); i++) {
		snprintf(subsystems[i].name, sizeof(subsystems[i].name), "%s",
			 btf__name_by_offset(btf, btf_enum(type)[i].name_off));
		subsystems[i].id = btf_enum(type)[i].val;
	}
	btf__free(btf);
}

/* A row of /proc/cgroups is no index: since 6.12 it leaves out controllers that are only for v2. */
int cgroup_subsystem(const struct cgroup_hierarchy *hierarchy)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *controller = hierarchy->controller;
	AUTO_FREE char *name =
		xformat("%s_cgrp_id", strcmp(controller, "blkio") ? controller : "io");

	if (!*controller)
		return CGROUP_V2;
	pthread_once(&once, read_subsystems);
	/* With no BTF there is no BPF filter either, and the number only tells hierarchies apart.
	 */
	if (!*subsystems[0].name)
		return hierarchy->number;
	for (size_t i = 0; i < ARRAY_SIZE(subsystems); i++)
		if (!strcmp(subsystems[i].name, name))
			return subsystems[i].id;
	return -ENOENT;
}

int cgroup_id_of(int root_fd, const struct cgroup_hierarchy *hierarchy, const char *path, u64 *id)
{
	AUTO_FREE char *folder = xformat(".%s/%s", hierarchy->mount, path);
	struct stat status, mount;

	if (fstatat(root_fd, folder, &status, 0) ||
	    fstatat(root_fd, hierarchy->mount + 1, &mount, 0))
		return -errno;
	if (!S_ISDIR(status.st_mode) || status.st_dev != mount.st_dev)
		return -ENOTDIR;
	*id = status.st_ino;
	return 0;
}

static char *path_of_descriptor(int fd)
{
	AUTO_FREE char *link = xformat("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 ? xdup(path, length) : NULL;
}

char *cgroup_path_of(int root_fd, const struct cgroup_layout *layout, u64 id)
{
	const struct cgroup_hierarchy *first = layout->hierarchies.items;
	AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));
	AUTO_FREE char *mount = NULL, *path = NULL;
	AUTO_CLOSE int mount_fd = -1, fd = -1;

	if (!first || *first->controller)
		return NULL;
	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	mount_fd = openat(root_fd, first->mount + 1, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (mount_fd >= 0)
		fd = open_by_handle_at(mount_fd, handle, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	mount = path_of_descriptor(mount_fd);
	path = path_of_descriptor(fd);
	if (!mount || !path || !starts_with(path, mount))
		return NULL;
	return xformat("/%s", path + strlen(mount) + (path[strlen(mount)] == '/'));
}

struct walk {
	cgroup_visitor *visit;
	void *arg;
	size_t visited;
	char path[PATH_MAX];
};

// NOLINTNEXTLINE(misc-no-recursion): WALK_DEPTH_LIMIT bounds it
static void walk_below(struct walk *walk, int parent_fd, const char *name, int depth)
{
	AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t length = strlen(walk->path), room = sizeof(walk->path) - length;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!folder)
		return;
	take_fd(&fd);
	while ((entry = readdir(folder)) && walk->visited < WALK_SIZE_LIMIT) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		if ((size_t)snprintf(walk->path + length, room, "/%s", entry->d_name) >= room)
			continue;
		walk->visited++;
		if (walk->visit(walk->arg, walk->path, entry->d_ino) && depth < WALK_DEPTH_LIMIT)
			walk_below(walk, dirfd(folder), entry->d_name, depth + 1);
	}
	closedir(folder);
}

void cgroup_walk(int root_fd, const struct cgroup_hierarchy *hierarchy, cgroup_visitor *visit,
		 void *arg)
{
	struct walk walk = { .visit = visit, .arg = arg };

	walk_below(&walk, root_fd, hierarchy->mount + 1, 1);
}

int cgroup_each_of_process(pid_t pid, cgroup_visitor *visit, void *arg)
{
	AUTO_FREE char *text = proc_read_cgroups(pid);

	if (!text)
		return -ESRCH;
	/* Lines are "NUMBER:CONTROLLERS:PATH", and the kernel prints v2's last. */
	for (char *line = NULL; line != text;) {
		char *end = strrchr(text, '\n');
		const char *cgroup;

		line = end ? end + 1 : text;
		cgroup = strstr(line, ":/");
		if (cgroup && !visit(arg, cgroup + 1, 0))
			break;
		if (end)
			*end = '\0';
	}
	return 0;
}
