#include "runtime/registry.h"

#define X(number, owner, name, ...) extern const struct runtime_ops name##_runtime;
RUNTIMES(X)
#undef X

static const struct runtime_ops *const registry[OWNER_COUNT] = {
#define X(number, owner, name, ...) [number] = &name##_runtime,
	RUNTIMES(X)
#undef X
};

const struct runtime_ops *runtime_of(enum owner owner)
{
	return owner < OWNER_COUNT ? registry[owner] : NULL;
}

enum owner runtime_next(enum owner owner)
{
	int rank = owner ? (int)registry[owner]->traits.rank : RANK_COUNT - 1;

	for (int next = (int)owner + 1; rank >= 0; rank--, next = 1) {
		for (; next < OWNER_COUNT; next++) {
			if ((int)registry[next]->traits.rank == rank)
				return next;
		}
	}
	return OWNER_NATIVE;
}

/* UNSPOOL_WITHOUT=v8,ruby leaves those to their perf maps and to native frames. */
static bool is_turned_off(const struct runtime_ops *ops)
{
	const char *names = getenv("UNSPOOL_WITHOUT");

	return names && strcasestr(names, ops->name);
}

static void analyze(struct file_cache *cache, struct shared_file *file, enum owner owner)
{
	const struct runtime_ops *ops = registry[owner];
	struct file_analysis analysis = { .destroy = ops->free_analysis ?: free,
					  .hides = ops->hides };
	const char *path = object_path(file->object);
	size_t reserved = 0;

	/* Whole stacks depend on an analysis, so it has the same right to memory as a table. */
	if (ops->analyze && !file_cache_reserve(cache, file, OBJECT_SYMBOLS, USE_TABLES, &reserved))
		analysis.why =
			xformat("there is no room to read the symbols of %s in %s; raise --memory",
				ops->name, path);
	else if (ops->analyze && ops->analyze(file->object, &analysis.result, &analysis.why))
		analysis.why = analysis.why ?: xformat("%s in %s cannot be read", ops->name, path);
	object_end_search(file->object);
	file_cache_settle(cache, file, &reserved);
	if (!file->analyses)
		file->analyses = xcalloc(OWNER_COUNT, sizeof(*file->analyses));
	file->analyses[owner] = analysis;
	file->matched |= 1U << owner;
}

owner_set runtimes_to_attach(struct file_cache *cache, struct shared_file *file)
{
	if (__atomic_load_n(&file->analyzed, __ATOMIC_ACQUIRE))
		return file->matched;
	object_lock(file->object);
	for_each_runtime(owner) {
		const struct runtime_ops *ops = registry[owner];

		if (!file->analyzed && ops->match && !is_turned_off(ops) &&
		    ops->match(file->object))
			analyze(cache, file, owner);
	}
	__atomic_store_n(&file->analyzed, true, __ATOMIC_RELEASE);
	object_unlock(file->object);
	return file->matched;
}

owner_set runtimes_in_file(struct file_cache *cache, struct shared_file *file)
{
	owner_set found = runtimes_to_attach(cache, file);

	for (int owner = 1; found >> owner; owner++)
		found &= ~((owner_set)registry[owner]->traits.is_native << owner);
	return found;
}

owner_set runtimes_expected_of(struct object *object)
{
	owner_set found = 0;

	for_each_runtime(owner) {
		const struct runtime_ops *ops = registry[owner];

		if (!ops->match || ops->traits.is_native || is_turned_off(ops))
			continue;
		if (ops->match(object) || (ops->match_launcher && ops->match_launcher(object)))
			found |= 1U << owner;
	}
	return found;
}

owner_set runtimes_expected_by_name(const char *path)
{
	const char *name = basename(path);
	owner_set found = 0;

	name += starts_with(name, "lib") ? strlen("lib") : 0;
	for_each_runtime(owner) {
		const struct runtime_ops *ops = registry[owner];

		if (ops->usual_name && starts_with(name, ops->usual_name) && !is_turned_off(ops))
			found |= 1U << owner;
	}
	return found;
}

owner_set runtimes_in_common_use(void)
{
	owner_set found = 0;

	for_each_runtime(owner) {
		if (registry[owner]->usual_name && !is_turned_off(registry[owner]))
			found |= 1U << owner;
	}
	return found;
}

owner_set runtimes_announce_file(struct file_cache *cache, struct shared_file *file)
{
	const struct runtime_ops *ops;
	struct file_runtime runtime;
	owner_set found;

	if (!file->table || file->announced)
		return 0;
	found = runtimes_in_file(cache, file);
	if (!found) {
		file_cache_announce(cache, file, NULL);
		return 0;
	}
	runtime = (struct file_runtime){ .owner = __builtin_ctz(found) };
	ops = registry[runtime.owner];
	if (!IS_POWER_OF_TWO(found) || !ops->describe_file || file->analyses[runtime.owner].why ||
	    !ops->describe_file(file->analyses[runtime.owner].result, &runtime))
		return 0;
	file_cache_announce(cache, file, &runtime);
	return found;
}
