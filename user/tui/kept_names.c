#include "tui/kept_names.h"

#include "export/naming.h"
#include "profile/pool.h"

static char *clean_label(const struct naming *naming, u32 frame)
{
	return export_clean(xdup_string(naming_label(naming, frame)));
}

/* Gives, to free, a frame of `from` for each of `labels`, or 0. It adds to `labels`. */
static u32 *find_frames(struct pool *labels, const struct profile *from,
			const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(from, options);
	AUTO_FREE bool *seen = xcalloc(naming_function_count(naming) + 1, sizeof(bool));
	u32 count = pool_count(labels), *frames = xcalloc(count + 1, sizeof(u32));

	for (u32 frame = 1; frame <= profile_frame_count(from); frame++) {
		u32 function = naming_function(naming, frame), id;
		AUTO_FREE char *label =
			function && !seen[function] ? clean_label(naming, frame) : NULL;

		seen[function] = true;
		if (label && (id = pool_add_string(labels, label)) <= count)
			frames[id] = frame;
	}
	return frames;
}

void carry_names_over(const name_list *names, const struct profile *from, struct profile *to,
		      const struct export_options *options)
{
	CLEANUP(pool_deinit) struct pool labels = { 0 };
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(to, from);
	AUTO(naming) struct naming *naming = NULL;
	AUTO_FREE u32 *frames = NULL;
	u32 count;

	vec_for_each(name, names)
		pool_add_string(&labels, **name);
	count = pool_count(&labels);
	frames = find_frames(&labels, from, options);
	for (u32 id = 1; id <= count; id++)
		frames[id] = frames[id] ? profile_copy_frame(copier, frames[id]) : 0;
	naming = naming_create(to, options);
	vec_for_each(name, names) {
		u32 frame = frames[pool_add_string(&labels, **name)];

		if (frame && naming_function(naming, frame)) {
			free(**name);
			**name = clean_label(naming, frame);
		}
	}
}
