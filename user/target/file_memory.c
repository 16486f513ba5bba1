/* Decides which files' symbols and lines are in memory. Lines go first, and then symbols. */
#include "target/file_cache_internal.h"

#include <malloc.h>

/*
 * One file's lines or symbols take the place of another's only if that has not been asked for a
 * name for this long. Otherwise busy files would push each other out, and be read without end.
 */
#define LINES_IDLE_TIME (10 * SECOND)
#define SYMBOLS_IDLE_TIME (2 * SECOND)
#define RETRY_PAUSE SECOND
/* How long a thread waits for the memory that other threads' reading will give back. */
#define LONGEST_WAIT (2 * SECOND)
#define EVER (-1ULL)

void file_cache_charge(struct file_cache *cache, struct shared_file *file)
{
	size_t lines = object_lines_memory(file->object);

	budget_charge(&cache->budget, USE_LINES, &file->lines_bytes, lines);
	budget_charge(&cache->budget, USE_SYMBOLS, &file->symbols_bytes,
		      sizeof(*file) + object_memory(file->object) - lines);
}

/* False if the file held no such thing, or is being read. */
static bool free_part(struct file_cache *cache, struct shared_file *file, enum object_part part)
{
	size_t before;
	bool freed;

	if (!file->object || !object_try_lock(file->object))
		return false;
	before = file->lines_bytes + file->symbols_bytes;
	if (file->lines_bytes)
		object_drop_lines(file->object);
	if (part == OBJECT_SYMBOLS && file->symbols_bytes != file->trimmed_bytes)
		object_trim(file->object);
	file_cache_charge(cache, file);
	if (part == OBJECT_SYMBOLS)
		file->trimmed_bytes = file->symbols_bytes;
	freed = file->lines_bytes + file->symbols_bytes < before;
	object_unlock(file->object);
	return freed;
}

/* A search for room. The cache is locked while it lasts. */
struct search {
	struct file_cache *cache;
	const struct shared_file *spared;
	enum budget_use use;
	size_t wanted;
	aged_files files;
	bool freed;
};

static bool has_room(const struct search *search)
{
	return budget_room(&search->cache->budget, search->use) >= (s64)search->wanted;
}

/* Until there is room, frees a part of the files that have no user or were idle since `time`. */
static bool free_parts(struct search *search, enum object_part part, u64 time)
{
	if (!has_room(search) && !search->files.count)
		file_cache_list(search->cache, &search->files);
	vec_for_each(aged, &search->files) {
		struct shared_file *file = aged->file;

		if (has_room(search))
			break;
		if (file != search->spared && (!file->users || file->named_at < time) &&
		    free_part(search->cache, file, part)) {
			search->cache->budget.losses[LOSS_CACHES]++;
			search->freed = true;
		}
	}
	return has_room(search);
}

static bool find_room(struct search *search)
{
	u64 now = clock_now();
	bool found;

	if (search->use == USE_LINES)
		found = free_parts(search, OBJECT_LINES, now - MIN(now, LINES_IDLE_TIME));
	else if (search->use == USE_SYMBOLS)
		found = free_parts(search, OBJECT_LINES, EVER) ||
			free_parts(search, OBJECT_SYMBOLS, now - MIN(now, SYMBOLS_IDLE_TIME));
	else
		found = free_parts(search, OBJECT_LINES, EVER) ||
			free_parts(search, OBJECT_SYMBOLS, EVER);
	vec_free(&search->files);
	if (search->freed)
		malloc_trim(0);
	search->freed = false;
	return found;
}

bool file_cache_reserve(struct file_cache *cache, struct shared_file *file, enum object_part part,
			enum budget_use use, size_t *reserved)
{
	struct search search = { cache, file, use, object_cost(file->object, part), { 0 }, false };
	struct budget *budget = &cache->budget;
	u64 deadline = clock_now() + LONGEST_WAIT;

	if (!search.wanted)
		return true;

	LOCKED(&cache->lock);

	if (search.wanted > budget->limit - MIN(budget->limit, budget->used[USE_FIXED]))
		return false;
	while (!find_room(&search)) {
		if (use == USE_LINES || !budget->used[USE_LOADING] || clock_now() >= deadline)
			return false;
		condition_wait_until(&cache->loaded, &cache->lock, deadline);
	}
	budget_charge(budget, USE_LOADING, reserved, search.wanted);
	return true;
}

void file_cache_settle(struct file_cache *cache, struct shared_file *file, size_t *reserved)
{
	file_cache_charge(cache, file);
	if (!*reserved)
		return;

	LOCKED(&cache->lock);

	budget_charge(&cache->budget, USE_LOADING, reserved, 0);
	pthread_cond_broadcast(&cache->loaded);
}

void file_cache_relieve(struct file_cache *cache)
{
	struct search search = { .cache = cache, .use = USE_RUNTIMES };

	if (has_room(&search))
		return;

	LOCKED(&cache->lock);

	find_room(&search);
}

void file_cache_trim_idle(struct file_cache *cache, u64 time)
{
	LOCKED(&cache->lock);

	hashmap_for_each(entry, &cache->files) {
		struct shared_file *file = entry->pointer;

		if (file->used_at < time)
			free_part(cache, file, OBJECT_SYMBOLS);
	}
}

/* A part that has just been refused is not worth another search through all files. */
static bool admit(struct file_cache *cache, struct shared_file *file, enum object_part part,
		  size_t *reserved)
{
	enum budget_use use = part == OBJECT_LINES ? USE_LINES : USE_SYMBOLS;

	if (file->refused_at[part] && file->named_at < file->refused_at[part] + RETRY_PAUSE)
		return false;
	file->refused_at[part] =
		file_cache_reserve(cache, file, part, use, reserved) ? 0 : clock_now();
	return !file->refused_at[part];
}

/* The caller has locked the object. That is undone while DWARF is read, which no table waits for.
 */
static void load_lines(struct file_cache *cache, struct shared_file *file)
{
	struct object *object = file->object;
	size_t reserved = 0;

	object_unlock(object);
	object_fetch_debug_file(object);
	object_lock(object);
	if (!admit(cache, file, OBJECT_LINES, &reserved)) {
		cache->budget.losses[LOSS_LINES]++;
		return;
	}
	object_unlock(object);
	object_load_lines(object);
	object_lock(object);
	file_cache_settle(cache, file, &reserved);
}

static void warn_of_lines(struct file_cache *cache, struct object *object)
{
	const char *problem = object_take_lines_problem(object);

	if (problem && file_cache_may_warn(cache))
		log_warning("%s: %s", object_path(object), problem);
}

void file_cache_hurry(struct file_cache *cache)
{
	cache->hurry = true;
}

/* For one frame, whose names begin at `first`. What is inlined in a hidden function is hidden too.
 */
static void apply_hiding(const struct shared_file *file, struct symbol_list *names, size_t first)
{
	const char *function = names->symbols.items[names->symbols.count - 1].name;
	AUTO_FREE char *unnamed = NULL;

	for (int owner = 0; file->analyses && owner < OWNER_COUNT; owner++) {
		if (!file->analyses[owner].hides)
			continue;
		unnamed = unnamed ?: xformat("%s+0x", basename(object_path(file->object)));
		if (!file->analyses[owner].hides(starts_with(function, unnamed) ? NULL : function))
			continue;
		for (size_t i = first; i < names->symbols.count; i++)
			names->symbols.items[i].flags |= SYMBOL_HIDDEN;
	}
}

bool file_cache_symbolize(struct file_cache *cache, struct shared_file *file, u64 address,
			  struct symbol_list *out)
{
	struct object *object = file->object;
	size_t reserved = 0, first = out->symbols.count;
	bool named;

	file->used_at = file->named_at = clock_now();
	object_lock(object);
	named = admit(cache, file, OBJECT_SYMBOLS, &reserved);
	if (named && !cache->hurry && object_lacks_lines(object, address))
		load_lines(cache, file);
	if (named) {
		object_symbolize_loaded(object, address, out);
		apply_hiding(file, out, first);
	} else {
		object_symbolize_offset(object, address, out);
	}
	warn_of_lines(cache, object);
	cache->budget.losses[LOSS_NAMES] += !named;
	file_cache_settle(cache, file, &reserved);
	object_unlock(object);
	/* Lines grow with each unit of DWARF that is read. */
	file_cache_relieve(cache);
	return named;
}
