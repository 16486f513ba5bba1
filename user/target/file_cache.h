/*
 * The files that processes map, each opened once, with their frame layouts, symbols and lines kept
 * within a budget. Any thread may call these functions; most of them may wait for a file.
 */
#pragma once

#include "known_code.h"
#include "object/linkage.h"
#include "target/budget.h"
#include "target/store.h"

struct file_cache;

/* What one runtime has learned from a file. */
struct file_analysis {
	void *result;
	void (*destroy)(void *result);
	char *why;			     /* NULL unless the analysis failed */
	bool (*hides)(const char *function); /* as in struct runtime_ops */
};

#define KNOWN_SEGMENT_LIMIT 4

struct shared_file {
	struct object *object; /* NULL unless it is an ELF file that can be read */
	struct linkage linkage;
	bool is_elf;
	_Atomic table_ref table;
	_Atomic bool no_table;	/* none can be built */
	_Atomic bool announced; /* file_cache_announce() is done with its present table */
	_Atomic u64 used_at;

	bool analyzed;			/* the runtimes have looked at it */
	owner_set matched;		/* those that are in it */
	owner_set warned;		/* those about which the user has had a warning */
	struct file_analysis *analyses; /* by owner; NULL if it holds no runtime */

	/* The rest is the cache's own. */
	u64 key, table_key;
	u64 known_keys[KNOWN_SEGMENT_LIMIT];
	table_ref known_runtime, known_data;
	_Atomic u32 users;
	_Atomic bool dormant; /* it has had no user, and its object holds no file open */
	_Atomic u64 named_at;
	_Atomic u64 refused_at[OBJECT_PART_COUNT]; /* when there was last no room for each */
	size_t symbols_bytes, lines_bytes, trimmed_bytes;
};

/* Where to find a mapped file. */
struct file_origin {
	pid_t pid;
	int root_fd;
	u64 start, end;
	u64 device, inode;
	const char *path;
};

/* CFI tables may take `table_limit` bytes of the store. The budget begins with no limit. */
struct file_cache *file_cache_create(struct store *store, size_t table_limit);
void file_cache_destroy(struct file_cache *cache);

struct store *file_cache_store(const struct file_cache *cache);
struct budget *file_cache_budget(struct file_cache *cache);
size_t file_cache_count(const struct file_cache *cache);
/* Grows when a table is evicted. Whoever published one must publish again before the
 * table space is next collected. */
u32 file_cache_evictions(const struct file_cache *cache);

/* Each gives a reference to release, or NULL. This is the mapped file, never a newer one. */
struct shared_file *file_cache_open_mapped(struct file_cache *cache,
					   const struct file_origin *from);
struct shared_file *file_cache_open_path(struct file_cache *cache, const char *path);
struct shared_file *file_cache_open_vdso(struct file_cache *cache);

struct shared_file *shared_file_retain(struct shared_file *file);
void shared_file_release(struct shared_file *file);

/* Whether the file has no table yet, and file_cache_load_table() would try to build one. */
bool shared_file_needs_table(const struct shared_file *file);
/* Gives the file a table or sets its `no_table`, unless there is no room just now. */
void file_cache_load_table(struct file_cache *cache, struct shared_file *file);

/* Whoever walks processes by their files alone. */
struct known_code_sink {
	/* For the segment of the file `fd` whose first page is at `offset`; 0 if there is none. */
	u64 (*key_of)(void *arg, int fd, u64 offset);
	/* These two are called under a lock of the cache. */
	int (*add)(void *arg, u64 key, const struct known_code *code);
	void (*remove)(void *arg, u64 key);
	void *arg;
};

/* What a runtime's step needs, with the addresses of the runtime's file. */
struct file_runtime {
	enum owner owner;
	struct code_range claims[KNOWN_CLAIM_LIMIT];
	size_t data_size;
	u8 data[TABLE_SPAN];
};

void file_cache_set_sink(struct file_cache *cache, struct known_code_sink sink);
/* Gives the sink the file's table until that is evicted, and its runtime unless that is NULL. */
void file_cache_announce(struct file_cache *cache, struct shared_file *file,
			 const struct file_runtime *runtime);

/*
 * Adds the names at an address of the file's object, with as much detail as the budget has room
 * for. False if that was not even the function's name. Only one thread at a time may ask this of a
 * file.
 */
bool file_cache_symbolize(struct file_cache *cache, struct shared_file *file, u64 address,
			  struct symbol_list *out);

/* From now on no more files' lines are read, since time is short. */
void file_cache_hurry(struct file_cache *cache);

/*
 * Sets room aside for reading a part of the file's object, which the caller has locked. To find it,
 * things less useful than `use` are freed, and others' reading is waited for. False if there is
 * none.
 */
bool file_cache_reserve(struct file_cache *cache, struct shared_file *file, enum object_part part,
			enum budget_use use, size_t *reserved);
/* Ends a reservation, and charges the budget with what the object holds now. */
void file_cache_settle(struct file_cache *cache, struct shared_file *file, size_t *reserved);
/* Frees lines, and then symbols, while more is held than the budget allows. */
void file_cache_relieve(struct file_cache *cache);

/*
 * Closes the files that have no user. What was read from them is kept for the next one, but for
 * those that have gone unused longest. It also shrinks the idle ones.
 */
void file_cache_collect(struct file_cache *cache, u64 now);
