#include "kernel/probe_files.h"

#include <errno.h>
#include <glob.h>

#include "arch/probe_points.h"
#include "kernel/probe_text.h"
#include "os/files.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
/* Of the files that one path with wildcards stands for. */
#define FILE_LIMIT 1024

struct finder {
	probe_file_list *opened;
	const char *wanted;
	pid_t pid;
	int root; /* of that process, or -1 */
	probe_file_list *found;
	int error; /* of the last file that could not be used */
};

int probe_file_open(int fd, const char *path, int root, struct probe_file **out)
{
	struct probe_file file = { 0 };
	struct stat status = { 0 };
	int error;

	fstat(fd, &status);
	error = object_open(fd, path, root, &file.object);
	if (error)
		return error;
	file.name = xdup_string(path);
	file.path = xformat("/proc/self/fd/%d", object_fd(file.object));
	file.device = status.st_dev;
	file.inode = status.st_ino;
	file.code.object = file.object;
	*out = xdup(&file, sizeof(file));
	return 0;
}

static struct probe_file *open_file(struct finder *f, int *fd, const char *path)
{
	struct probe_file *file;
	struct stat status;

	if (fstat(*fd, &status))
		return NULL;
	vec_for_each(known, f->opened) {
		if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino)
			return *known;
	}
	f->error = probe_file_open(take_fd(fd), path, f->root, &file);
	if (f->error)
		return NULL;
	if (strchr(f->wanted, '/') && !probe_has_wildcard(f->wanted)) {
		free(file->name);
		file->name = xdup_string(f->wanted);
	}
	vec_push(f->opened, file);
	return file;
}

/* Takes over `opened`, which may be a negative errno. */
static void add_file(struct finder *f, int opened, const char *path)
{
	AUTO_CLOSE int fd = opened;
	struct probe_file *file = fd < 0 ? NULL : open_file(f, &fd, path);

	if (opened < 0 && opened != -ENOENT)
		f->error = opened;
	vec_for_each(known, f->found) {
		if (*known == file)
			return;
	}
	if (file)
		vec_push(f->found, file);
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
		search_pattern(f, name, FILE_LIMIT);
		return;
	}
	search_folders(f, getenv("PATH") ?: DEFAULT_PATH, "", name, "");
	search_folders(f, getenv("LD_LIBRARY_PATH"), prefix, name, suffix);
	search_folders(f, arch_library_folders, prefix, name, suffix);
	search_folders(f, ".", "", name, "");
}

char *probe_files_find(probe_file_list *opened, const struct probe_scope *scope, const char *wanted,
		       probe_file_list *found, bool *is_missing)
{
	struct finder f = { .opened = opened, .wanted = wanted, .root = -1, .found = found };
	bool any = !*wanted || !strcmp(wanted, "*");

	vec_for_each(pid, &scope->pids)
		search_process(&f, *pid);
	if (!found->count && (!any || scope->command))
		search_name(&f, any ? scope->command : wanted);
	*is_missing = !found->count && !f.error && !any;
	if (found->count)
		return NULL;
	if (f.error == -ENOEXEC || f.error == -EOPNOTSUPP)
		return xformat("expected a 64-bit ELF program or library, which %s is not",
			       any ? "the command" : wanted);
	if (any && !scope->pids.count && !scope->command)
		return xdup_string(
			"expected the name of a file, or a target (-p, -c) whose files to search");
	return xformat("cannot open %s: %s", any ? "the target's files" : wanted,
		       strerror(f.error ? -f.error : ENOENT));
}

void probe_file_destroy(struct probe_file *file)
{
	vec_free(&file->exports);
	vec_free(&file->references);
	file_code_deinit(&file->code);
	record_index_deinit(&file->records);
	lines_destroy(file->dwarf);
	object_destroy(file->object);
	free(file->name);
	free(file->path);
	free(file);
}

void probe_files_close(probe_file_list *opened)
{
	vec_for_each(file, opened)
		probe_file_destroy(*file);
	vec_free(opened);
}

const code_reference_list *probe_file_references(struct probe_file *file)
{
	if (!file->has_references)
		code_references_find(&file->code, &file->references);
	file->has_references = true;
	return &file->references;
}

static int add_export(void *arg, const struct object_symbol *symbol)
{
	if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || symbol->type == STT_NOTYPE)
		vec_push((symbol_vec *)arg, *symbol);
	return 0;
}

const symbol_vec *probe_file_exports(struct probe_file *file)
{
	if (!file->has_exports)
		object_each_export(file->object, add_export, &file->exports);
	file->has_exports = true;
	return &file->exports;
}

struct lines *probe_file_dwarf(struct probe_file *file)
{
	if (!file->has_read_dwarf) {
		object_fetch_debug_file(file->object);
		file->dwarf = object_read_dwarf(file->object);
	}
	file->has_read_dwarf = true;
	return file->dwarf;
}
