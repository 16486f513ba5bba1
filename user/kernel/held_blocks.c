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

/* Which processes' blocks are to go. */
struct removal {
	struct held_blocks *table;
	const pid_list *spared;
	struct hashmap is_gone; /* by process */
};

static void find_abandoned(struct removal *removal)
{
	int fd = removal->table->processes_fd;
	u64 process, state;
	int err = bpf_map_get_next_key(fd, NULL, &process);

	/* The listing begins again whenever its last process has just ended. */
	for (int i = 0; !err && i < 4 * HELD_PROCESS_LIMIT; i++) {
		if (!bpf_map_lookup_elem(fd, &process, &state) && state == HELD_ABANDONED)
			hashmap_put(&removal->is_gone, process)->value = true;
		err = bpf_map_get_next_key(fd, &process, &process);
	}
}

static bool is_gone(struct removal *removal, u64 process)
{
	struct hashmap_entry *entry = hashmap_find(&removal->is_gone, process);
	u64 state;

	if (!entry && removal->spared) {
		entry = hashmap_put(&removal->is_gone, process);
		entry->value = !pid_list_has(removal->spared, process >> 32) &&
			       bpf_map_lookup_elem(removal->table->processes_fd, &process,
						   &state) == -ENOENT;
		removal->table->ended += entry->value;
	}
	return entry && entry->value;
}

/* The owner of the block at this way, or 0. */
static u64 owner_at(const struct held_bucket *bucket, int way)
{
	return READ(bucket->keys[way]) >= HELD_KEY_FIRST ? READ(bucket->blocks[way].process) : 0;
}

/* A process may free a block just before it ends, so these two look again once it is gone. */
static void remove_blocks(struct held_blocks *table, struct removal *removal)
{
	for (size_t i = 0; i < table->bucket_count; i++) {
		struct held_bucket *bucket = &table->buckets[i];

		for (int way = 0; way < HELD_WAYS; way++) {
			u64 process = owner_at(bucket, way);

			if (!process || !is_gone(removal, process) ||
			    owner_at(bucket, way) != process)
				continue;
			CLEAR(bucket->keys[way]);
			DECREMENT(bucket->blocks[way].in_use);
			DECREMENT(table->counts->blocks);
		}
	}
}

static void remove_pieces(struct held_blocks *table, struct removal *removal)
{
	for_each_piece(piece, group, table)
	{
		u64 process = READ(piece->process);

		if (!process || !is_gone(removal, process) || READ(piece->process) != process)
			continue;
		CLEAR(piece->process);
		DECREMENT(group->count);
		DECREMENT(piece->in_use);
	}
}

void held_blocks_remove_gone(struct held_blocks *table, const pid_list *spared)
{
	u64 abandoned = READ(table->counts->abandoned), exits = READ(table->counts->exits);
	struct removal removal = { .table = table,
				   .spared = exits != table->exits ? spared : NULL };

	if (abandoned == table->abandoned && !removal.spared)
		return;
	if (abandoned != table->abandoned)
		find_abandoned(&removal);
	remove_blocks(table, &removal);
	remove_pieces(table, &removal);
	hashmap_for_each(entry, &removal.is_gone) {
		if (entry->value)
			bpf_map_delete_elem(table->processes_fd, &entry->key);
	}
	hashmap_deinit(&removal.is_gone);
	table->abandoned = abandoned;
	table->exits = spared ? exits : table->exits;
}
