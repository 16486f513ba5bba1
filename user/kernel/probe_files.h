/* Finds the program or library that a uprobe or USDT probe names. */
#pragma once

#include <sys/stat.h>

#include "object/code_references.h"
#include "object/record_index.h"
#include "os/procfs.h"

/* Where probes are looked for. */
struct probe_scope {
	pid_list pids;	     /* running targets, whose mappings and roots come first */
	const char *command; /* the program that will be launched */
	int tracefs;	     /* its root folder, or a negative errno */
};

typedef VEC(struct object_symbol) symbol_vec;

struct probe_file {
	struct object *object;
	char *name; /* for the names of probes */
	char *path; /* of our descriptor */
	dev_t device;
	ino_t inode;

	/* These are read when first asked for. */
	struct file_code code;
	code_reference_list references;
	symbol_vec exports;
	struct lines *dwarf;
	struct record_index records; /* of that DWARF */
	bool has_references, has_exports, has_read_dwarf;
};

typedef VEC(struct probe_file *) probe_file_list;

/* The arguments and the failures are those of object_open(). */
int probe_file_open(int fd, const char *path, int root, struct probe_file **out);
void probe_file_destroy(struct probe_file *file);
DEFINE_AUTO(probe_file)

/*
 * Appends to `found` the files that `wanted` names: what the target has mapped under that name,
 * else the file at that path, else a program or library in the usual folders. They belong to
 * `opened`, which holds each file once. If there is none, it returns why, in a message that the
 * caller frees, and sets `*is_missing` to whether that is only because no such file exists.
 */
char *probe_files_find(probe_file_list *opened, const struct probe_scope *scope, const char *wanted,
		       probe_file_list *found, bool *is_missing);
void probe_files_close(probe_file_list *opened);

const code_reference_list *probe_file_references(struct probe_file *file);
/* The functions that other files can import. */
const symbol_vec *probe_file_exports(struct probe_file *file);
/* NULL if neither the file nor a debug file of it has any. */
struct lines *probe_file_dwarf(struct probe_file *file);
