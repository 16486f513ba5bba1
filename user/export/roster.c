#include "export/roster.h"

#include "export/naming.h"
#include "export/place.h"
#include "profile/pool.h"

struct entry {
	u32 frame; /* in `functions` */
	char *label;
};

struct roster {
	struct export_options options;
	struct profile *functions; /* a frame of each */
	struct pool names, paths;
	struct pool places;	   /* gives the ids */
	VEC(struct entry) entries; /* by id, less 1 */
	bool outdated;		   /* a namesake came after the labels were made */
};

struct roster *roster_create(const struct export_options *options)
{
	struct roster *roster = xcalloc(1, sizeof(*roster));

	roster->options = *options;
	roster->functions = profile_create();
	return roster;
}

void roster_destroy(struct roster *roster)
{
	if (!roster)
		return;
	vec_for_each(entry, &roster->entries)
		free(entry->label);
	vec_free(&roster->entries);
	pool_deinit(&roster->names);
	pool_deinit(&roster->paths);
	pool_deinit(&roster->places);
	profile_destroy(roster->functions);
	free(roster);
}

u32 roster_add(struct roster *roster, const struct symbol *frame)
{
	struct place place = place_of(frame);
	u32 known_names = pool_count(&roster->names);
	u32 name = pool_add_string(&roster->names, place.name);
	u64 key[] = { name, pool_add_string(&roster->paths, place.path), place_position(&place),
		      place.language };
	u32 id = pool_add(&roster->places, key, sizeof(key));

	if (id > roster->entries.count) {
		vec_push(&roster->entries, { profile_add_frame(roster->functions, frame),
					     frame_label(frame, &roster->options) });
		roster->outdated |= name <= known_names;
	}
	return id;
}

const char *roster_label(struct roster *roster, u32 id)
{
	if (roster->outdated) {
		AUTO(naming)
		struct naming *naming = naming_create(roster->functions, &roster->options);

		vec_for_each(entry, &roster->entries) {
			free(entry->label);
			entry->label = xdup_string(naming_label(naming, entry->frame));
		}
		roster->outdated = false;
	}
	return roster->entries.items[id - 1].label;
}
