#include "script/maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "script/probe.h"

#define EVENT_RING_BYTES (8 << 20)
#define KSTACK_ENTRIES 16384
#define RUN_POLL_US 20

struct map_shape {
	enum bpf_map_type type;
	const char *name;
	u32 key_size, value_size, entries, flags;
};

static int create(struct script_maps *maps, int slot, struct map_shape shape)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = shape.flags);
	int fd = bpf_map_create(shape.type, shape.name, shape.key_size, shape.value_size,
				shape.entries, &options);

	if (fd == -EPERM)
		return log_failure(fd, "tracing needs root: run it with sudo");
	if (fd < 0)
		return log_failure(fd, "cannot create a BPF map of %u entries: %s", shape.entries,
				   strerror(-fd));
	maps->fds[slot] = fd;
	return 0;
}

static int create_array(struct script_maps *maps, int slot, const char *name, u32 size, u32 count)
{
	return create(maps, slot,
		      (struct map_shape){ BPF_MAP_TYPE_ARRAY, name, sizeof(u32), size, count,
					  slot == SLOT_SITES ? 0 : BPF_F_MMAPABLE });
}

static int create_mapped(struct script_maps *maps, int slot, const char *name, u32 size, u32 count,
			 void **out)
{
	int error = create_array(maps, slot, name, size, count);

	if (error)
		return error;

	void *mapped = mmap(NULL, (size_t)size * count, PROT_READ | PROT_WRITE, MAP_SHARED,
			    maps->fds[slot], 0);

	if (mapped == MAP_FAILED)
		return log_failure(-errno, "cannot map %s: %m", name);
	*out = mapped;
	return 0;
}

static int create_sites(struct script_maps *maps, const struct script *script)
{
	u32 size = site_row_size(script);
	int error = create_array(maps, SLOT_SITES, "script_sites", size, script->site_count);

	for (const struct block *block = script->blocks; block; block = block->next) {
		for (const struct site *site = block->sites; site && !error; site = site->next) {
			AUTO_FREE char *row = xcalloc(1, size);

			memcpy(row, site->variants, sizeof(site->variants));
			strncpy(row + SITE_ROW_NAME, site->name, script->probe_name_length);
			strncpy(row + site_row_function(script), site->function,
				script->function_name_length);
			error = bpf_map_update_elem(maps->fds[SLOT_SITES], &site->index, row, 0);
			if (error)
				log_error("cannot store %s: %s", site->name, strerror(-error));
		}
	}
	return error;
}

static u32 capacity(const struct script_maps *maps, const struct map *map)
{
	u32 entries = map->kind == MAP_HIST ? 2 + (64 << map->bits) : 1;

	if (map->kind == MAP_LHIST)
		entries = 2 + SCRIPT_MAX_BUCKETS;
	if (map->key_count)
		entries = map->declared.entries ?: maps->max_entries;
	/* The next epoch fills while the last is taken. */
	return map_has_epochs(map) ? 2 * entries : entries;
}

static int fd_of(const struct script_maps *maps, const struct map *map)
{
	return maps->fds[SLOT_FIRST_MAP + map->index];
}

int script_maps_init(struct script_maps *maps, const struct script *script)
{
	u32 max_entries = script->config.max_keys;

	*maps = (struct script_maps){ .max_entries = max_entries };
	memset(maps->fds, 0xff, sizeof(maps->fds));

	int cpus = libbpf_num_possible_cpus();

	if (cpus < 0)
		return cpus;
	maps->frame_size = script->frame_size;
	maps->frame_count = cpus * FRAMES_PER_CPU;

	int error = create_mapped(maps, SLOT_CONTROL, "script_control",
				  sizeof(struct script_control), 1, (void **)&maps->control);

	error = error ?: create_sites(maps, script);
	error = error
			?: create_mapped(maps, SLOT_FRAMES, "script_frames", maps->frame_size,
					 maps->frame_count, (void **)&maps->frames);
	error = error
			?: create(maps, SLOT_EVENTS,
				  (struct map_shape){ .type = BPF_MAP_TYPE_RINGBUF,
						      .name = "script_events",
						      .entries = EVENT_RING_BYTES });
	if (!error && script->uses_kstack)
		error = create(maps, SLOT_KSTACKS,
			       (struct map_shape){ BPF_MAP_TYPE_HASH, "script_kstacks", sizeof(u64),
						   SCRIPT_KSTACK_FRAMES * sizeof(u64),
						   MIN(max_entries, KSTACK_ENTRIES), 0 });
	/* Preallocated, since allocation can fail in a burst with interrupts off. */
	for (const struct map *map = script->maps; !error && map < script->maps + script->map_count;
	     map++)
		error = create(maps, SLOT_FIRST_MAP + map->index,
			       (struct map_shape){ map->declared.evicts ? BPF_MAP_TYPE_LRU_HASH
									: BPF_MAP_TYPE_HASH,
						   "script_map", map_key_size(map),
						   map_value_size(map), capacity(maps, map), 0 });
	return error;
}

void script_maps_deinit(struct script_maps *maps)
{
	if (maps->control)
		munmap((void *)maps->control, sizeof(struct script_control));
	if (maps->frames)
		munmap(maps->frames, (size_t)maps->frame_size * maps->frame_count);
	for (int slot = 0; slot < SLOT_COUNT; slot++)
		cleanup_close(&maps->fds[slot]);
}

void entries_deinit(struct entries *entries)
{
	free(entries->keys);
	free(entries->values);
}

static int read_all(const struct script_maps *maps, const struct map *map, bool take,
		    struct entries *out)
{
	u32 next, count = capacity(maps, map);
	struct entries entries = { .keys = xcalloc(count, map_key_size(map)),
				   .values = xcalloc(count, map_value_size(map)) };
	int error = (take ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
		fd_of(maps, map), NULL, &next, entries.keys, entries.values, &count, NULL);

	/* ENOENT is the end of the map. */
	if (error && error != -ENOENT) {
		entries_deinit(&entries);
		return log_failure(error, "cannot read %s: %s", map->name, strerror(-error));
	}
	entries.count = count;
	*out = entries;
	return 0;
}

/* Returns once every run of a block that had begun has ended. */
static void wait_for_runs(const struct script_maps *maps)
{
	for (size_t i = 0; i < maps->frame_count; i++) {
		const u64 *claimed = (u64 *)(maps->frames + i * maps->frame_size + FRAME_CLAIMED);

		while (__atomic_load_n(claimed, __ATOMIC_SEQ_CST))
			usleep(RUN_POLL_US);
	}
}

static void drop_epoch(struct entries *entries, const struct map *map, u64 epoch)
{
	size_t key_size = map_key_size(map), value_size = map_value_size(map), kept = 0;

	for (size_t i = 0; i < entries->count; i++) {
		const u8 *key = entries->keys + i * key_size;

		if (*(const u64 *)(key + map_keys_end(map)) == epoch)
			continue;
		memmove(entries->keys + kept * key_size, key, key_size);
		memmove(entries->values + kept++ * value_size, entries->values + i * value_size,
			value_size);
	}
	entries->count = kept;
}

static int take_epoch(const struct script_maps *maps, const struct map *map, struct entries *out)
{
	u64 next = __atomic_add_fetch(&maps->control->epochs[map->index], 1, __ATOMIC_SEQ_CST);

	wait_for_runs(maps);

	int error = read_all(maps, map, false, out);

	if (error)
		return error;
	drop_epoch(out, map, next);

	u32 count = out->count;

	error = bpf_map_delete_batch(fd_of(maps, map), out->keys, &count, NULL);
	if (error) {
		entries_deinit(out);
		*out = (struct entries){ 0 };
		return log_failure(error, "cannot clear %s: %s", map->name, strerror(-error));
	}
	return 0;
}

int script_maps_read(const struct script_maps *maps, const struct map *map, bool take,
		     struct entries *out)
{
	return take && map_has_epochs(map) ? take_epoch(maps, map, out)
					   : read_all(maps, map, take, out);
}

int script_maps_zero(const struct script_maps *maps, const struct map *map)
{
	CLEANUP(entries_deinit) struct entries entries = { 0 };
	AUTO_FREE void *zero = xcalloc(1, map_value_size(map));
	int error = script_maps_read(maps, map, false, &entries);

	/* An update fails only for a key that a probe has just deleted. */
	for (size_t i = 0; i < entries.count; i++)
		bpf_map_update_elem(fd_of(maps, map), entries.keys + i * map_key_size(map), zero,
				    BPF_EXIST);
	return error;
}

int script_maps_kstack(const struct script_maps *maps, u64 key, u64 frames[SCRIPT_KSTACK_FRAMES])
{
	int count = 0;

	if (bpf_map_lookup_elem(maps->fds[SLOT_KSTACKS], &key, frames))
		return -ENOENT;
	while (count < SCRIPT_KSTACK_FRAMES && frames[count])
		count++;
	return count;
}
