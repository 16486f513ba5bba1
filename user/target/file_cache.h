/* The files that processes map, each opened once, with their CFI tables kept under a cap. */
#pragma once

#include "object/object.h"
#include "target/store.h"

struct file_cache;

/* What one runtime has learned from a file. */
struct file_analysis {
	void *result;
	void (*destroy)(void *result);
	char *why; /* NULL unless the analysis failed */
};

struct shared_file {
	struct object *object; /* NULL unless it is an ELF file that can be read */
	bool is_elf;
	table_ref table;
	bool no_table; /* none can be built */
	u64 used_at;
	bool analyzed;			/* the runtimes have looked at it */
	owner_set matched;		/* those that are in it */
	owner_set warned;		/* those about which the user has had a warning */
	struct file_analysis *analyses; /* by owner; NULL if it holds no runtime */

	u64 key, table_key;
	u32 users;
	bool trimmed;
};

/* Where to find a mapped file. */
struct file_origin {
	pid_t pid;
	int root_fd;
	u64 start, end;
	u64 device, inode;
	const char *path;
};

/* CFI tables may take `table_limit` bytes of the store. */
struct file_cache *file_cache_create(struct store *store, size_t table_limit);
void file_cache_destroy(struct file_cache *cache);

struct store *file_cache_store(const struct file_cache *cache);
size_t file_cache_count(const struct file_cache *cache);
/* Grows when a table is evicted. Whoever published one must then do so again, within a tick. */
u32 file_cache_evictions(const struct file_cache *cache);

/* Each gives a reference to release, or NULL. This is the mapped file, never a newer one. */
struct shared_file *file_cache_open_mapped(struct file_cache *cache,
					   const struct file_origin *from);
struct shared_file *file_cache_open_path(struct file_cache *cache, const char *path);
struct shared_file *file_cache_open_vdso(struct file_cache *cache);

struct shared_file *shared_file_retain(struct shared_file *file);
void shared_file_release(struct shared_file *file);

/* Gives the file a table, or sets its `no_table`. */
void file_cache_load_table(struct file_cache *cache, struct shared_file *file);
/* Closes the files that have gone unused longest, and shrinks the idle ones. */
void file_cache_collect(struct file_cache *cache, u64 now);
