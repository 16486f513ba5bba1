#include "kernel/library_users.h"

#include <glob.h>

#include "arch/probe_points.h"
#include "base/hashmap.h"
#include "object/elf_file.h"
#include "os/files.h"
#include "os/process_list.h"

/* Besides the libraries: programs, and the extensions that interpreters load when they need them.
 */
static const char *const patterns[] = {
	"/usr/bin/*",
	"/usr/sbin/*",
	"/usr/local/bin/*",
	"/usr/lib*/python3*/lib-dynload/*.so",
};

struct search {
	char *soname;
	size_t limit;
	path_vec *out;
	struct hashmap seen; /* devices and inodes */
	pid_t pid;
	bool needs_it;
};

static void keep_soname(void *arg, const char *name)
{
	struct search *s = arg;

	s->soname = s->soname ?: xdup_string(name);
}

static void compare_needed(void *arg, const char *name)
{
	struct search *s = arg;

	s->needs_it |= !strcmp(name, s->soname);
}

static void examine(struct search *s, const char *path)
{
	AUTO(elf_file) struct elf_file *file = NULL;
	struct stat status;

	if (s->out->count > s->limit || stat(path, &status) ||
	    hashmap_put(&s->seen, status.st_ino ^ (u64)status.st_dev << 40)->value++)
		return;

	int fd = file_open_regular(path);

	if (fd < 0 || elf_file_open(fd, &file))
		return;
	s->needs_it = false;
	elf_file_each_dynamic_string(file, DT_NEEDED, compare_needed, s);
	if (s->needs_it)
		vec_push(s->out, xdup_string(path));
}

static void examine_all(struct search *s, const char *pattern)
{
	glob_t paths = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		examine(s, paths.gl_pathv[i]);
	globfree(&paths);
}

static int examine_mapping(void *arg, const struct proc_mapping *mapping)
{
	struct search *s = arg;

	if (mapping->executable && mapping->inode) {
		AUTO_FREE char *path = xformat("/proc/%d/map_files/%llx-%llx", s->pid,
					       mapping->start, mapping->end);

		examine(s, path);
	}
	return 0;
}

bool library_find_users(struct object *library, size_t limit, path_vec *out)
{
	struct search s = { .limit = limit, .out = out };
	AUTO_FREE char *folders = xdup_string(arch_library_folders);
	AUTO_VEC process_list processes = { 0 };
	char *rest;

	object_each_dynamic_string(library, DT_SONAME, keep_soname, &s);
	if (!s.soname)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		examine_all(&s, patterns[i]);
	for (char *each = strtok_r(folders, ":", &rest); each; each = strtok_r(NULL, ":", &rest)) {
		AUTO_FREE char *pattern = xformat("%s/*.so.*", each);

		examine_all(&s, pattern);
	}
	process_list_read(&processes);
	vec_for_each(process, &processes) {
		s.pid = process->pid;
		proc_each_mapping(s.pid, examine_mapping, &s);
	}
	hashmap_deinit(&s.seen);
	free(s.soname);
	return out->count <= limit;
}
