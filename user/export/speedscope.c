/* speedscope's own format: one table of frames, and a "sampled" profile for each thread. */
#include "export/calltree.h"
#include "export/summary.h"
#include "export/tracks.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

/* The samples that make one of speedscope's profiles, oldest first. */
struct series {
	VEC(const struct profile_sample *) samples;
	u64 weight;
};

static void put_owned(FILE *file, json_t *json, int flags)
{
	json_dumpf(json, file, JSON_COMPACT | flags);
	json_decref(json);
}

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
static void put_frames(FILE *file, const struct calltree *tree, bool by_line)
{
	u32 count = pool_count(&tree->names);
	AUTO_FREE u32 *frames = xcalloc(count + 1, sizeof(u32));

	for (u32 node = 1; node < calltree_size(tree); node++) {
		u32 *frame = &frames[calltree_name_id(tree, node)];

		*frame = *frame ?: calltree_node(tree, node)->frame;
	}
	fputs(",\"shared\":{\"frames\":[", file);
	for (u32 name = 1; name <= count; name++) {
		fputs(name > 1 ? ",\n" : "\n", file);
		put_owned(file, frame_json(tree, name, frames[name], by_line), 0);
	}
	if (calltree_node(tree, 0)->self)
		fprintf(file, "%s{\"name\":\"[no frames]\"}", count ? ",\n" : "");
	fputs("]}", file);
}

/* Stacks are nearly all of the file, and fprintf() for each frame is slow. */
static void put_index(FILE *file, u32 index)
{
	char digits[10];
	int count = 0;

	do
		digits[count++] = '0' + index % 10;
	while (index /= 10);
	while (count)
		putc_unlocked(digits[--count], file);
}

static void put_stacks(FILE *file, const struct calltree *tree, const struct series *series)
{
	AUTO_VEC VEC(u32) path = { 0 };
	size_t count;
	const struct profile_sample *first = profile_samples(tree->profile, &count);

	for (size_t i = 0; i < series->samples.count && !ferror(file); i++) {
		for (u32 node = tree->sample_nodes[series->samples.items[i] - first]; node;
		     node = calltree_parent(tree, node))
			vec_push(&path, calltree_name_id(tree, node) - 1);
		if (!path.count)
			vec_push(&path, pool_count(&tree->names));
		fputs(i ? ",\n[" : "\n[", file);
		while (path.count) {
			put_index(file, path.items[--path.count]);
			putc_unlocked(path.count ? ',' : ']', file);
		}
	}
}

static void put_series(FILE *file, const struct calltree *tree, const struct series *series,
		       const char *name)
{
	const char *unit = profile_run(tree->profile)->unit;

	if (strcmp(unit, "nanoseconds") != 0 && strcmp(unit, "bytes") != 0)
		unit = "none";
	fputs("\n{\"type\":\"sampled\",\"name\":", file);
	put_owned(file, json_text(name), JSON_ENCODE_ANY);
	fprintf(file, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%llu,\"samples\":[", unit,
		series->weight);
	put_stacks(file, tree, series);
	fputs("],\n\"weights\":[", file);
	for (size_t i = 0; i < series->samples.count; i++)
		fprintf(file, i ? ",%llu" : "%llu", series->samples.items[i]->weight);
	fputs("]}", file);
}

static char *thread_title(const struct profile_context *who)
{
	if (!who->tid) /* a script's maps name at most the process */
		return xdup_string(*who->process ? who->process : "all");
	return xformat("%s %u: %s %u", who->process, who->pid, who->thread, who->tid);
}

static void put_profiles(FILE *file, const struct calltree *tree, bool merged)
{
	CLEANUP(tracks_deinit) struct tracks tracks = tracks_of(tree->profile);
	size_t count = merged ? MIN(tracks.threads.count, 1) : tracks.threads.count, busiest = 0;
	AUTO_FREE struct series *all = xcalloc(count, sizeof(*all));

	vec_for_each(sample, &tracks.samples) {
		struct series *series = &all[merged ? 0 : tracks.of_context[(*sample)->context]];

		vec_push(&series->samples, *sample);
		series->weight += (*sample)->weight;
	}
	fputs(",\n\"profiles\":[", file);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *title = thread_title(&tracks.threads.items[i]);

		fputs(i ? "," : "", file);
		put_series(file, tree, &all[i], merged ? "all" : title);
		vec_free(&all[i].samples);
		if (all[i].weight > all[busiest].weight)
			busiest = i;
	}
	fprintf(file, "],\n\"activeProfileIndex\":%zu", busiest);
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

	fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"unspool\",\"name\":", file);
	put_owned(file, json_text(options->title ?: *target ? target : "unspool"), JSON_ENCODE_ANY);
	put_frames(file, tree, options->lines);
	put_profiles(file, tree, options->no_process);
	fputs("}\n", file);
}
