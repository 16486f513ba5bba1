/* Opens the files that processes map, finds those that are open already, and closes old ones. */
#include "target/file_cache_internal.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "object/descriptors.h"
#include "os/files.h"
#include "os/procfs.h"

#define UNUSED_FILES_KEPT 128
#define IDLE_TIME (60 * SECOND)
#define VDSO_KEY 1
#define NO_LIMIT (1ULL << 60)

struct file_cache *file_cache_create(struct store *store, size_t table_limit)
{
	struct file_cache *cache = xcalloc(1, sizeof(*cache));

	pthread_mutex_init(&cache->lock, NULL);
	pthread_mutex_init(&cache->tables_lock, NULL);
	pthread_cond_init(&cache->loaded, NULL);
	cache->store = store;
	cache->table_limit = table_limit;
	cache->budget.limit = NO_LIMIT;
	return cache;
}

static void close_file(struct file_cache *cache, struct shared_file *file)
{
	file_cache_drop_table(cache, file);
	budget_charge(&cache->budget, USE_SYMBOLS, &file->symbols_bytes, 0);
	budget_charge(&cache->budget, USE_LINES, &file->lines_bytes, 0);
	for (int owner = 0; file->analyses && owner < OWNER_COUNT; owner++) {
		if (file->analyses[owner].result)
			file->analyses[owner].destroy(file->analyses[owner].result);
		free(file->analyses[owner].why);
	}
	free(file->analyses);
	linkage_deinit(&file->linkage);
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

struct budget *file_cache_budget(struct file_cache *cache)
{
	return &cache->budget;
}

size_t file_cache_count(const struct file_cache *cache)
{
	return cache->file_count;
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
	if (!file)
		return;
	/* With no user, it may be closed at once by another thread. */
	file->used_at = clock_now();
	file->users--;
}

bool file_cache_may_warn(struct file_cache *cache)
{
	u32 before = cache->warnings > WARNING_LIMIT ? cache->warnings : cache->warnings++;

	if (before == WARNING_LIMIT)
		log_warning(
			"more files cannot be read; `unspool doctor -p PID` lists those of a process");
	return before < WARNING_LIMIT;
}

static struct shared_file *find_file(struct file_cache *cache, u64 key)
{
	LOCKED(&cache->lock);

	return shared_file_retain(hashmap_get(&cache->files, key));
}

static struct shared_file *find_or_insert(struct file_cache *cache, struct shared_file *file)
{
	LOCKED(&cache->lock);
	struct hashmap_entry *entry = hashmap_put(&cache->files, file->key);

	entry->pointer = entry->pointer ?: file;
	cache->file_count = cache->files.count;
	return shared_file_retain(entry->pointer);
}

/* Takes over `object`. Files are opened outside the lock, so another thread may have been first. */
static struct shared_file *add_file(struct file_cache *cache, u64 key, struct object *object,
				    bool is_elf)
{
	struct shared_file *file = xcalloc(1, sizeof(*file)), *listed;

	file->key = key;
	file->object = object;
	file->is_elf = is_elf;
	file->used_at = clock_now();
	if (object) {
		object_read_linkage(object, &file->linkage);
		file_cache_charge(cache, file);
	}
	file->trimmed_bytes = file->symbols_bytes;
	listed = find_or_insert(cache, file);
	if (listed != file)
		close_file(cache, file);
	return listed;
}

/* 0 if there is no such file. One that is written in place is another file afterwards. */
static u64 key_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return 0;
	return XXH3_64bits((u64[]){ status.st_dev, status.st_ino, status.st_size,
				    status.st_mtim.tv_sec, status.st_mtim.tv_nsec },
			   5 * sizeof(u64));
}

bool shared_file_is_unchanged(const struct shared_file *file)
{
	return key_of(object_fd(file->object)) == file->key;
}

/* The caller is one of the file's users, so it cannot fall dormant again meanwhile. */
static struct shared_file *wake(struct file_cache *cache, struct shared_file *file, int fd,
				int root_fd)
{
	if (!file->dormant)
		return file;
	object_lock(file->object);
	if (file->dormant)
		object_reopen_files(file->object, fd, root_fd);
	file->dormant = false;
	file_cache_charge(cache, file);
	object_unlock(file->object);
	return file;
}

/* Takes over `opened`. */
static struct shared_file *adopt(struct file_cache *cache, int opened, const char *path,
				 int root_fd)
{
	AUTO_CLOSE int fd = opened;
	struct object *object = NULL;
	struct shared_file *file;
	u64 key = key_of(fd);
	int err;

	if (!key)
		return NULL;
	file = find_file(cache, key);
	if (file)
		return wake(cache, file, fd, root_fd);

	err = object_open(take_fd(&fd), path, root_fd, &object);
	if (err && err != -ENOEXEC && err != -EOPNOTSUPP && file_cache_may_warn(cache))
		log_warning(
			"%s is a corrupt ELF file (%s): its frames get no names and their stacks are marked; reinstall or rebuild it",
			path, strerror(-err));
	return add_file(cache, key, object, err != -ENOEXEC);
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

/* Notes the file as the alias's. With no file, it gives the one that was noted before, or NULL. */
static struct shared_file *use_alias(struct file_cache *cache, u64 alias, struct shared_file *file)
{
	const struct hashmap_entry *known;
	LOCKED(&cache->lock);

	if (file) {
		hashmap_put(&cache->aliases, alias)->value = file->key;
		return file;
	}
	known = hashmap_find(&cache->aliases, alias);
	return known ? shared_file_retain(hashmap_get(&cache->files, known->value)) : NULL;
}

struct shared_file *file_cache_open_mapped(struct file_cache *cache, const struct file_origin *from)
{
	u64 alias = XXH3_64bits_withSeed(from->path, strlen(from->path),
					 from->inode ^ from->device << 40);
	struct shared_file *file = adopt(cache, open_origin(from), from->path, from->root_fd);

	/* If the process and its root are gone, another one may have mapped the same file. */
	file = use_alias(cache, alias, file);
	if (!file || !file->dormant)
		return file;

	AUTO_CLOSE int fd = file_open_regular(from->path);

	if (key_of(fd) == file->key)
		return wake(cache, file, fd, -1);
	shared_file_release(file);
	return NULL;
}

struct shared_file *file_cache_open_path(struct file_cache *cache, const char *path)
{
	/* That is its name in a process's mappings, and its debug files lie beside it. */
	AUTO_FREE char *real = realpath(path, NULL);

	return adopt(cache, file_open_regular(path), real ?: path, -1);
}

static int read_vdso(void *object, const struct proc_mapping *mapping)
{
	if (strcmp(mapping->path, "[vdso]") != 0)
		return 0;
	object_open_memory((const void *)mapping->start, mapping->end - mapping->start, "[vdso]",
			   object);
	return 1;
}

/* Every 64-bit process has the same vDSO as ours. */
struct shared_file *file_cache_open_vdso(struct file_cache *cache)
{
	struct shared_file *file = find_file(cache, VDSO_KEY);
	struct object *object = NULL;

	if (file)
		return file;
	proc_each_mapping(getpid(), read_vdso, &object);
	return add_file(cache, VDSO_KEY, object, true);
}

void file_cache_list(const struct file_cache *cache, aged_files *out)
{
	hashmap_for_each(entry, &cache->files) {
		struct shared_file *file = entry->pointer;

		vec_push(out, { file->used_at, file });
	}
	vec_sort(out, compare_leading_u64);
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

/* Takes the files that are to be forgotten out of the cache, and lists the other unused ones. */
static void sort_out_unused(struct file_cache *cache, aged_files *removed, aged_files *kept)
{
	AUTO_VEC aged_files files = { 0 };
	LOCKED(&cache->lock);

	file_cache_list(cache, &files);
	for (size_t i = files.count; i--;) {
		if (files.items[i].file->users)
			continue;
		if (kept->count < UNUSED_FILES_KEPT) {
			vec_push(kept, files.items[i]);
		} else {
			hashmap_remove(&cache->files, files.items[i].file->key);
			vec_push(removed, files.items[i]);
		}
	}
	cache->file_count = cache->files.count;
	if (removed->count)
		forget_stale_aliases(cache);
}

/* If it is true, the file's object is locked. */
static bool make_dormant(struct file_cache *cache, struct shared_file *file)
{
	LOCKED(&cache->lock);

	if (file->users || file->dormant || !file->object || file->key == VDSO_KEY ||
	    !object_try_lock(file->object))
		return false;
	file->dormant = true;
	return true;
}

void file_cache_collect(struct file_cache *cache, u64 now)
{
	AUTO_VEC aged_files removed = { 0 }, kept = { 0 };

	sort_out_unused(cache, &removed, &kept);
	vec_for_each(aged, &removed)
		close_file(cache, aged->file);
	/* Closing a deleted file can take long, so the cache is not locked for it. */
	vec_for_each(aged, &kept) {
		if (make_dormant(cache, aged->file)) {
			object_close_files(aged->file->object);
			object_unlock(aged->file->object);
		}
	}
	file_cache_trim_idle(cache, now - MIN(now, IDLE_TIME));
	file_cache_relieve(cache);
}
