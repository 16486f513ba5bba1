#include "engine/forecast.h"

#include <errno.h>
#include <gelf.h>

#include "arch/probe_points.h"
#include "base/vec.h"
#include "os/files.h"
#include "runtime/registry.h"

/* What execvp() searches without a PATH. */
#define DEFAULT_PATH "/bin:/usr/bin"
#define WORD_SEPARATORS " \t\n;&|()`'\"#!"
/* They have operator new, and the function that begins a throw. */
#define CXX_LIBRARIES "libstdc++.so.6 libgcc_s.so.1"
#define PRELOAD "LD_PRELOAD"
#define ORIGIN "$ORIGIN"
#define SCRIPT_HEAD_SIZE 4096
/* Of the words and libraries that are looked up. It also ends scripts that name each other. */
#define LOOKUP_LIMIT 256
/* A program such as ffmpeg links hundreds of libraries, and runs few of them. */
#define INDIRECT_PATH_LIMIT 24

struct search {
	struct forecast *result;
	u32 lookups;
	bool may_bring_more; /* a program can start another, or load a library */
	VEC(char *) texts;   /* whose words are looked up in turn */
};

static bool may_look_up(struct search *search)
{
	return !search->result->owners && search->lookups++ < LOOKUP_LIMIT;
}

/*
 * The first file of this name that allows `mode`, or NULL. `*folders` is a list with colons, and is
 * moved past that file's folder. `origin` stands in for $ORIGIN.
 */
static char *find_in_folders(const char **folders, const char *origin, const char *name, int mode)
{
	while (*folders && **folders) {
		const char *folder = *folders;
		int length = (int)strcspn(folder, ":");
		int skipped = starts_with(folder, ORIGIN) ? (int)strlen(ORIGIN) : 0;
		AUTO_FREE char *path = xformat("%s%.*s/%s", skipped ? origin : "", length - skipped,
					       folder + skipped, name);

		*folders += length + !!folder[length];
		if (!access(path, mode))
			return TAKE(path);
	}
	return NULL;
}

static struct object *open_object(const char *path)
{
	int fd = path ? file_open_regular(path) : -ENOENT;
	struct object *object = NULL;

	if (fd >= 0 && !object_open(fd, path, -1, &object))
		object_silence(object);
	return object;
}

/* A launcher loads its runtime by a path of its own making. */
static void add_launched_files(struct search *search, const char *launcher, owner_set owners)
{
	AUTO_FREE char *origin = owners ? realpath(launcher, NULL) : NULL;

	if (!origin)
		return;
	*strrchr(origin, '/') = '\0';
	for_each_runtime(owner) {
		const struct runtime_ops *ops = runtime_of(owner);
		const char *folders = owners >> owner & 1 ? ops->launched_folders : NULL;
		char *path = find_in_folders(&folders, origin, ops->launched_file, R_OK);

		if (path)
			vec_push(&search->result->paths, path);
	}
}

static void keep_first_paths(struct forecast *forecast, size_t count)
{
	while (forecast->paths.count > count)
		vec_push(&forecast->other_paths, forecast->paths.items[--forecast->paths.count]);
}

static bool has_path(const struct forecast *forecast, const char *path)
{
	vec_for_each(known, &forecast->paths) {
		if (strcmp(*known, path) == 0)
			return true;
	}
	return false;
}

struct library_search {
	struct search *search;
	char *origin;
	char *folders; /* with colons, in the order in which the dynamic linker tries them */
};

static void add_folders(void *arg, const char *folders)
{
	struct library_search *libraries = arg;
	AUTO_FREE char *before = libraries->folders;

	libraries->folders = xformat("%s%s%s", before ?: "", before ? ":" : "", folders);
}

static void look_at_library(void *arg, const char *name)
{
	const struct library_search *libraries = arg;
	struct search *search = libraries->search;
	AUTO_FREE char *path = NULL;
	AUTO(object) struct object *library = NULL;
	owner_set owners;

	if (search->lookups++ >= LOOKUP_LIMIT)
		return;
	path = find_in_folders(&(const char *){ libraries->folders }, libraries->origin, name,
			       R_OK);
	library = path && has_path(search->result, path) ? NULL : open_object(path);
	if (!library)
		return;
	owners = runtimes_expected_of(library);
	search->result->owners |= owners;
	add_launched_files(search, path, owners);
	vec_push(&search->result->paths, TAKE(path));
}

static void look_at_libraries(struct search *search, struct object *program)
{
	AUTO_FREE char *origin = realpath(object_path(program), NULL);
	struct library_search libraries = { search, origin, NULL };
	const char *users_folders = getenv("LD_LIBRARY_PATH");

	if (!origin)
		return;
	*strrchr(origin, '/') = '\0';
	object_each_dynamic_string(program, DT_RPATH, add_folders, &libraries);
	if (users_folders)
		add_folders(&libraries, users_folders);
	object_each_dynamic_string(program, DT_RUNPATH, add_folders, &libraries);
	add_folders(&libraries, arch_library_folders);
	object_each_dynamic_string(program, DT_NEEDED, look_at_library, &libraries);
	free(libraries.folders);
}

static bool brings_code(const char *function)
{
	static const char *const prefixes[] = { "exec",	  "fexecve", "posix_spawn",
						"system", "popen",   "dlopen" };

	for (size_t i = 0; function && i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(function, prefixes[i]))
			return true;
	}
	return false;
}

/* A static program shows no imports, and so may do anything. */
static bool may_bring_code(Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
			if (symbol.st_shndx == SHN_UNDEF &&
			    brings_code(elf_strptr(elf, header.sh_link, symbol.st_name)))
				return true;
		}
		return false;
	}
	return true;
}

/* The start of a file that begins with "#!", or NULL. */
static char *read_script_head(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO_FREE char *head = xcalloc(1, SCRIPT_HEAD_SIZE + 1);

	if (fd < 0 || read(fd, head, SCRIPT_HEAD_SIZE) < 0 || !starts_with(head, "#!"))
		return NULL;
	return TAKE(head);
}

/* musl's dynamic linker is also its C library. */
static void add_linker(struct forecast *forecast, struct object *program)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(object_elf(program), i, &header); i++) {
		char path[PATH_MAX] = "";

		if (header.p_type == PT_INTERP &&
		    !object_read(program, header.p_vaddr, path, MIN(header.p_filesz, PATH_MAX - 1)))
			vec_push(&forecast->other_paths, xdup_string(path));
	}
}

/* `list` is written as in LD_PRELOAD, or is NULL. */
static void add_named_libraries(struct forecast *forecast, const char *list)
{
	AUTO_FREE char *names = xdup_string(list ?: "");
	char *rest;

	for (char *name = strtok_r(names, " :'\"", &rest); name;
	     name = strtok_r(NULL, " :'\"", &rest)) {
		char *path = strchr(name, '/')
				     ? xdup_string(name)
				     : find_in_folders(&(const char *){ arch_library_folders }, "",
						       name, R_OK);

		if (path)
			vec_push(&forecast->other_paths, path);
	}
}

/* Whether the file is an ELF program. A script is kept for later. */
static bool look_at_file(struct search *search, const char *path)
{
	AUTO(object) struct object *program = open_object(path);
	char *script = program ? NULL : read_script_head(path);

	if (script)
		vec_push(&search->texts, script);
	if (!program)
		return false;
	search->result->owners = runtimes_expected_of(program);
	search->may_bring_more |= may_bring_code(object_elf(program));
	vec_push(&search->result->paths, xdup_string(path));
	look_at_libraries(search, program);
	add_linker(search->result, program);
	search->result->own_count = search->result->own_count ?: search->result->paths.count;
	if (!search->result->owners)
		keep_first_paths(search->result, search->result->own_count);
	return true;
}

/* The script of a version manager, such as pyenv, hides a program of the same kind in the PATH. */
static void look_at_word(struct search *search, const char *word)
{
	const char *folders = getenv("PATH") ?: DEFAULT_PATH;

	if (strchr(word, '/')) {
		look_at_file(search, word);
		return;
	}
	while (*folders) {
		AUTO_FREE char *path = find_in_folders(&folders, "", word, X_OK);

		if (path && look_at_file(search, path))
			return;
	}
}

static void look_at_words(struct search *search, char *text)
{
	char *rest, *word = strtok_r(text, WORD_SEPARATORS, &rest);

	for (; word && may_look_up(search); word = strtok_r(NULL, WORD_SEPARATORS, &rest))
		look_at_word(search, word);
}

static void look_at_indirect_libraries(struct search *search)
{
	struct forecast *result = search->result;
	size_t limit = MAX(result->paths.count, INDIRECT_PATH_LIMIT);

	search->lookups = 0;
	for (size_t i = 0; i < result->paths.count && result->paths.count < limit; i++) {
		AUTO(object) struct object *object = open_object(result->paths.items[i]);

		if (object)
			look_at_libraries(search, object);
	}
	keep_first_paths(result, limit);
}

/* No file is opened, since its file system may hang. */
static int look_at_mapping(void *forecast, const struct proc_mapping *mapping)
{
	if (mapping->executable)
		((struct forecast *)forecast)->owners |= runtimes_expected_by_name(mapping->path);
	return 0;
}

void forecast_init(struct forecast *forecast, const struct scope *scope)
{
	struct search search = { .result = forecast };

	*forecast = (struct forecast){ 0 };
	if (scope->kind == SCOPE_PIDS) {
		vec_for_each(pid, &scope->pids)
			proc_each_mapping(*pid, look_at_mapping, forecast);
	}
	if (scope->kind != SCOPE_COMMAND)
		return;
	add_named_libraries(forecast, getenv(PRELOAD));
	look_at_word(&search, scope->command[0]);
	/* `env`, `timeout` and `sh -c` name the real program in their arguments. */
	for (char *const *argument = scope->command + 1; *argument; argument++)
		vec_push(&search.texts, xdup_string(*argument));
	for (size_t i = 0; i < search.texts.count; i++) {
		AUTO_FREE char *text = search.texts.items[i];

		if (strstr(text, PRELOAD "="))
			add_named_libraries(forecast,
					    strstr(text, PRELOAD "=") + strlen(PRELOAD "="));
		look_at_words(&search, text);
	}
	vec_free(&search.texts);
	look_at_indirect_libraries(&search);
	/* Probes that are set only when a library is loaded miss its first moments. */
	if (search.may_bring_more)
		add_named_libraries(forecast, CXX_LIBRARIES);
	if (forecast->owners || !search.may_bring_more)
		return;
	/* Samples that come before these runtimes' steps cannot be mended later. */
	for_each_runtime(owner)
		forecast->owners |= (owner_set)runtime_of(owner)->traits.has_frames_on_heap
				    << owner;
}

void forecast_deinit(struct forecast *forecast)
{
	keep_first_paths(forecast, 0);
	vec_for_each(path, &forecast->other_paths)
		free(*path);
	vec_free(&forecast->paths);
	vec_free(&forecast->other_paths);
}
