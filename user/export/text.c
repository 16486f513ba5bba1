/* The report for a terminal: the hottest functions, and a call tree either way up. */
#include <math.h>

#include "base/text.h"
#include "export/classes.h"
#include "export/functions.h"
#include "export/growth.h"
#include "export/hottest.h"
#include "export/leads.h"
#include "export/summary.h"

#define SHOWN_LEADS 10
#define SHOWN_LEAKS 10

/*
 * A row of the printed tree. Callers first, it is one node of the call tree. Reversed, it is all
 * the stacks that end alike, each with a cursor that has climbed as far as this row.
 */
struct climber {
	u32 node, name;
	u64 weight;
};

struct row {
	struct climber *climbers;
	size_t count;
	u64 total;
	size_t indent; /* bytes of the printer's guide lines */
	enum {
		ROW_ONLY,
		ROW_BRANCH,
		ROW_LAST_BRANCH
	} place;
};

struct printer {
	FILE *file;
	const struct calltree *tree;
	u64 whole, least;
	bool reverse;
	VEC(struct row) pending; /* the next to print comes last */
	VEC(char) guides;
};

static int compare_rows(const void *left, const void *right, void *tree)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->total, b->total)
		       ?: strcmp(calltree_name(tree, b->climbers->node),
				 calltree_name(tree, a->climbers->node));
}

static int compare_climbers(const void *a, const void *b)
{
	return COMPARE(((const struct climber *)a)->name, ((const struct climber *)b)->name);
}

/* Makes a row of each run of climbers that stand on the same name. */
static void queue_rows(struct printer *p, const struct climber *climbers, size_t count)
{
	size_t first = p->pending.count, added;

	for (size_t start = 0, end; start < count; start = end) {
		u64 total = 0;

		for (end = start; end < count && climbers[end].name == climbers[start].name; end++)
			total += climbers[end].weight;
		if (total >= p->least)
			vec_push(&p->pending,
				 { xdup(climbers + start, (end - start) * sizeof(*climbers)),
				   end - start, total, p->guides.count, ROW_BRANCH });
	}
	added = p->pending.count - first;
	if (!added)
		return;
	qsort_r(p->pending.items + first, added, sizeof(struct row), compare_rows, (void *)p->tree);
	p->pending.items[first].place = added == 1 ? ROW_ONLY : ROW_LAST_BRANCH;
}

static void queue_below(struct printer *p, const struct row *row)
{
	AUTO_VEC VEC(struct climber) next = { 0 };
	const struct calltree *tree = p->tree;

	for (size_t i = 0; i < row->count; i++) {
		u32 node = row->climbers[i].node;

		if (!p->reverse) {
			for (node = calltree_node(tree, node)->child; node;
			     node = calltree_node(tree, node)->sibling)
				vec_push(&next, { node, calltree_name_id(tree, node),
						  calltree_node(tree, node)->total });
		} else if ((node = calltree_parent(tree, node))) {
			vec_push(&next,
				 { node, calltree_name_id(tree, node), row->climbers[i].weight });
		}
	}
	vec_sort(&next, compare_climbers);
	queue_rows(p, next.items, next.count);
}

static void queue_leaves(struct printer *p)
{
	AUTO_VEC VEC(struct climber) leaves = { 0 };

	for (u32 node = 1; node < calltree_size(p->tree); node++) {
		u64 self = calltree_node(p->tree, node)->self;

		if (self)
			vec_push(&leaves, { node, calltree_name_id(p->tree, node), self });
	}
	vec_sort(&leaves, compare_climbers);
	queue_rows(p, leaves.items, leaves.count);
}

/* Only a branch indents, so a chain of a thousand calls still fits the screen. */
static void print_row(struct printer *p, const struct row *row)
{
	static const char *const joints[] = { "", "├─ ", "└─ " }, *const guides[] = { "", "│  ",
										      "   " };
	u64 self = calltree_node(p->tree, row->climbers->node)->self;
	size_t length = strlen(guides[row->place]);

	fprintf(p->file, "%6.1f%%  ", percent(row->total, p->whole));
	if (!p->reverse && self)
		fprintf(p->file, "%5.1f%%  ", percent(self, p->whole));
	else if (!p->reverse)
		fputs("        ", p->file);
	p->guides.count = row->indent;
	memcpy(vec_extend(&p->guides, length), guides[row->place], length);
	fprintf(p->file, "%.*s%s%s\n", (int)row->indent, p->guides.items, joints[row->place],
		calltree_name(p->tree, row->climbers->node));
}

static void print_tree(struct printer *p)
{
	if (p->reverse) {
		fputs("\n  SHARE  CALL TREE, each function above its callers\n", p->file);
		queue_leaves(p);
	} else {
		fputs("\n  TOTAL    SELF  CALL TREE, each function above its callees\n", p->file);
		queue_below(p, &(struct row){ .climbers = &(struct climber){ 0 }, .count = 1 });
	}
	while (p->pending.count) {
		struct row row = p->pending.items[--p->pending.count];

		print_row(p, &row);
		queue_below(p, &row);
		free(row.climbers);
	}
	vec_free(&p->pending);
	vec_free(&p->guides);
}

static void print_functions(const struct printer *p, const struct calltree *tree,
			    enum function_order order)
{
	static const char *const amounts[] = {
		[MEASURE_SAMPLES] = "SAMPLES",
		[MEASURE_TIME] = "TIME",
		[MEASURE_BYTES] = "BYTES",
		[MEASURE_WEIGHT] = "AMOUNT",
	};
	AUTO_VEC function_list functions = functions_of(tree);
	u64 rest = 0, rest_count = 0;

	functions_sort(&functions, order);
	fprintf(p->file, "\n   SELF   TOTAL %10s  %-22s  FUNCTION\n",
		measures_event(tree->profile, "exception") ? "THROWS" : amounts[tree->measure],
		"KIND");
	vec_for_each(function, &functions) {
		if ((order == SORT_TOTAL ? function->total : function->self) >= p->least) {
			fprintf(p->file, "%6.1f%% %6.1f%% %10s  %-22s  %s\n",
				percent(function->self, p->whole),
				percent(function->total, p->whole),
				measure_amount(tree->measure, function->self).text,
				frame_description(tree->profile, function->frame).text,
				function->name);
		} else if (function->self) {
			rest += function->self;
			rest_count++;
		}
	}
	if (rest)
		fprintf(p->file, "%6.1f%% %7s %10s  %-22s  (%llu more; see --min-percent)\n",
			percent(rest, p->whole), "", measure_amount(tree->measure, rest).text, "",
			rest_count);
}

/* The scheduler would be the only row of a table of waits, so it gets a tree without that. */
static void print_table(const struct printer *p, struct export_options options)
{
	AUTO(calltree) struct calltree *cut = NULL;

	options.cut_waits = p->tree->measure == MEASURE_TIME;
	if (options.cut_waits)
		cut = calltree_create(p->tree->profile, &options);
	print_functions(p, cut ?: p->tree, options.sort);
}

static void print_leads(FILE *file, const struct calltree *tree,
			const struct export_options *options)
{
	AUTO_FREE u64 *values = measure_by_stack(tree->profile);
	CLEANUP(leads_deinit) struct leads leads = { 0 };

	leads_add(&leads, tree->profile, values, options);
	leads_print(&leads, file, SHOWN_LEADS, options->min_percent, "\n");
}

static void print_leaks(FILE *file, const struct profile *profile,
			const struct export_options *options)
{
	CLEANUP(hottest_deinit) struct hottest hottest = { .options = options };
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		hottest_add(&hottest, profile, &samples[i]);
	hottest_fold(&hottest, profile);
	fputc('\n', file);
	hottest_print_held(&hottest, profile, file, SHOWN_LEAKS, options->min_percent);
}

static void print_heading(FILE *file, const struct profile *profile)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	AUTO_FREE char *target = text_sanitize(xdup_string(profile_run(profile)->target));
	AUTO_FREE char *line = summary_line(&summary);
	AUTO_FREE char *note = summary_inlining_note(&summary);
	json_auto_t *stats = summary_json(&summary);
	const char *reason, *separator = "Truncated: ";
	json_t *count;

	if (*target)
		fprintf(file, "Profile of %s\n", target);
	fprintf(file, "%s\n", line);
	json_object_foreach(json_object_get(stats, "truncated"), reason, count) {
		fprintf(file, "%s%lld %s", separator, json_integer_value(count), reason);
		separator = ", ";
	}
	if (summary.complete < summary.samples)
		fputc('\n', file);
	if (note)
		fprintf(file, "Note: %s\n", note);
}

void export_text(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO(calltree) struct calltree *tree = calltree_create(profile, options);
	u64 whole = calltree_node(tree, 0)->total;
	struct printer p = {
		.file = file, .tree = tree, .whole = whole, .reverse = options->reverse
	};

	p.least = MAX(ceil(whole * options->min_percent / 100), 1);
	print_heading(file, profile);
	/* No table of functions can say whose wait or block it was, so even `flat` lists those. */
	if (whole && !options->tree && options->sort == SORT_SELF &&
	    (!options->flat || tree->measure == MEASURE_TIME || has_allocations_or_throws(profile)))
		print_leads(file, tree, options);
	if (whole && !options->tree && !options->flat && has_growth(profile))
		print_leaks(file, profile, options);
	if (whole && !options->tree)
		print_table(&p, *options);
	if (whole && !options->flat)
		print_tree(&p);
}
