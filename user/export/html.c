/* The flame graph: one page with its style, its script and the call tree. See flamegraph.js. */
#include "export/calltree.h"
#include "export/diff.h"
#include "export/summary.h"

#define MOST_SLOTS 400
#define TICKS_PER_SLOT 4 /* with fewer, the timeline shows the beat of the timer */

#define EMBED(name, path)                                                                          \
	extern const char name[];                                                                  \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(flamegraph_body, "user/export/flamegraph.html");
EMBED(flamegraph_style, "user/export/flamegraph.css");
EMBED(flamegraph_script, "user/export/flamegraph.js");

/* Weight that ends in one node, within one slice of time or one run of a diff. */
struct entry {
	u64 value;
	u32 slot, node;
};

struct page {
	const struct calltree *tree;
	json_t *meta;
	VEC(struct entry) entries;
	u32 *starts; /* of each node's entries, once they are sorted */
	u8 *kinds;   /* by node */
	/* Where a name's function lives: "places" has each [language, file, module] once. */
	u32 *place_of_name;
	struct pool places;
};

static void page_init(struct page *page, const struct calltree *tree, const char *title,
		      const char *summary, const struct export_options *options)
{
	*page = (struct page){
		.tree = tree,
		.meta = json_pack("{so ss sb s[[]]}", "title", json_text(options->title ?: title),
				  "summary", summary, "reverse", options->reverse, "places"),
		.kinds = xcalloc(calltree_size(tree), 1),
		.place_of_name = xcalloc(pool_count(&tree->names) + 1, sizeof(u32)),
	};
}

static void page_deinit(struct page *page)
{
	json_decref(page->meta);
	vec_free(&page->entries);
	free(page->starts);
	free(page->kinds);
	free(page->place_of_name);
	pool_deinit(&page->places);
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

static u32 add_place(struct page *page, struct symbol frame)
{
	const char *place[] = { language_name(frame.language), frame.file, frame.module };
	u32 before = pool_count(&page->places), id = pool_add(&page->places, place, sizeof(place));

	if (id > before)
		json_array_append_new(json_object_get(page->meta, "places"),
				      json_pack("[ooo]", json_text(place[0]), json_text(place[1]),
						json_text(place[2])));
	return id;
}

/* `nodes` maps those of `source` to the page's, unless it is the page's own tree. */
static void describe_nodes(struct page *page, const struct calltree *source, const u32 *nodes)
{
	for (u32 from = 1; from < calltree_size(source); from++) {
		const struct call_node *call = calltree_node(source, from);
		u32 node = nodes ? nodes[from] : from;
		u32 *place = &page->place_of_name[calltree_name_id(page->tree, node)];

		if (!call->frame)
			continue;
		page->kinds[node] = call->kind;
		if (!*place)
			*place = add_place(page, profile_frame(source->profile, call->frame));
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

	put_number(file, (u64)calltree_name_id(page->tree, node) << 4 | (count ? 8 : 0) |
				 page->kinds[node]);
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

static void write_page(FILE *file, struct page *page)
{
	json_t *names = json_pack("[s]", ""), *places = json_pack("[i]", 0);

	page->starts = sort_entries(page);
	for (u32 name = 1; name <= pool_count(&page->tree->names); name++) {
		json_array_append_new(names, json_string(pool_get(&page->tree->names, name)));
		json_array_append_new(places, json_integer(page->place_of_name[name]));
	}
	json_object_update_new(page->meta,
			       json_pack("{so so sI sI}", "names", names, "placeOfName", places,
					 "nodes", (json_int_t)calltree_size(page->tree), "entries",
					 (json_int_t)page->entries.count));
	fprintf(file,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		"<title>unspool</title>\n<style>\n%s</style>\n%s"
		"<script id=\"meta\" type=\"application/json\">",
		flamegraph_style, flamegraph_body);
	json_dump_callback(page->meta, put_json, file, JSON_COMPACT);
	fputs("</script>\n<script id=\"tree\" type=\"text/plain\">", file);
	put_tree(file, page);
	fprintf(file, "</script>\n<script>\n%s</script>\n</html>\n", flamegraph_script);
}

/* Profiles that scripts make have no times, and so no timeline. */
static void add_timeline(struct page *page)
{
	const struct calltree *tree = page->tree;
	const struct profile_info *info = profile_run(tree->profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);
	double seconds = count && samples[0].time ? measure_seconds(tree->profile) : 0;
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
			       json_pack("{si sf}", "slots", slots, "duration", seconds * 1e9));
}

void export_html(FILE *file, const struct profile *profile, const struct export_options *options)
{
	const struct profile_info *info = profile_run(profile);
	AUTO(calltree) struct calltree *tree = calltree_create(profile, options);
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	AUTO_FREE char *line = summary_line(&summary);
	AUTO_FREE char *why = summary_why_empty(profile);
	CLEANUP(page_deinit) struct page page;

	page_init(&page, tree, *info->target ? info->target : "unspool", line, options);
	json_object_update_new(page.meta,
			       json_pack("{so ss++}", "unit", json_text(measure_unit(profile)),
					 "empty", "No samples: ", why, "."));
	describe_nodes(&page, tree, NULL);
	add_timeline(&page);
	write_page(file, &page);
}

void diff_write_html(FILE *file, const struct diff *diff, const struct export_options *options)
{
	AUTO(calltree)
	struct calltree *before = calltree_create(diff->profiles[DIFF_BEFORE], options);
	AUTO(calltree)
	struct calltree *after = calltree_create(diff->profiles[DIFF_AFTER], options);
	AUTO_FREE u32 *grafted = calltree_graft(after, before);
	AUTO_FREE char *title =
		xformat("%s → %s", diff->names[DIFF_BEFORE], diff->names[DIFF_AFTER]);
	AUTO_FREE char *summary = diff_summary(diff);
	CLEANUP(page_deinit) struct page page;

	page_init(&page, after, title, summary, options);
	json_object_update_new(page.meta,
			       json_pack("{ss ss si s[ff]}", "unit", diff->unit, "empty",
					 "This run has no samples.", "slots", DIFF_RUNS, "scale",
					 diff->scales[DIFF_BEFORE], diff->scales[DIFF_AFTER]));
	describe_nodes(&page, before, grafted);
	describe_nodes(&page, after, NULL);
	for (u32 node = 0; node < calltree_size(before); node++)
		add_weight(&page, grafted[node], DIFF_BEFORE, calltree_node(before, node)->self);
	for (u32 node = 0; node < calltree_size(after); node++)
		add_weight(&page, node, DIFF_AFTER, calltree_node(after, node)->self);
	write_page(file, &page);
}
