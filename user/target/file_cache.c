#include "target/file_cache.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "os/files.h"
#include "os/procfs.h"

#define UNUSED_FILES_KEPT 128
#define IDLE_TIME (60 * SECOND)
#define VDSO_KEY 1
#define COMPLAINT_LIMIT 10

/* Equal tables are stored once. They are compared by content, since a build id can be forged. */
struct shared_table {
	table_ref ref;
	u32 size, users;
};

struct file_cache {
	struct store *store;
	struct hashmap files;	/* by identity and age */
	struct hashmap aliases; /* the kernel's name for a mapping's file, to a key of `files` */
	struct hashmap tables;
	size_t table_bytes, table_limit;
	u32 evictions, complaints;
};

struct aged_file {
	u64 used_at;
	struct shared_file *file;
};

typedef VEC(struct aged_file) aged_files;

struct file_cache *file_cache_create(struct store *store, size_t table_limit)
{
	struct file_cache *cache = xcalloc(1, sizeof(*cache));

	cache->store = store;
	cache->table_limit = table_limit;
	return cache;
}

static void drop_table(struct file_cache *cache, struct shared_file *file)
{
	struct shared_table *table = hashmap_get(&cache->tables, file->table_key);

	if (file->table && table && --table->users == 0) {
		store_free(cache->store, table->ref);
		cache->table_bytes -= table->size;
		hashmap_remove(&cache->tables, file->table_key);
		free(table);
	}
	file->table = 0;
}

static void close_file(struct file_cache *cache, struct shared_file *file)
{
	drop_table(cache, file);
	for (int owner = 0; file->analyses && owner < OWNER_COUNT; owner++) {
		if (file->analyses[owner].result)
			file->analyses[owner].destroy(file->analyses[owner].result);
		free(file->analyses[owner].why);
	}
	free(file->analyses);
	if (file->object)
		object_destroy(file->object);
	free(file);
}

void file_cache_destroy(struct file_cache *cache)
{
	hashmap_for_each(entry, &cache->files)
		close_file(cache, entry->pointer);
	hashmap_deinit(&cache->files);
	hashmap_deinit(&cache->aliases);
	hashmap_deinit(&cache->tables);
	free(cache);
}

struct store *file_cache_store(const struct file_cache *cache)
{
	return cache->store;
}

size_t file_cache_count(const struct file_cache *cache)
{
	return cache->files.count;
}

u32 file_cache_evictions(const struct file_cache *cache)
{
	return cache->evictions;
}

struct shared_file *shared_file_retain(struct shared_file *file)
{
	if (file)
		file->users++;
	return file;
}

void shared_file_release(struct shared_file *file)
{
	if (file && --file->users == 0)
		file->used_at = clock_now();
}

static struct shared_file *add_file(struct file_cache *cache, u64 key)
{
	struct shared_file *file = xcalloc(1, sizeof(*file));

	file->key = key;
	file->used_at = clock_now();
	hashmap_put(&cache->files, key)->pointer = file;
	return file;
}

/* A target can make bad files without end. */
static bool may_complain(struct file_cache *cache)
{
	if (cache->complaints == COMPLAINT_LIMIT)
		log_warning(
			"more files cannot be read; `unspool doctor -p PID` lists those of a process");
	return cache->complaints <= COMPLAINT_LIMIT && cache->complaints++ < COMPLAINT_LIMIT;
}

/* Takes over `opened`. A file that is written in place is another file afterwards. */
static struct shared_file *adopt(struct file_cache *cache, int opened, const char *path,
				 int root_fd)
{
	AUTO_CLOSE int fd = opened;
	struct shared_file *file;
	struct stat status;
	u64 key;
	int err;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	key = XXH3_64bits((u64[]){ status.st_dev, status.st_ino, status.st_size,
				   status.st_mtim.tv_sec, status.st_mtim.tv_nsec },
			  5 * sizeof(u64));
	file = hashmap_get(&cache->files, key);
	if (file)
		return shared_file_retain(file);

	file = add_file(cache, key);
	err = object_open(take_fd(&fd), path, root_fd, &file->object);
	file->is_elf = err != -ENOEXEC;
	if (err && err != -ENOEXEC && err != -EOPNOTSUPP && may_complain(cache))
		log_warning(
			"%s is a corrupt ELF file (%s): its frames get no names and their stacks are marked; reinstall or rebuild it",
			path, strerror(-err));
	return shared_file_retain(file);
}

static bool has_inode(int fd, u64 inode)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* An overlay may give a file another inode number than the kernel reports for its mapping. */
static bool has_path(int fd, const char *path)
{
	AUTO_FREE char *link = xformat("/proc/self/fd/%d", fd);
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 && strcmp(target, path) == 0;
}

/* The range may hold another file by now, and so may the path. */
static int open_origin(const struct file_origin *from)
{
	AUTO_CLOSE int mapped = proc_open_mapped(from->pid, from->start, from->end);

	if (mapped >= 0 && (has_inode(mapped, from->inode) || has_path(mapped, from->path)))
		return take_fd(&mapped);

	AUTO_CLOSE int inside = file_open_in_root(from->root_fd, from->path);

	if (has_inode(inside, from->inode))
		return take_fd(&inside);

	/* A chroot's mappings are listed under our root. */
	AUTO_CLOSE int outside = from->root_fd < 0 ? -1 : file_open_regular(from->path);

	return has_inode(outside, from->inode) ? take_fd(&outside) : -ENOENT;
}

struct shared_file *file_cache_open_mapped(struct file_cache *cache, const struct file_origin *from)
{
	u64 alias = XXH3_64bits_withSeed(from->path, strlen(from->path),
					 from->inode ^ from->device << 40);
	struct shared_file *file = adopt(cache, open_origin(from), from->path, from->root_fd);
	const struct hashmap_entry *known;

	if (file) {
		hashmap_put(&cache->aliases, alias)->value = file->key;
		return file;
	}
	/* The process and its root are gone, but another one may have mapped the same file. */
	known = hashmap_find(&cache->aliases, alias);
	return known ? shared_file_retain(hashmap_get(&cache->files, known->value)) : NULL;
}

struct shared_file *file_cache_open_path(struct file_cache *cache, const char *path)
{
	return adopt(cache, file_open_regular(path), path, -1);
}

static int read_vdso(void *arg, const struct proc_mapping *mapping)
{
	struct shared_file *file = arg;

	if (strcmp(mapping->path, "[vdso]") != 0)
		return 0;
	object_open_memory((const void *)mapping->start, mapping->end - mapping->start, "[vdso]",
			   &file->object);
	return 1;
}

/* Every 64-bit process has the same vDSO as ours. */
struct shared_file *file_cache_open_vdso(struct file_cache *cache)
{
	struct shared_file *file = hashmap_get(&cache->files, VDSO_KEY);

	if (!file) {
		file = add_file(cache, VDSO_KEY);
		file->is_elf = true;
		proc_each_mapping(getpid(), read_vdso, file);
	}
	return shared_file_retain(file);
}

static void list_oldest_first(const struct file_cache *cache, aged_files *out)
{
	hashmap_for_each(entry, &cache->files) {
		struct shared_file *file = entry->pointer;

		vec_push(out, { file->used_at, file });
	}
	vec_sort(out, compare_leading_u64);
}

static void make_room(struct file_cache *cache, size_t size)
{
	AUTO_VEC aged_files files = { 0 };

	if (cache->table_bytes + size <= cache->table_limit)
		return;
	list_oldest_first(cache, &files);
	vec_for_each(aged, &files) {
		if (cache->table_bytes + size <= cache->table_limit / 4 * 3)
			break;
		drop_table(cache, aged->file);
	}
	cache->evictions++;
}

static void share_table(struct file_cache *cache, struct shared_file *file,
			const struct cfi_table *built)
{
	struct shared_table *table;

	file->table_key = XXH3_64bits(built, built->size);
	while ((table = hashmap_get(&cache->tables, file->table_key)) &&
	       (table->size != built->size ||
		memcmp(store_at(cache->store, table->ref), built, built->size) != 0))
		file->table_key++;
	if (!table) {
		table_ref ref;

		make_room(cache, built->size);
		ref = store_put(cache->store, built, built->size);
		if (!ref) /* Freed space is reused late, so a later sample tries again. */
			return;
		table = xdup(&(struct shared_table){ ref, built->size, 0 }, sizeof(*table));
		hashmap_put(&cache->tables, file->table_key)->pointer = table;
		cache->table_bytes += table->size;
	}
	table->users++;
	file->table = table->ref;
}

void file_cache_load_table(struct file_cache *cache, struct shared_file *file)
{
	AUTO_FREE struct cfi_table *built = NULL;
	const char *path;
	int err;

	file->used_at = clock_now();
	if (file->table || file->no_table || !file->object)
		return;
	path = object_path(file->object);
	log_progress("reading the frame layouts of %s", basename(path));
	if (cache->complaints >= COMPLAINT_LIMIT)
		object_silence(file->object);
	err = object_build_cfi(file->object, &built);
	cache->complaints += object_has_warned(file->object);
	log_progress_end();
	if (!err && built->size > cache->table_limit)
		err = -EFBIG;
	file->no_table = err;
	if (!err)
		share_table(cache, file, built);
	else if (built && may_complain(cache))
		log_warning(
			"the unwind table of %s takes %u MiB, so stacks through it are marked; raise --table-memory",
			path, howmany(built->size, 1U << 20));
	else if (may_complain(cache))
		log_warning(
			"cannot use the unwind information of %s (%s): stacks through it are marked; reinstall or rebuild it",
			path, strerror(-err));
	log_debug("table of %s: %u bytes in %llu ms", path, built ? built->size : 0,
		  (clock_now() - file->used_at) / MILLISECOND);
}

static void forget_stale_aliases(struct file_cache *cache)
{
	struct hashmap kept = { 0 };

	hashmap_for_each(alias, &cache->aliases) {
		if (hashmap_find(&cache->files, alias->value))
			hashmap_put(&kept, alias->key)->value = alias->value;
	}
	hashmap_deinit(&cache->aliases);
	cache->aliases = kept;
}

void file_cache_collect(struct file_cache *cache, u64 now)
{
	AUTO_VEC aged_files files = { 0 };
	size_t unused = 0;

	list_oldest_first(cache, &files);
	for (size_t i = files.count; i--;) {
		struct shared_file *file = files.items[i].file;
		bool idle = file->used_at + IDLE_TIME < now;

		if (!file->users && ++unused > UNUSED_FILES_KEPT) {
			hashmap_remove(&cache->files, file->key);
			close_file(cache, file);
			continue;
		}
		/* A runtime may keep names that its object handed out. */
		if (idle && !file->trimmed && file->object && !file->matched)
			object_trim(file->object);
		file->trimmed = idle;
	}
	if (unused > UNUSED_FILES_KEPT)
		forget_stale_aliases(cache);
}
