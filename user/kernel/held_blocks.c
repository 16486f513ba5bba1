#include "kernel/held_blocks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/util.h"

#define READ(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define CLEAR(field) __atomic_store_n(&(field), 0, __ATOMIC_RELEASE)
/* In the basic build, others may have added to a lock's word for a moment. */
#define DECREMENT(field) __atomic_fetch_sub(&(field), 1, __ATOMIC_RELEASE)

static const char *const follower_names[] = { "held_sees_exec", "held_sees_move",
					      "held_sees_exit" };

static void size_map(struct bpf_object *object, const char *name, size_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, name), entries);
}

void held_blocks_size_maps(struct bpf_object *object, size_t places)
{
	for (size_t i = 0; i < ARRAY_SIZE(follower_names); i++)
		bpf_program__set_autoload(
			bpf_object__find_program_by_name(object, follower_names[i]), places);
	if (!places)
		return;
	size_map(object, "held_buckets", places / HELD_WAYS);
	size_map(object, "held_groups", HELD_GROUP_LIMIT);
	size_map(object, "held_processes", HELD_PROCESS_LIMIT);
}

static void *map_array(const struct kernel *kernel, const char *name, size_t size)
{
	void *array =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, kernel_map(kernel, name), 0);

	return array == MAP_FAILED ? NULL : array;
}

int held_blocks_init(struct held_blocks *table, const struct kernel *kernel, size_t places)
{
	table->bucket_count = places / HELD_WAYS;
	table->processes_fd = kernel_map(kernel, "held_processes");
	table->counts = map_array(kernel, "held_counts", sizeof(*table->counts));
	table->buckets =
		map_array(kernel, "held_buckets", table->bucket_count * sizeof(*table->buckets));
	table->groups = map_array(kernel, "held_groups", HELD_GROUP_LIMIT * sizeof(*table->groups));
	if (!table->counts || !table->buckets || !table->groups)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(follower_names); i++) {
		table->followers[i] =
			bpf_program__attach(kernel_program_named(kernel, follower_names[i]));
		if (!table->followers[i])
			return -errno;
	}
	table->counts->buckets = table->bucket_count;
	return 0;
}

void held_blocks_deinit(struct held_blocks *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(table->followers); i++)
		bpf_link__destroy(table->followers[i]);
	if (table->counts)
		munmap(table->counts, sizeof(*table->counts));
	if (table->buckets)
		munmap(table->buckets, table->bucket_count * sizeof(*table->buckets));
	if (table->groups)
		munmap(table->groups, HELD_GROUP_LIMIT * sizeof(*table->groups));
}

enum held_state held_blocks_state(const struct held_blocks *table, u64 number)
{
	u64 place = number & HELD_PLACE_MASK;
	const struct held_bucket *bucket = &table->buckets[place / HELD_WAYS % table->bucket_count];
	u64 key = READ(bucket->keys[place % HELD_WAYS]);

	if (key == HELD_KEY_NONE || READ(bucket->blocks[place % HELD_WAYS].number) != number)
		return BLOCK_FREED;
	return key == HELD_KEY_TAKEN ? BLOCK_IN_REALLOC : BLOCK_HELD;
}

#define for_each_piece(piece, group, table)                                                        \
	for (struct held_group *group = (table)->groups;                                           \
	     group < (table)->groups + HELD_GROUP_LIMIT && READ(group->was_used); group++)         \
		for (struct held_piece *piece = group->pieces;                                     \
		     piece < group->pieces + HELD_GROUP_SIZE; piece++)

void held_blocks_list_mappings(const struct held_blocks *table, struct hashmap *out)
{
	for_each_piece(piece, group, table)
	{
		u64 uses = READ(piece->uses), process = READ(piece->process);
		u64 size = READ(piece->end) - READ(piece->start), number = READ(piece->number);

		/* The place may have gone to another piece while it was read. */
		if (process && !READ(piece->is_unknown) && READ(piece->uses) == uses)
			hashmap_put(out, number)->value += size;
	}
}

/* `gone` has processes that no longer change the table. */
static void remove_blocks(struct held_blocks *table, const struct hashmap *gone)
{
	for (size_t i = 0; i < table->bucket_count; i++) {
		struct held_bucket *bucket = &table->buckets[i];

		for (int way = 0; way < HELD_WAYS; way++) {
			if (READ(bucket->keys[way]) < HELD_KEY_FIRST ||
			    !hashmap_find(gone, READ(bucket->blocks[way].process)))
				continue;
			CLEAR(bucket->keys[way]);
			DECREMENT(bucket->blocks[way].in_use);
			DECREMENT(table->counts->blocks);
		}
	}
}

static void remove_pieces(struct held_blocks *table, const struct hashmap *gone)
{
	for_each_piece(piece, group, table)
	{
		u64 process = READ(piece->process);

		if (!process || !hashmap_find(gone, process))
			continue;
		CLEAR(piece->process);
		DECREMENT(group->count);
		DECREMENT(piece->in_use);
	}
}

static void list_gone(struct held_blocks *table, u64 exited_before, const pid_list *spared,
		      struct hashmap *out)
{
	int fd = table->processes_fd;
	u64 process, state;

	for (int err = bpf_map_get_next_key(fd, NULL, &process); !err;
	     err = bpf_map_get_next_key(fd, &process, &process)) {
		if (bpf_map_lookup_elem(fd, &process, &state) || state == HELD_RUNNING)
			continue;
		if (state != HELD_ABANDONED &&
		    (state >= exited_before || pid_list_has(spared, process >> 32)))
			continue;
		table->removed_exits += state != HELD_ABANDONED;
		hashmap_put(out, process);
	}
}

void held_blocks_remove_gone(struct held_blocks *table, u64 exited_before, const pid_list *spared)
{
	CLEANUP(hashmap_deinit) struct hashmap gone = { 0 };
	u64 abandoned = READ(table->counts->abandoned);

	if (abandoned == table->abandoned &&
	    (!exited_before || READ(table->counts->exits) == table->removed_exits))
		return;
	table->abandoned = abandoned;
	list_gone(table, exited_before, spared, &gone);
	if (!gone.count)
		return;
	remove_blocks(table, &gone);
	remove_pieces(table, &gone);
	hashmap_for_each(entry, &gone)
		bpf_map_delete_elem(table->processes_fd, &entry->key);
}

bool held_blocks_are_crowded(const struct held_blocks *table)
{
	u64 pieces = 0;

	for (int i = 0; i < HELD_GROUP_LIMIT && READ(table->groups[i].was_used); i++)
		pieces += READ(table->groups[i].count);
	return READ(table->counts->blocks) > table->bucket_count * HELD_WAYS / 3 ||
	       pieces > HELD_GROUP_LIMIT * HELD_GROUP_SIZE / 3 ||
	       READ(table->counts->exits) - table->removed_exits > HELD_PROCESS_LIMIT / 3;
}
