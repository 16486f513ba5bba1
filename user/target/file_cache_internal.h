/* The inside of the file cache, shared by the files that implement it. */
#pragma once

#include "base/hashmap.h"
#include "base/threads.h"
#include "target/file_cache.h"

/* A thread that takes several locks takes an object's first, then `tables_lock`, then `lock`. */
struct file_cache {
	struct store *store;
	struct budget budget;

	pthread_mutex_t lock;
	pthread_cond_t loaded;	/* a reservation has ended */
	struct hashmap files;	/* by identity and age */
	struct hashmap aliases; /* from the kernel's name for a mapped file to a key of `files` */
	_Atomic size_t file_count;
	_Atomic u32 warnings;
	_Atomic bool hurry;

	pthread_mutex_t tables_lock;
	struct hashmap tables; /* by a hash of their content */
	size_t table_bytes, table_limit;
	_Atomic u32 evictions;
	struct known_code_sink sink;
};

struct aged_file {
	u64 used_at;
	struct shared_file *file;
};

typedef VEC(struct aged_file) aged_files;

#define WARNING_LIMIT 10

/* Whether one more warning about a file may be logged: a target can make bad files without end. */
bool file_cache_may_warn(struct file_cache *cache);
/* Lists the files, those used longest ago first. The caller holds `lock`. */
void file_cache_list(const struct file_cache *cache, aged_files *out);
void file_cache_drop_table(struct file_cache *cache, struct shared_file *file);
/* Undoes file_cache_announce(). The caller holds `tables_lock`. */
void file_cache_withdraw(struct file_cache *cache, struct shared_file *file);
/* Whether the file that its object has open is still the one that was read. */
bool shared_file_is_unchanged(const struct shared_file *file);
/* Charges the budget with what the file's object holds now. The caller has locked the object. */
void file_cache_charge(struct file_cache *cache, struct shared_file *file);
/* Frees the symbols and lines of files that have not been asked for a name since `time`. */
void file_cache_trim_idle(struct file_cache *cache, u64 time);
