/*
 * The flame graph: one page with its style, its script and each event's call tree. See flamegraph/.
 *
 * The page's tree has every layer, and a node for each tier of a function. The script folds hidden
 * layers and merges tiers, so it knows each sample's true tier under any zoom and range.
 */
#include "base/embed.h"
#include "export/calltree.h"
#include "export/diff.h"
#include "export/filter_note.h"
#include "export/growth.h"
#include "export/summary.h"

#define MOST_SLOTS 400
#define TICKS_PER_SLOT 4 /* with fewer, the timeline shows the beat of the timer */

#define PART(file) EMBEDDED_FILE("user/export/flamegraph/" file)

EMBED_FILES(flamegraph_body, PART("page.html"));
EMBED_FILES(flamegraph_style, PART("page.css"));
// clang-format off
EMBED_FILES(flamegraph_script,
	    PART("events.js") PART("profile.js") PART("boxes.js") PART("places.js") PART("totals.js") PART("search.js")
	    PART("change.js") PART("wording.js") PART("colours.js") PART("graph.js") PART("cursor.js")
	    PART("timeline.js") PART("table.js") PART("stepping.js") PART("address.js") PART("main.js"));
// clang-format on

/* Weight that ends in one node, within one slice of time or one run of a diff. */
struct entry {
	u64 value;
	u32 slot, node;
};

struct page {
	const struct calltree *tree;
	const struct export_options *options;
	json_t *meta;
	VEC(struct entry) entries;
	u32 *starts;	     /* of each node's entries, once they are sorted */
	u32 *frames;	     /* by node: its index in the "frames" of `meta`; 0 for the root */
	u32 *frame_of_name;  /* by twice a name's id, plus one for a frame as opposed to a group */
	struct pool sources; /* has each of the "sources" of `meta` once */
};

static struct export_options tree_options(const struct export_options *options)
{
	struct export_options changed = *options;

	changed.kinds = true;
	changed.hide = 0;
	return changed;
}

static void page_init(struct page *page, const struct calltree *tree, const char *title,
		      const char *summary, const struct export_options *options)
{
	*page = (struct page){
		.tree = tree,
		.options = options,
		.meta = json_pack("{so ss sb si s{si si si} s[[siii]] s[{}]}", "title",
				  json_text(options->title ?: title), "summary", summary, "reverse",
				  options->reverse, "hide", options->hide, "layers", "kernel",
				  LAYER_KERNEL, "native", LAYER_NATIVE, "runtime", LAYER_RUNTIME,
				  "frames", "", KIND_GROUP, 0, 0, "sources"),
		.frames = xcalloc(calltree_size(tree), sizeof(u32)),
		.frame_of_name = xcalloc(pool_count(&tree->names) + 1, 2 * sizeof(u32)),
	};
}

static void page_deinit(struct page *page)
{
	json_decref(page->meta);
	vec_free(&page->entries);
	free(page->starts);
	free(page->frames);
	free(page->frame_of_name);
	pool_deinit(&page->sources);
}

static void add_weight(struct page *page, u32 node, u32 slot, u64 value)
{
	if (value)
		vec_push(&page->entries, { value, slot, node });
}

/*
 * A counting sort by node, which keeps the order of the samples and merges neighbours in one slot.
 * A late sample can repeat a slot, which the page adds up. Gives, to free, where each node's
 * entries start, and after the last node where all end.
 */
static u32 *sort_entries(struct page *page)
{
	u32 count = calltree_size(page->tree), *starts = xcalloc(count + 1, sizeof(u32)), kept = 0;
	struct entry *sorted = xcalloc(page->entries.count, sizeof(*sorted));

	vec_for_each(entry, &page->entries)
		starts[entry->node + 1]++;
	for (u32 node = 0; node < count; node++)
		starts[node + 1] += starts[node];
	vec_for_each(entry, &page->entries)
		sorted[starts[entry->node]++] = *entry;
	for (u32 node = 0, at = 0; node <= count; node++) {
		for (starts[node] = kept; at < page->entries.count && sorted[at].node == node;
		     at++) {
			if (kept > starts[node] && sorted[kept - 1].slot == sorted[at].slot)
				sorted[kept - 1].value += sorted[at].value;
			else
				sorted[kept++] = sorted[at];
		}
	}
	free(page->entries.items);
	page->entries.items = sorted;
	page->entries.count = page->entries.capacity = kept;
	return starts;
}

static u32 add_source(struct page *page, const struct symbol *frame)
{
	/* With --lines, the name has the line that ran. */
	u32 line = page->options->lines ? 0 : frame->first_line;
	const char *language = language_name(frame->language);
	size_t key[] = { (size_t)language, (size_t)frame->file, (size_t)frame->module, line };
	u32 before = pool_count(&page->sources), id = pool_add(&page->sources, key, sizeof(key));

	if (id > before)
		json_array_append_new(json_object_get(page->meta, "sources"),
				      json_pack("{ss so so sI}", "language", language, "file",
						json_text(frame->file), "module",
						json_text(frame->module), "line",
						(json_int_t)line));
	return id;
}

/* Adds [name, kind, layers, source] for a node of `tree`, and returns its index. */
static u32 add_frame(struct page *page, const struct calltree *tree, u32 node)
{
	const struct call_node *call = calltree_node(tree, node);
	const char *name = calltree_name(tree, node);
	size_t suffix = page->options->kinds ? 0 : strlen(frame_kind_suffix(call->kind));
	json_t *frames = json_object_get(page->meta, "frames");
	u32 layers = 0, source = 0;

	if (call->frame) {
		struct symbol symbol = profile_frame(tree->profile, call->frame);

		layers = frame_layers(&symbol);
		source = add_source(page, &symbol);
	}
	json_array_append_new(frames, json_pack("[s%iii]", name, strlen(name) - suffix, call->kind,
						layers, source));
	return json_array_size(frames) - 1;
}

/* Takes the first `count` nodes of `tree`. `nodes` maps them to the page's, or is NULL if alike. */
static void describe_nodes(struct page *page, const struct calltree *tree, u32 count,
			   const u32 *nodes)
{
	for (u32 from = 1; from < count; from++) {
		u32 node = nodes ? nodes[from] : from, name = calltree_name_id(page->tree, node);
		u32 *frame = &page->frame_of_name[2 * name + !!calltree_node(tree, from)->frame];

		if (!*frame)
			*frame = add_frame(page, tree, from);
		page->frames[node] = *frame;
	}
}

/* Five bits a character, the lowest first, from '?' to '~': no '<', and no quoting to undo. */
static void put_number(FILE *file, u64 number)
{
	for (; number >= 32; number >>= 5)
		putc_unlocked('?' + 32 + (number & 31), file);
	putc_unlocked('?' + number, file);
}

static void put_node(FILE *file, const struct page *page, u32 node, u32 distance_to_parent)
{
	u32 count = page->starts[node + 1] - page->starts[node];

	put_number(file, (u64)page->frames[node] << 1 | !!count);
	put_number(file, distance_to_parent);
	if (count)
		put_number(file, count);
	for (u32 at = page->starts[node]; count--; at++) {
		put_number(file, page->entries.items[at].slot);
		put_number(file, page->entries.items[at].value);
	}
}

static void put_tree(FILE *file, const struct page *page)
{
	AUTO_VEC VEC(u32) path = { 0 }; /* the place in the page of the last node at each depth */
	u32 depth = 0, node = 0, written = 0;

	do {
		path.count = depth;
		put_node(file, page, node, depth ? written - path.items[depth - 1] : 0);
		vec_push(&path, written++);
	} while ((node = calltree_next(page->tree, node, &depth)));
}

/* Inside a script element only '<' is special, and in JSON it occurs only in strings. */
static int put_json(const char *text, size_t size, void *file)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", file);
		else
			putc_unlocked(text[i], file);
	}
	return 0;
}

static void put_head(FILE *file)
{
	fprintf(file,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		"<title>unspool</title>\n<style>\n%s</style>\n%s",
		flamegraph_style, flamegraph_body);
}

/* The elements are "meta" and "tree" for the first event, then "meta1" and "tree1", and so on. */
static void put_data(FILE *file, struct page *page, u32 event)
{
	page->starts = sort_entries(page);
	json_object_update_new(page->meta,
			       json_pack("{sI sI}", "nodes", (json_int_t)calltree_size(page->tree),
					 "entries", (json_int_t)page->entries.count));
	fprintf(file, "<script id=\"meta%.0u\" type=\"application/json\">", event);
	json_dump_callback(page->meta, put_json, file, JSON_COMPACT);
	fprintf(file, "</script>\n<script id=\"tree%.0u\" type=\"text/plain\">", event);
	put_tree(file, page);
	fputs("</script>\n", file);
}

static void put_script(FILE *file)
{
	fprintf(file, "<script>\n%s</script>\n</html>\n", flamegraph_script);
}

/* "empty" has what the page says in place of a graph, for each of the profiles. */
static void add_notes(struct page *page, const struct profile *const *profiles, size_t count)
{
	AUTO_FREE char *filters = filter_note(page->options, profiles, count);
	json_t *empty = json_array();

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *text = filter_note_of_empty(page->options, profiles[i], i);

		json_array_append_new(empty, json_text(text));
	}
	json_object_update_new(page->meta, json_pack("{so so}", "filters", json_text(filters ?: ""),
						     "empty", empty));
}

/* Profiles that scripts make have no times, and so no timeline. */
static void add_timeline(struct page *page)
{
	const struct calltree *tree = page->tree;
	const struct profile_info *info = profile_run(tree->profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);
	const struct filter_effect *effect = page->options->filtered;
	bool has_times = count ? samples[0].time : effect && effect->samples_before;
	double seconds = has_times ? measure_seconds(tree->profile) : 0;
	double ticks = info->frequency ? seconds * info->frequency : count;
	u32 slots = seconds ? MAX(MIN(ticks / TICKS_PER_SLOT, MOST_SLOTS), 10) : 1;
	u64 slot_length = seconds ? MAX((info->end - info->start) / slots, 1) : 1;

	for (size_t i = 0; i < count; i++) {
		u64 offset = samples[i].time - MIN(samples[i].time, info->start);
		u64 left = measure_sample(tree->measure, &samples[i]);
		u32 slot = MIN(offset / slot_length, slots - 1);

		/* A wait begins at its sample's time, and counts in every slot that it spans. */
		for (; tree->measure == MEASURE_TIME && left && slot < slots - 1; slot++) {
			u64 part = MIN(left, (slot + 1) * slot_length - offset);

			add_weight(page, tree->sample_nodes[i], slot, part);
			offset += part;
			left -= part;
		}
		add_weight(page, tree->sample_nodes[i], slot, left);
	}
	json_object_update_new(page->meta,
			       json_pack("{si sf sf}", "slots", slots, "duration", seconds * 1e9,
					 "start", effect ? (double)effect->filter->from : 0.0));
}

/* `profile` has only that event. */
static void put_event(FILE *file, const struct profile *profile,
		      const struct export_options *options, u32 event)
{
	const struct profile_info *info = profile_run(profile);
	struct export_options for_tree = tree_options(options);
	AUTO(calltree) struct calltree *tree = calltree_create(profile, &for_tree);
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	AUTO_FREE char *line = summary_line(&summary);
	CLEANUP(page_deinit) struct page page;

	page_init(&page, tree, *info->target ? info->target : "unspool", line, options);
	json_object_set_new(page.meta, "unit", json_text(measure_unit(profile)));
	add_notes(&page, &profile, 1);
	describe_nodes(&page, tree, calltree_size(tree), NULL);
	add_timeline(&page);
	if (has_growth(profile))
		json_object_set_new(page.meta, "held", json_true());
	put_data(file, &page, event);
}

static struct profile *copy_event(const struct profile *profile, u32 event)
{
	struct profile *copy = profile_create();
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(copy, profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	*profile_info(copy) = *profile_run(profile);
	for (size_t i = 0; i < count; i++) {
		if (samples[i].event == event) {
			struct profile_sample sample = profile_copy_sample(copier, &samples[i]);

			profile_add_sample(copy, &sample);
		}
	}
	profile_keep_event(copy, event);
	return copy;
}

static void put_events(FILE *file, const struct profile *profile, struct export_options options)
{
	json_auto_t *names = json_array();

	for (u32 event = 0; event < profile_event_count(profile); event++) {
		AUTO(profile) struct profile *copy = copy_event(profile, event);

		json_array_append_new(names, json_text(profile_run(copy)->event));
		put_event(file, copy, &options, event);
		if (options.filtered)
			options.filtered++;
	}
	fputs("<script id=\"event-names\" type=\"application/json\">", file);
	json_dump_callback(names, put_json, file, JSON_COMPACT);
	fputs("</script>\n", file);
}

void export_html(FILE *file, const struct profile *profile, const struct export_options *options)
{
	put_head(file);
	if (profile_event_count(profile) > 1)
		put_events(file, profile, *options);
	else
		put_event(file, profile, options, 0);
	put_script(file);
}

static void add_comparison(struct page *page, const struct diff *diff)
{
	const struct noise *noise = &diff->noise;

	json_object_update_new(
		page->meta,
		json_pack("{ss si s[ff] s{s[ff] s[ff] sf}}", "unit", diff->unit, "slots", DIFF_RUNS,
			  "scale", diff->scales[DIFF_BEFORE], diff->scales[DIFF_AFTER], "noise",
			  "grains", noise->grain_before, noise->grain_after, "ratios",
			  noise->least_ratio, noise->most_ratio, "limit", noise->limit));
}

void diff_write_html(FILE *file, const struct diff *diff, const struct export_options *options)
{
	struct export_options for_tree = tree_options(options);
	struct calltree *trees[DIFF_RUNS];

	calltree_create_pair(diff->profiles, &for_tree, trees);

	AUTO(calltree) struct calltree *before = trees[DIFF_BEFORE];
	AUTO(calltree) struct calltree *after = trees[DIFF_AFTER];
	u32 own_nodes = calltree_size(after);
	AUTO_FREE u32 *grafted = calltree_graft(after, before);
	AUTO_FREE char *title =
		xformat("%s → %s", diff->names[DIFF_BEFORE], diff->names[DIFF_AFTER]);
	AUTO_FREE char *summary = diff_summary(diff);
	CLEANUP(page_deinit) struct page page;

	page_init(&page, after, title, summary, options);
	add_comparison(&page, diff);
	add_notes(&page, diff->profiles, DIFF_RUNS);
	describe_nodes(&page, after, own_nodes, NULL);
	describe_nodes(&page, before, calltree_size(before), grafted);
	for (u32 node = 0; node < calltree_size(before); node++)
		add_weight(&page, grafted[node], DIFF_BEFORE, calltree_node(before, node)->self);
	for (u32 node = 0; node < calltree_size(after); node++)
		add_weight(&page, node, DIFF_AFTER, calltree_node(after, node)->self);
	put_head(file);
	put_data(file, &page, 0);
	put_script(file);
}
