/* speedscope's own format: one table of frames, and a "sampled" profile for each thread. */
#include "export/calltree.h"
#include "export/json_stream.h"
#include "export/summary.h"
#include "export/tracks.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static json_t *frame_json(const struct calltree *tree, u32 name, u32 frame, bool by_line)
{
	json_t *json = json_pack("{so}", "name", json_text(pool_get(&tree->names, name)));
	struct symbol symbol;
	u32 line;

	if (!frame)
		return json;
	symbol = profile_frame(tree->profile, frame);
	line = by_line ? symbol.line : symbol.first_line ?: symbol.line;
	if (*symbol.file || *symbol.module)
		json_object_set_new(json, "file",
				    json_text(*symbol.file ? symbol.file : symbol.module));
	if (*symbol.file && line)
		json_object_set_new(json, "line", json_integer(line));
	return json;
}

/* A frame's index is the id of its name less 1. The last one stands for an empty stack. */
static void put_frames(struct json_stream *out, const struct calltree *tree, bool by_line)
{
	u32 count = pool_count(&tree->names);
	AUTO_FREE u32 *frames = xcalloc(count + 1, sizeof(u32));

	for (u32 node = 1; node < calltree_size(tree); node++) {
		u32 *frame = &frames[calltree_name_id(tree, node)];

		*frame = *frame ?: calltree_node(tree, node)->frame;
	}
	stream_raw(out, ",\"shared\":{\"frames\":[");
	for (u32 name = 1; name <= count; name++) {
		stream_line(out, name - 1);
		stream_value(out, frame_json(tree, name, frames[name], by_line), 0);
	}
	if (calltree_node(tree, 0)->self) {
		stream_raw(out, count ? ",\n" : "");
		stream_raw(out, "{\"name\":\"[no frames]\"}");
	}
	stream_raw(out, "]}");
}

static void put_stacks(struct json_stream *out, const struct calltree *tree,
		       const sample_list *samples)
{
	AUTO_VEC VEC(u32) path = { 0 };
	size_t count;
	const struct profile_sample *first = profile_samples(tree->profile, &count);

	for (size_t i = 0; i < samples->count && !ferror(out->file); i++) {
		for (u32 node = tree->sample_nodes[samples->items[i] - first]; node;
		     node = calltree_parent(tree, node))
			vec_push(&path, calltree_name_id(tree, node));
		if (!path.count)
			vec_push(&path, pool_count(&tree->names) + 1);
		stream_line(out, i);
		stream_raw(out, "[");
		for (size_t depth = 0; path.count; depth++) {
			stream_comma(out, depth);
			stream_index(out, path.items[--path.count]);
		}
		stream_raw(out, "]");
	}
}

/* Returns the weight of the samples. */
static u64 put_profile(struct json_stream *out, const struct calltree *tree,
		       const sample_list *samples, const char *name)
{
	const char *unit = profile_run(tree->profile)->unit;
	u64 weight = 0;

	vec_for_each(sample, samples)
		weight += (*sample)->weight;
	if (strcmp(unit, "nanoseconds") != 0 && strcmp(unit, "bytes") != 0)
		unit = "none";
	stream_raw(out, "\n{\"type\":\"sampled\",\"name\":");
	stream_string(out, name);
	stream_raw(out, ",\"unit\":");
	stream_string(out, unit);
	stream_raw(out, ",\"startValue\":0,\"endValue\":");
	stream_number(out, weight);
	stream_raw(out, ",\"samples\":[");
	put_stacks(out, tree, samples);
	stream_raw(out, "],\n\"weights\":[");
	for (size_t i = 0; i < samples->count; i++) {
		stream_comma(out, i);
		stream_number(out, samples->items[i]->weight);
	}
	stream_raw(out, "]}");
	return weight;
}

static char *thread_title(const struct profile_context *who)
{
	if (!who->tid) /* a script's maps name at most the process */
		return xdup_string(*who->process ? who->process : "all");
	return xformat("%s %u: %s %u", who->process, who->pid, who->thread, who->tid);
}

static void put_profiles(struct json_stream *out, const struct calltree *tree, bool merged)
{
	CLEANUP(tracks_deinit) struct tracks tracks = tracks_of(tree->profile, TRACK_PER_PROGRAM);
	size_t busiest = 0;
	u64 most = 0;

	stream_raw(out, ",\n\"profiles\":[");
	if (!merged)
		tracks_split(&tracks);
	else if (tracks.samples.count)
		put_profile(out, tree, &tracks.samples, "all");
	for (size_t i = 0; i < tracks.samples_by_track.count; i++) {
		AUTO_FREE char *title = thread_title(&tracks.threads.items[i]);
		u64 weight;

		stream_comma(out, i);
		weight = put_profile(out, tree, &tracks.samples_by_track.items[i], title);
		if (weight > most) {
			most = weight;
			busiest = i;
		}
	}
	stream_raw(out, "],\n\"activeProfileIndex\":");
	stream_number(out, busiest);
}

/* A profile's name says whose it is, so the process does not begin each stack as well. */
static struct calltree *tree_without_processes(const struct profile *profile,
					       struct export_options options)
{
	options.no_process = true;
	return calltree_create(profile, &options);
}

void export_speedscope(FILE *file, const struct profile *profile,
		       const struct export_options *options)
{
	AUTO(calltree) struct calltree *tree = tree_without_processes(profile, *options);
	const char *target = profile_run(profile)->target;
	AUTO_STREAM struct json_stream out = { .file = file };

	stream_raw(&out, "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"unspool\",\"name\":");
	stream_string(&out, options->title ?: *target ? target : "unspool");
	put_frames(&out, tree, options->lines);
	put_profiles(&out, tree, options->no_process);
	stream_raw(&out, "}\n");
}
