#include "script/binary.h"

#include <errno.h>
#include <glob.h>

#include "os/files.h"
#include "os/procfs.h"
#include "script/machine.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

struct finder {
	struct script *script;
	const char *wanted;
	pid_t pid;
	int root; /* of that process, or -1 */
	binary_list *found;
	int error; /* of the last file that could not be used */
};

static struct binary *open_binary(struct finder *f, int *fd, const char *path)
{
	struct object *object;
	struct stat status;

	if (fstat(*fd, &status))
		return NULL;
	vec_for_each(known, &f->script->binaries) {
		if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino)
			return *known;
	}
	f->error = object_open(take_fd(fd), path, f->root, &object);
	if (f->error)
		return NULL;

	struct binary *binary = script_alloc(f->script, sizeof(*binary));
	bool as_written = strchr(f->wanted, '/') && !probe_has_wildcard(f->wanted);

	*binary = (struct binary){
		.object = object,
		.name = script_format(f->script, "%s", as_written ? f->wanted : path),
		.path = script_format(f->script, "/proc/self/fd/%d", object_fd(object)),
		.device = status.st_dev,
		.inode = status.st_ino,
	};
	vec_push(&f->script->binaries, binary);
	return binary;
}

/* Takes over `opened`, which may be a negative errno. */
static void add_file(struct finder *f, int opened, const char *path)
{
	AUTO_CLOSE int fd = opened;
	struct binary *binary = fd < 0 ? NULL : open_binary(f, &fd, path);

	if (opened < 0 && opened != -ENOENT)
		f->error = opened;
	vec_for_each(known, f->found) {
		if (*known == binary)
			return;
	}
	if (binary)
		vec_push(f->found, binary);
}

/* "libc" and "c" both name libc.so.6. */
static bool names_file(const char *wanted, const char *path)
{
	const char *file = basename(path);

	if (!*wanted || probe_matches(wanted, strchr(wanted, '/') ? path : file))
		return true;
	if (starts_with(file, "lib") && !starts_with(wanted, "lib"))
		file += strlen("lib");
	return starts_with(file, wanted) && starts_with(file + strlen(wanted), ".so");
}

static int visit_mapping(void *arg, const struct proc_mapping *mapping)
{
	struct finder *f = arg;
	AUTO_FREE char *path = xdup_string(mapping->path);

	if (ends_with(path, " (deleted)"))
		*strrchr(path, ' ') = '\0';
	if (mapping->executable && *path == '/' && names_file(f->wanted, path))
		add_file(f, proc_open_mapped(f->pid, mapping->start, mapping->end), path);
	return 0;
}

static void search_process(struct finder *f, pid_t pid)
{
	AUTO_CLOSE int root = proc_open_root(pid);
	size_t before = f->found->count;

	f->pid = pid;
	f->root = MAX(root, -1);
	proc_each_mapping(pid, visit_mapping, f);
	if (!before && !f->found->count && root >= 0 && *f->wanted == '/')
		add_file(f, file_open_in_root(root, f->wanted), f->wanted);
	f->root = -1;
}

static void search_pattern(struct finder *f, const char *pattern, size_t most)
{
	glob_t paths = { 0 };

	glob(pattern, GLOB_NOMAGIC | GLOB_NOESCAPE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && f->found->count < most; i++)
		add_file(f, file_open_regular(paths.gl_pathv[i]), paths.gl_pathv[i]);
	globfree(&paths);
}

/* The first ELF file that is called `prefix`, `name` and `suffix` in one of `folders`. */
static void search_folders(struct finder *f, const char *folders, const char *prefix,
			   const char *name, const char *suffix)
{
	while (folders && *folders && !f->found->count) {
		int length = strcspn(folders, ":");
		AUTO_FREE char *pattern =
			xformat("%.*s/%s%s%s", length, folders, prefix, name, suffix);

		search_pattern(f, pattern, 1);
		folders += length + !!folders[length];
	}
}

static void search_name(struct finder *f, const char *name)
{
	const char *prefix = starts_with(name, "lib") ? "" : "lib";
	const char *suffix = strstr(name, ".so") ? "*" : ".so*";

	if (strchr(name, '/')) {
		search_pattern(f, name, SCRIPT_MAX_SITES);
		return;
	}
	search_folders(f, getenv("PATH") ?: DEFAULT_PATH, "", name, "");
	search_folders(f, getenv("LD_LIBRARY_PATH"), prefix, name, suffix);
	search_folders(f, machine_library_folders, prefix, name, suffix);
	search_folders(f, ".", "", name, "");
}

void binary_find(struct site_search *search, binary_list *out)
{
	const struct probe_scope *scope = search->scope;
	const char *wanted = search->probe->parts[0];
	struct finder f = { .script = search->script, .wanted = wanted, .root = -1, .found = out };
	bool any = !*wanted || !strcmp(wanted, "*");

	vec_for_each(pid, &scope->pids)
		search_process(&f, *pid);
	if (!out->count && (!any || scope->command))
		search_name(&f, any ? scope->command : wanted);
	if (out->count)
		return;
	if (f.error == -ENOEXEC || f.error == -EOPNOTSUPP)
		script_fail(f.script, search->probe->position,
			    "expected a 64-bit ELF program or library, which %s is not",
			    any ? "the command" : wanted);
	else if (any && !scope->pids.count && !scope->command)
		script_fail(
			f.script, search->probe->position,
			"expected the name of a file, or a target (-p, -c) whose files to search");
	else
		script_fail(f.script, search->probe->position, "cannot open %s: %s",
			    any ? "the target's files" : wanted,
			    strerror(f.error ? -f.error : ENOENT));
}
