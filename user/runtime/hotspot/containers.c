#include "runtime/hotspot/containers.h"

#include <stdint.h>
#include <xxhash.h>

#include "runtime/common/code_cache.h"
#include "runtime/hotspot/threads.h"

#define MAX_CLASSES 65536
#define MAX_PLATFORM_THREADS (1 << 18)
#define MAX_SCOPES_OPEN 64    /* in one thread */
#define MAX_NESTING 128	      /* of sets */
#define MAX_MEMBERS (1 << 18) /* in one place */
#define MAX_AREAS 1024
#define NO_PLACE UINT64_MAX
#define BINS_PER_PLACE 2
/*
 * A table of such a length, with more than this many bins for each member, is searched each round.
 */
#define FEWEST_SEARCHED_BINS 64
#define MOST_SEARCHED_BINS (1 << 23)
#define SPARSE 4
#define SIZE_LIFETIME (50 * MILLISECOND)
/* A set that leads to more members than this gets places of its own from the next round on. */
#define LARGE_SET 64
/* One with more bins than this is not even read before then. */
#define HUGE_TABLE 2048
/*
 * So many places of an area are searched for large sets in the first round, the second, and each
 * other. A run that only wants to know whether there are any tasks has no second.
 */
#define FIRST_SCOUTED 1024
#define SECOND_SCOUTED (1 << 17)
#define SCOUTED 2

/* The state of the search below one place. */
struct descent {
	struct containers *containers;
	struct set_path path; /* its `length` may exceed the steps that it has room for */
	member_list *out;     /* or NULL, to look only for large sets */
	size_t met;
	u64 deadline;
};

void containers_deinit(struct containers *containers)
{
	vec_for_each(area, &containers->areas)
		vec_free(&area->occupied);
	vec_free(&containers->areas);
	hashmap_deinit(&containers->by_path);
}

size_t containers_memory(const struct containers *containers)
{
	size_t size = containers->areas.capacity * sizeof(struct area);

	vec_for_each(area, &containers->areas)
		size += area->occupied.capacity * sizeof(u32);
	return size + table_memory(&containers->by_path);
}

void containers_forget_addresses(struct containers *containers)
{
	containers->view++;
}

static void note_class(struct containers *containers, u64 class)
{
	static const char *const holders[][2] = {
		[ORIGIN_ROOT] = { "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer",
				  "VTHREADS" },
		[ORIGIN_REGISTRY] = { "jdk/internal/vm/ThreadContainers", "CONTAINER_REGISTRY" },
	};
	const struct vm *vm = containers->fields->vm;
	AUTO_FREE char *name = heap_class_name(vm, class);

	for (size_t i = 0; name && i < ARRAY_SIZE(holders); i++) {
		if (!strcmp(name, holders[i][0]))
			containers->holders[i] =
				(struct set_holder){ class,
						     heap_field_offset(vm, class, holders[i][1]) };
	}
	containers->has_scopes |= name && !strcmp(name, "jdk/internal/misc/ThreadFlock");
}

/* The boot loader's list has its newest class first, and never loses one. */
static void search_new_classes(struct containers *containers)
{
	const struct vm *vm = containers->fields->vm;
	u64 newest =
		vm_pointer(vm, vm->tables.method.lasting_loaders[0], "ClassLoaderData::_klasses");
	u64 class = newest;

	for (int i = 0; class && class != containers->searched_from && i < MAX_CLASSES; i++) {
		note_class(containers, class);
		class = vm_pointer(vm, class, "Klass::_next_link");
	}
	if (!vm->reader->failed)
		containers->searched_from = newest;
}

static struct heap_array platform_threads(const struct vm *vm)
{
	u64 list = vm_static(vm, "ThreadsSMRSupport::_java_thread_list", 8);

	return (struct heap_array){ vm_pointer(vm, list, "ThreadsList::_threads"),
				    MIN(vm_field(vm, list, "ThreadsList::_length", 4),
					MAX_PLATFORM_THREADS) };
}

/* The java.lang.Thread of a JavaThread, or 0 if that has ended. */
static u64 find_platform_thread(const struct vm *vm, u64 thread)
{
	struct heap_array list = platform_threads(vm);

	for (u64 i = 0; i < list.length; i++) {
		if (reader_u64(vm->reader, list.elements + i * 8) == thread)
			return threads_object(vm, thread);
	}
	return 0;
}

/* Gives the sets that hang from a member of the registry or from a thread. Some may be 0. */
static size_t find_held_sets(struct containers *containers, u64 member, u64 sets[MAX_SCOPES_OPEN])
{
	struct fields *fields = containers->fields;
	u64 container = field_object(fields, member, FIELD_REFERENT);
	u64 scope = field_object(fields, member, FIELD_THREAD_SCOPES);
	size_t count = 0;

	if (container)
		sets[count++] = field_object(fields, container, FIELD_EXECUTOR_THREADS)
					?: field_object(fields, container, FIELD_SHARED_THREADS);
	for (; scope && count < MAX_SCOPES_OPEN;
	     scope = field_object(fields, scope, FIELD_SCOPE_PREVIOUS))
		sets[count++] = field_object(fields, field_object(fields, scope, FIELD_SCOPE_FLOCK),
					     FIELD_FLOCK_THREADS);
	return count;
}

static u64 find_held_set(struct containers *containers, u64 member, u64 index)
{
	u64 sets[MAX_SCOPES_OPEN];

	return index < find_held_sets(containers, member, sets) ? sets[index] : 0;
}

static u64 take_step(struct containers *containers, u64 set, const struct path_step *step)
{
	struct hash_range range = { step->member, 1, 1U << 31 };
	AUTO_VEC member_list members = { 0 };
	u64 next = 0;

	set_list(containers->fields, set_table(containers->fields, set), range, &members);
	vec_for_each(member, &members) {
		next = next
			       ?: find_held_set(
					  containers,
					  heap_reference(containers->fields->vm, member->slot),
					  step->index);
	}
	return next;
}

/* The set at the end of a path, or 0. */
static u64 follow_path(struct containers *containers, const struct set_path *path)
{
	const struct vm *vm = containers->fields->vm;
	const struct path_step *step = path->steps;
	u64 set = 0;

	if (path->origin == ORIGIN_PLATFORM) {
		set = find_held_set(containers, find_platform_thread(vm, step->member),
				    step->index);
		step++;
	} else if (containers->holders[path->origin].offset) {
		set = heap_reference(vm, heap_mirror(vm, containers->holders[path->origin].class) +
						 containers->holders[path->origin].offset);
	}
	for (; set && step < path->steps + path->length; step++)
		set = take_step(containers, set, step);
	return set;
}

static bool is_platform(const struct area *area)
{
	return area->path.origin == ORIGIN_PLATFORM && !area->path.length;
}

/* Finds the area's table, and notes its size for the next round. */
static void locate(struct containers *containers, struct area *area)
{
	const struct vm *vm = containers->fields->vm;
	u64 set = 0;

	if (area->table_view == containers->view)
		return;
	if (!is_platform(area))
		set = follow_path(containers, &area->path);
	area->table = is_platform(area) && containers->has_scopes
			      ? platform_threads(vm)
			      : set_table(containers->fields, set);
	if (area->table.length != area->last_length ||
	    clock_now() > area->sized_at + SIZE_LIFETIME) {
		area->last_size = set_size(containers->fields, set);
		area->sized_at = clock_now();
	}
	if (vm->reader->failed)
		return;
	area->last_length = area->table.length;
	area->table_view = containers->view;
}

static u64 key_of(const struct set_path *path)
{
	return XXH3_64bits(path, offsetof(struct set_path, steps) +
					 path->length * sizeof(path->steps[0]));
}

static struct area *find_area(const struct containers *containers, const struct set_path *path)
{
	const struct hashmap_entry *entry =
		path->length <= MAX_PATH_STEPS ? hashmap_find(&containers->by_path, key_of(path))
					       : NULL;

	return entry ? &containers->areas.items[entry->value] : NULL;
}

static bool add_area(struct containers *containers, const struct set_path *path, u32 length,
		     u64 size)
{
	if (find_area(containers, path))
		return true;
	if (path->length > MAX_PATH_STEPS || containers->areas.count == MAX_AREAS)
		return false;
	hashmap_put(&containers->by_path, key_of(path))->value = containers->areas.count;
	vec_push(&containers->areas, (struct area){ .first_place = NO_PLACE,
						    .path = *path,
						    .last_length = length,
						    .last_size = size });
	return true;
}

static void visit_range(struct descent *descent, struct heap_array table, struct hash_range range);

/* The descent's path leads to `set`. */
static void visit_set(struct descent *descent, u64 set)
{
	struct containers *containers = descent->containers;
	const struct area *area = find_area(containers, &descent->path);
	size_t met_before = descent->met;
	struct heap_array table;

	if (area && area->first_place != NO_PLACE)
		return;
	table = set_table(containers->fields, set);
	if (table.length > HUGE_TABLE &&
	    add_area(containers, &descent->path, table.length, set_size(containers->fields, set)))
		return;
	visit_range(descent, table, ALL_HASHES);
	if (descent->met - met_before > LARGE_SET)
		add_area(containers, &descent->path, table.length,
			 set_size(containers->fields, set));
}

static void visit_held_sets(struct descent *descent, u64 member, u64 key)
{
	struct set_path *path = &descent->path;
	u64 sets[MAX_SCOPES_OPEN];
	size_t count = find_held_sets(descent->containers, member, sets);

	for (size_t i = 0; i < count && path->length < MAX_NESTING; i++) {
		if (path->length < MAX_PATH_STEPS)
			path->steps[path->length] = (struct path_step){ key, i };
		path->length++;
		visit_set(descent, sets[i]);
		path->length--;
	}
}

static void visit_range(struct descent *descent, struct heap_array table, struct hash_range range)
{
	struct containers *containers = descent->containers;
	const struct vm *vm = containers->fields->vm;
	bool is_registry = descent->path.origin == ORIGIN_REGISTRY && !descent->path.length;
	AUTO_VEC member_list members = { 0 };

	set_list(containers->fields, table, range, &members);
	vec_for_each(member, &members) {
		vm->reader->failed |=
			++descent->met > MAX_MEMBERS || clock_now() > descent->deadline;
		if (vm->reader->failed)
			return;
		if (descent->out && !is_registry)
			vec_push(descent->out, *member);
		if (is_registry || containers->has_scopes)
			visit_held_sets(descent, heap_reference(vm, member->slot), member->hash);
	}
}

static u32 bins_per_place(const struct area *area)
{
	return is_platform(area) ? 1 : BINS_PER_PLACE;
}

static struct hash_range range_of(const struct area *area, u32 place)
{
	if (area->skips_empty_bins)
		return (struct hash_range){ area->occupied.items[place], 1, area->modulus };
	return (struct hash_range){ place * BINS_PER_PLACE, BINS_PER_PLACE, area->modulus };
}

/* It may add areas, which moves them. */
static void visit_place(struct containers *containers, struct area *area, u32 place,
			member_list *out)
{
	const struct vm *vm = containers->fields->vm;
	struct descent descent = { containers, area->path, out, 0, clock_now() + PLACE_TIME_LIMIT };
	u64 thread;

	locate(containers, area);
	if (!is_platform(area)) {
		visit_range(&descent, area->table, range_of(area, place));
	} else if (place < area->table.length) {
		thread = reader_u64(vm->reader, area->table.elements + place * 8ULL);
		visit_held_sets(&descent, threads_object(vm, thread), thread);
	}
}

/*
 * A table never shrinks, and a virtual thread's hash is its id. So after a burst, the few threads
 * that are left lie side by side among empty bins, and a sample of all bins would mostly miss them.
 */
static bool is_sparse(const struct area *area)
{
	return !is_platform(area) && area->last_length >= FEWEST_SEARCHED_BINS &&
	       area->last_length <= MOST_SEARCHED_BINS &&
	       area->last_size < area->last_length / SPARSE;
}

static void list_occupied_bins(struct containers *containers, struct area *area)
{
	vec_free(&area->occupied);
	if (is_sparse(area))
		locate(containers, area);
	area->skips_empty_bins =
		is_sparse(area) && set_find_occupied(containers->fields, area->table,
						     area->last_length / 2, &area->occupied);
}

/* A sample of the places would seldom meet the one member that holds a large set. */
static u32 count_to_scout(const struct containers *containers, size_t index)
{
	if (index != ORIGIN_REGISTRY && !containers->has_scopes)
		return 0;
	if (containers->wants_all)
		return UINT32_MAX;
	if (containers->rounds == 1)
		return SECOND_SCOUTED;
	if (index >= ORIGIN_COUNT)
		return 0;
	return containers->rounds ? SCOUTED : FIRST_SCOUTED;
}

static void give_places(struct containers *containers, size_t index)
{
	struct area *area = &containers->areas.items[index];

	area->modulus = area->last_length;
	area->first_place = containers->place_count;
	area->place_count = area->skips_empty_bins ? area->occupied.count
						   : area->modulus / bins_per_place(area);
	area->to_scout = MIN(area->place_count, count_to_scout(containers, index));
	containers->place_count += area->place_count;
}

/* An empty set is kept if it is so large that it would not be read when it is next found. */
static bool is_unused(const struct area *area)
{
	return !area->last_size && area->last_length <= HUGE_TABLE;
}

static void drop_unused_areas(struct containers *containers)
{
	for (size_t i = containers->areas.count; i-- > ORIGIN_COUNT;) {
		struct area *area = &containers->areas.items[i];

		/* A collection may have spoilt the last reading. */
		if (is_unused(area))
			locate(containers, area);
		if (!is_unused(area))
			continue;
		hashmap_remove(&containers->by_path, key_of(&area->path));
		vec_free(&area->occupied);
		if (i == --containers->areas.count)
			continue;
		*area = containers->areas.items[containers->areas.count];
		hashmap_put(&containers->by_path, key_of(&area->path))->value = i;
	}
}

void containers_begin_round(struct containers *containers, bool wants_all)
{
	containers->wants_all = wants_all;
	containers->place_count = containers->scouted_area = 0;
	search_new_classes(containers);
	for (u32 origin = 0; origin < ORIGIN_COUNT; origin++) {
		add_area(containers, &(struct set_path){ .origin = origin }, 0, 0);
		locate(containers, &containers->areas.items[origin]);
	}
	drop_unused_areas(containers);
	for (size_t i = 0; i < containers->areas.count; i++) {
		list_occupied_bins(containers, &containers->areas.items[i]);
		give_places(containers, i);
	}
}

bool containers_choose_scouted(struct containers *containers, size_t *place)
{
	for (; containers->scouted_area < containers->areas.count; containers->scouted_area++) {
		struct area *area = &containers->areas.items[containers->scouted_area];

		if (area->first_place == NO_PLACE)
			give_places(containers, containers->scouted_area);
		if (area->to_scout) {
			area->to_scout--;
			*place = area->first_place + area->next_scouted++ % area->place_count;
			return true;
		}
	}
	containers->rounds++;
	return false;
}

bool containers_track_all(const struct containers *containers)
{
	return containers->holders[ORIGIN_ROOT].offset;
}

void containers_list(struct containers *containers, size_t place, member_list *out)
{
	size_t count = count_up_to(containers->areas.items, containers->areas.count,
				   sizeof(struct area), place);
	struct area *area = count ? &containers->areas.items[count - 1] : NULL;

	if (area && place - area->first_place < area->place_count)
		visit_place(containers, area, place - area->first_place, out);
}
