/* The kernel's maps of a running script. */
#pragma once

#include "script/layout.h"

struct script_maps {
	int fds[SLOT_COUNT]; /* -1 where the script needs none */
	volatile struct script_control *control;
	u8 *frames;
	u32 frame_size, frame_count;
	u32 max_entries;
};

/* A copy of a map's entries. */
struct entries {
	u8 *keys, *values;
	u32 count;
};

/* Logs failures. script_maps_deinit() is due either way. */
int script_maps_init(struct script_maps *maps, const struct script *script);
void script_maps_deinit(struct script_maps *maps);

/* With `take`, it removes what it reads. An update of a printed map is in this copy or the next. */
int script_maps_read(const struct script_maps *maps, const struct map *map, bool take,
		     struct entries *out);
void entries_deinit(struct entries *entries);

int script_maps_zero(const struct script_maps *maps, const struct map *map);

/* The addresses of a kernel stack, leaf first, and how many; -ENOENT if it found no room. */
int script_maps_kstack(const struct script_maps *maps, u64 key, u64 frames[SCRIPT_KSTACK_FRAMES]);
