/* The flame graph as a picture, of one profile or of a diff. Its colours are those of the page. */
#include <math.h>

#include "export/boxes.h"
#include "export/classes.h"
#include "export/diff.h"
#include "export/filter_note.h"
#include "export/summary.h"
#include "export/svg_canvas.h"

#define NARROWEST_PIXELS 0.1
/* Long, thin stacks of a few samples show no change, and would push the two graphs far apart. */
#define NARROWEST_PIXELS_IN_DIFF 3.0
#define MOST_BOXES 20000 /* some 4 MB */
#define HUE_HOTTER 4
#define HUE_COLDER 215

static const struct {
	const char *name;
	int hue, saturation;
} kinds[KIND_COUNT] = {
	[KIND_GROUP] = { "no frame", 220, 12 },	    [KIND_NATIVE] = { "native", 8, 80 },
	[KIND_KERNEL] = { "kernel", 36, 92 },	    [KIND_OPTIMIZED] = { "compiled", 125, 48 },
	[KIND_BASELINE] = { "first tier", 72, 58 }, [KIND_INTERPRETED] = { "interpreted", 214, 78 },
	[KIND_INLINED] = { "inlined", 176, 50 },    [KIND_MARKER] = { "marker", 275, 30 },
	[KIND_CLASS] = { "class", 50, 85 },
};

struct graph {
	struct box_request request;
	const struct diff *diff; /* NULL for the graph of one profile */
	int run;		 /* whose widths a diff's graph has */
};

/* A `shift` from -3 to 4 tells neighbours of one kind apart. */
static u32 kind_colour(enum frame_kind kind, int shift)
{
	return colour_from_hsl(kinds[kind].hue, kinds[kind].saturation, 75 + shift);
}

/* From -1, for a frame that only the earlier run has, to 1 for one that only the later has. */
static u32 change_colour(double change)
{
	return colour_from_hsl(change > 0 ? HUE_HOTTER : HUE_COLDER, 90 * sqrt(fabs(change)),
			       87 - 20 * fabs(change));
}

/* Sets the box's colour, and gives the figures of its tooltip, which the caller frees. */
static char *describe_share(const struct calltree *tree, const struct box *box, u32 *colour)
{
	*colour = kind_colour(box->kind, (int)(box->name * 0x9e3779b1U >> 29) - 3);
	return xformat("%s, %.2f%%", measure_with_unit(tree->profile, box->width).text,
		       percent(box->width, calltree_node(tree, 0)->total));
}

/* The same as describe_share(), for a diff. */
static char *describe_change(const struct graph *graph, const struct box *box, u32 *colour)
{
	const struct diff *diff = graph->diff;
	u64 then = graph->run == DIFF_BEFORE ? box->width : box->other;
	u64 now = graph->run == DIFF_BEFORE ? box->other : box->width;
	double before = then * diff->scales[DIFF_BEFORE], after = now * diff->scales[DIFF_AFTER];
	bool is_noise = before == after || diff_is_noise(diff, then, now);
	AUTO_FREE char *change = is_noise  ? xdup_string("within noise")
				 : !before ? xdup_string("only after")
				 : !after  ? xdup_string("only before")
					   : xformat("%+.0f%%", percent(after - before, before));

	*colour = change_colour(is_noise ? 0 : (after - before) / fmax(before, after));
	return xformat("%s to %s %s, %s", measure_figure(before, false).text,
		       measure_figure(after, false).text, diff->unit, change);
}

static void note_omissions(struct canvas *canvas, const struct graph *graph,
			   const struct boxes *boxes)
{
	if (boxes->widest_omitted) {
		double share = percent(boxes->widest_omitted, boxes->list.items[0].width);
		AUTO_FREE char *note = xformat(
			"Frames of up to %s%% are left out, and count in the frames above them. A report in HTML has them all.",
			measure_figure(share, false).text);

		canvas_text(canvas, note);
	}
	if (boxes->too_deep) {
		AUTO_FREE char *note =
			xformat("Rows past the first %u are left out.", graph->request.most_rows);

		canvas_text(canvas, note);
	}
}

/* False if the graph is empty. */
static bool draw_graph(struct canvas *canvas, const struct graph *graph)
{
	const struct calltree *tree = graph->request.tree;
	CLEANUP(boxes_deinit) struct boxes boxes = boxes_of(&graph->request);

	if (!boxes.list.count)
		return false;
	vec_for_each(box, &boxes.list) {
		double scale = (double)CANVAS_WIDTH / boxes.list.items[0].width;
		struct canvas_box shape = {
			.x = box->start * scale,
			.width = box->width * scale,
			.row = box->row,
			.name = box->row ? pool_get(&tree->names, box->name) : "all",
		};
		AUTO_FREE char *figures = graph->diff ? describe_change(graph, box, &shape.colour)
						      : describe_share(tree, box, &shape.colour);

		shape.figures = figures;
		canvas_box(canvas, &shape);
	}
	canvas_skip_rows(canvas, boxes.rows);
	note_omissions(canvas, graph, &boxes);
	return true;
}

/* The weights that end in each node of `source`, by the nodes of `tree`. The caller frees them. */
static u64 *selves_of(const struct calltree *tree, const struct calltree *source, const u32 *nodes)
{
	u64 *selves = xcalloc(calltree_size(tree), sizeof(u64));

	for (u32 node = 0; node < calltree_size(source); node++)
		selves[nodes ? nodes[node] : node] += calltree_node(source, node)->self;
	return selves;
}

/* `graphs` is how many of them share the picture. */
static struct box_request request_for(const struct calltree *tree, u32 graphs,
				      const struct export_options *options)
{
	return (struct box_request){ .tree = tree,
				     .reverse = options->reverse,
				     .narrowest = NARROWEST_PIXELS / CANVAS_WIDTH,
				     .most_rows = CANVAS_MOST_ROWS / graphs,
				     .most_boxes = MOST_BOXES / graphs };
}

static const char *direction(const struct export_options *options)
{
	return options->reverse ? "Each function is above its callers."
				: "Each function is above those that it calls.";
}

/* A node has the kind of most of its samples, so the exact shares come from the samples. */
static void draw_kinds(struct canvas *canvas, const struct calltree *tree,
		       const struct export_options *options)
{
	const struct profile *profile = tree->profile;
	AUTO_FREE u8 *innermost = xcalloc(profile_stack_count(profile) + 1, 1);
	u64 weights[KIND_COUNT] = { 0 };
	bool occurs[KIND_COUNT] = { 0 };
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (u32 stack = 1; stack <= profile_stack_count(profile); stack++) {
		u32 id = profile_stack_frame(profile, stack);
		struct symbol frame = profile_frame(profile, id);

		innermost[stack] = frame_is_shown(&frame, options) && !frame_is_class(profile, id)
					   ? frame_kind(&frame)
					   : innermost[profile_stack_caller(profile, stack)];
	}
	for (size_t i = 0; i < count; i++)
		weights[innermost[samples[i].stack]] += measure_sample(tree->measure, &samples[i]);
	vec_for_each(node, &tree->nodes)
		occurs[node->kind] |= node->frame != 0;
	for (int kind = 0; kind <= KIND_MARKER; kind++) {
		AUTO_FREE char *entry =
			xformat("%s %.1f%%", kinds[kind].name,
				percent(weights[kind], calltree_node(tree, 0)->total));

		if (occurs[kind] || weights[kind])
			canvas_legend(canvas, kind_colour(kind, 0), entry);
	}
	if (occurs[KIND_CLASS])
		canvas_legend(canvas, kind_colour(KIND_CLASS, 0), kinds[KIND_CLASS].name);
}

static void draw_explanation(struct canvas *canvas, const struct calltree *tree,
			     const struct export_options *options)
{
	AUTO_FREE char *text = xformat(
		"Width is the share of %s. %s A colour's figure is the share that ends in code of that kind.",
		measure_with_unit(tree->profile, calltree_node(tree, 0)->total).text,
		direction(options));

	canvas_text(canvas, text);
	draw_kinds(canvas, tree, options);
}

static void draw_filters(struct canvas *canvas, const struct profile *const *profiles, size_t count,
			 const struct export_options *options)
{
	AUTO_FREE char *note = filter_note(options, profiles, count);

	if (note)
		canvas_text(canvas, note);
}

void export_svg(FILE *file, const struct profile *profile, const struct export_options *options)
{
	const char *target = profile_run(profile)->target;
	AUTO(calltree) struct calltree *tree = calltree_create(profile, options);
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	AUTO_FREE char *line = summary_line(&summary);
	AUTO_FREE u64 *selves = selves_of(tree, tree, NULL);
	struct graph graph = { .request = request_for(tree, 1, options) };
	struct canvas canvas;

	graph.request.selves = selves;
	canvas_begin(&canvas, options->title ?: *target ? target : "unspool");
	canvas_text(&canvas, line);
	draw_filters(&canvas, &profile, 1, options);
	if (calltree_node(tree, 0)->total)
		draw_explanation(&canvas, tree, options);
	if (!draw_graph(&canvas, &graph)) {
		AUTO_FREE char *text = filter_note_of_empty(options, profile, 0);

		canvas_text(&canvas, text);
	}
	canvas_finish(&canvas, file);
}

/* A picture cannot switch between the runs, so it has both. The earlier shows what is gone. */
static void draw_runs(struct canvas *canvas, const struct diff *diff,
		      const struct export_options *options)
{
	struct calltree *trees[DIFF_RUNS];
	AUTO_FREE u32 *grafted = NULL;
	u64 *selves[DIFF_RUNS];

	calltree_create_pair(diff->profiles, options, trees);
	grafted = calltree_graft(trees[DIFF_AFTER], trees[DIFF_BEFORE]);
	selves[DIFF_BEFORE] = selves_of(trees[DIFF_AFTER], trees[DIFF_BEFORE], grafted);
	selves[DIFF_AFTER] = selves_of(trees[DIFF_AFTER], trees[DIFF_AFTER], NULL);
	for (int run = DIFF_AFTER; run >= DIFF_BEFORE; run--) {
		struct graph graph = { request_for(trees[DIFF_AFTER], DIFF_RUNS, options), diff,
				       run };

		graph.request.narrowest = NARROWEST_PIXELS_IN_DIFF / CANVAS_WIDTH;
		graph.request.selves = selves[run];
		graph.request.other_selves = selves[run == DIFF_AFTER ? DIFF_BEFORE : DIFF_AFTER];
		canvas_subheading(canvas, run == DIFF_AFTER ? "After" : "Before");
		if (!draw_graph(canvas, &graph))
			canvas_text(canvas, "This run has no samples.");
	}
	for (int run = 0; run < DIFF_RUNS; run++) {
		calltree_destroy(trees[run]);
		free(selves[run]);
	}
}

void diff_write_svg(FILE *file, const struct diff *diff, const struct export_options *options)
{
	AUTO_FREE char *title =
		xformat("%s → %s", diff->names[DIFF_BEFORE], diff->names[DIFF_AFTER]);
	AUTO_FREE char *summary = diff_summary(diff);
	AUTO_FREE char *explanation =
		xformat("Width is the share of one run. %s Colour is the change in %s.",
			direction(options), diff->unit);
	bool speaks_of_heat = !has_allocations_or_throws(diff->profiles[DIFF_AFTER]);
	struct canvas canvas;

	canvas_begin(&canvas, options->title ?: title);
	canvas_text(&canvas, summary);
	draw_filters(&canvas, diff->profiles, DIFF_RUNS, options);
	canvas_text(&canvas, explanation);
	canvas_legend(&canvas, change_colour(1), "only after");
	canvas_legend(&canvas, change_colour(0.5), speaks_of_heat ? "hotter" : "more");
	canvas_legend(&canvas, change_colour(0), "within noise");
	canvas_legend(&canvas, change_colour(-0.5), speaks_of_heat ? "colder" : "less");
	canvas_legend(&canvas, change_colour(-1), "only before");
	draw_runs(&canvas, diff, options);
	canvas_finish(&canvas, file);
}
