#include "kernel/probe_peers.h"

#include <libgen.h>

#include "kernel/library_users.h"

#define PEER_LIMIT 1024
/* Each user of a library is decoded whole. The C library has far more than this. */
#define USER_LIMIT 256
#define ORIGIN "$ORIGIN"

struct needs {
	struct probe_peers *peers;
	probe_file_list *found;
	char *origin;	  /* the folder of the file whose needs these are */
	path_vec folders; /* that this file and those before it name */
};

static bool has_file(const probe_file_list *list, const struct probe_file *file)
{
	vec_for_each(each, list) {
		if (*each == file)
			return true;
	}
	return false;
}

/* Returns whether there is such a file. */
static bool add_named(struct probe_peers *peers, const char *name, probe_file_list *list)
{
	AUTO_VEC probe_file_list found = { 0 };

	free(probe_files_find(peers->opened, peers->scope, name, &found, &(bool){ false }));
	vec_for_each(file, &found) {
		if (!has_file(list, *file))
			vec_push(list, *file);
	}
	return found.count;
}

static void add_folders(void *arg, const char *text)
{
	struct needs *needs = arg;
	AUTO_FREE char *copy = xdup_string(text);
	char *rest;

	for (char *each = strtok_r(copy, ":", &rest); each; each = strtok_r(NULL, ":", &rest)) {
		bool is_relative = starts_with(each, ORIGIN);

		if (needs->folders.count < PEER_LIMIT)
			vec_push(&needs->folders,
				 xformat("%s%s", is_relative ? needs->origin : "",
					 each + (is_relative ? strlen(ORIGIN) : 0)));
	}
}

/* A library too many does no harm, so this takes both the file's own choice and the system's. */
static void add_needed(void *arg, const char *name)
{
	struct needs *needs = arg;

	if (needs->found->count >= PEER_LIMIT)
		return;
	vec_for_each(folder, &needs->folders) {
		AUTO_FREE char *path = xformat("%s/%s", *folder, name);

		if (add_named(needs->peers, path, needs->found))
			break;
	}
	add_named(needs->peers, name, needs->found);
}

/* Adds the libraries that the files from `first` on need, and those that these need. */
static void add_all_needed(struct probe_peers *peers, probe_file_list *list, size_t first)
{
	struct needs needs = { .peers = peers, .found = list };

	for (size_t i = first; i < list->count; i++) {
		struct object *object = list->items[i]->object;
		AUTO_FREE char *path = realpath(list->items[i]->path, NULL);

		needs.origin = dirname(path);
		object_each_dynamic_string(object, DT_RPATH, add_folders, &needs);
		object_each_dynamic_string(object, DT_RUNPATH, add_folders, &needs);
		object_each_dynamic_string(object, DT_NEEDED, add_needed, &needs);
	}
	vec_for_each(folder, &needs.folders)
		free(*folder);
	vec_free(&needs.folders);
}

static void find_target_files(struct probe_peers *peers)
{
	if (peers->knows_target)
		return;
	peers->knows_target = true;
	add_named(peers, "*", &peers->of_target);
	if (!peers->scope->command)
		return;

	/* The command inherits our environment. */
	AUTO_FREE char *preloaded = xdup_string(getenv("LD_PRELOAD") ?: "");
	char *rest;

	for (char *each = strtok_r(preloaded, ": ", &rest); each;
	     each = strtok_r(NULL, ": ", &rest))
		add_named(peers, each, &peers->of_target);
	add_all_needed(peers, &peers->of_target, 0);
}

bool probe_peers_run(struct probe_peers *peers, const struct probe_file *file)
{
	find_target_files(peers);
	return has_file(&peers->of_target, file);
}

const probe_file_list *probe_peers_of(struct probe_peers *peers, struct probe_file *file)
{
	if (probe_peers_run(peers, file))
		return &peers->of_target;
	if (peers->outsider != file) {
		peers->outsider = file;
		peers->of_outsider.count = 0;
		vec_for_each(each, &peers->of_target)
			vec_push(&peers->of_outsider, *each);
		vec_push(&peers->of_outsider, file);
		add_all_needed(peers, &peers->of_outsider, peers->of_target.count);
	}
	return &peers->of_outsider;
}

bool probe_peers_are_all(const struct probe_peers *peers)
{
	return !peers->scope->pids.count && !peers->scope->command;
}

const probe_file_list *probe_peers_calling(struct probe_peers *peers, struct probe_file *file)
{
	AUTO_VEC path_vec paths = { 0 };

	if (!probe_peers_are_all(peers))
		return probe_peers_run(peers, file) ? &peers->of_target : NULL;
	if (peers->library != file) {
		peers->library = file;
		peers->users.count = 0;
		peers->knows_users = library_find_users(file->object, USER_LIMIT, &paths);
		vec_push(&peers->users, file);
	}
	vec_for_each(path, &paths) {
		if (peers->knows_users)
			add_named(peers, *path, &peers->users);
		free(*path);
	}
	return peers->knows_users ? &peers->users : NULL;
}

void probe_peers_deinit(struct probe_peers *peers)
{
	vec_free(&peers->users);
	vec_free(&peers->of_target);
	vec_free(&peers->of_outsider);
}
