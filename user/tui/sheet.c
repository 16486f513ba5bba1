#include "tui/sheet.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "export/classes.h"
#include "export/functions.h"
#include "export/growth.h"
#include "tui/waiters.h"

#define NUMBER_WIDTH 7
#define CURVE_WIDTH 8
#define NAME_WIDTH 24	   /* the least */
#define LONG_NAME_WIDTH 56 /* up to here, names come before notes */
#define NOTE_WIDTH 12	   /* the least */

static void free_row(struct sheet_row *row)
{
	free(row->key);
	for (int cell = 0; cell < CELL_COUNT; cell++)
		free(row->cells[cell]);
}

void sheet_deinit(struct sheet *sheet)
{
	vec_for_each(row, &sheet->rows)
		free_row(row);
	vec_free(&sheet->rows);
}

static char *share(u64 part, u64 whole)
{
	return xformat("%.1f%%", percent(part, whole));
}

static u64 total_of(const struct calltree *tree)
{
	return calltree_node(tree, 0)->total;
}

/* Leaves the numbers to the caller. */
static struct sheet_row *add_function(struct sheet *sheet, const struct calltree *tree,
				      const char *name, u32 frame)
{
	struct sheet_row *row = vec_extend(&sheet->rows, 1);
	struct symbol symbol = profile_frame(tree->profile, frame);

	row->key = xdup_string(name);
	row->kind = frame_kind_in(tree->profile, frame);
	row->cells[CELL_TAG] = xdup_string(frame_description(tree->profile, frame).text);
	row->cells[CELL_NAME] = xdup_string(name);
	row->cells[CELL_NOTE] = export_clean(xdup_string(basename(
		*symbol.file && symbol.language != LANGUAGE_NATIVE ? symbol.file : symbol.module)));
	return row;
}

static void set_shares(struct sheet_row *row, u64 first, u64 first_whole, u64 second,
		       u64 second_whole)
{
	row->first = first;
	row->second = second;
	row->cells[CELL_FIRST] = share(first, first_whole);
	row->cells[CELL_SECOND] = share(second, second_whole);
}

static void replace_cell(struct sheet_row *row, int cell, char *text)
{
	free(row->cells[cell]);
	row->cells[cell] = text;
}

/* A share of bytes or throws says little without their number, so that goes before the kind. */
static char *amount_and_kind(const struct calltree *tree, u64 value, const char *kind)
{
	return xformat("%8s  %s", value ? measure_amount(tree->measure, value).text : "", kind);
}

static char *amount_and_growth(const struct calltree *tree, const struct growth *growth)
{
	AUTO_FREE char *curve = growth_curve(growth, CURVE_WIDTH);
	AUTO_FREE char *trend = growth_word(growth, measure_seconds(tree->profile));

	return xformat("%8s %s %s", measure_amount(tree->measure, growth->bytes).text, curve,
		       trend);
}

static void name_amount_columns(struct sheet *sheet, const struct calltree *tree)
{
	strcpy(sheet->headings[CELL_TAG], has_growth(tree->profile)	   ? "HELD, WITH CALLEES"
					  : tree->measure == MEASURE_BYTES ? "   BYTES  KIND"
									   : "  THROWS  KIND");
	if (event_has_classes(profile_run(tree->profile)->event))
		strcpy(sheet->headings[CELL_NOTE], "CLASS OR FILE");
}

struct sheet sheet_of_functions(const struct calltree *tree, enum sheet_order order)
{
	struct sheet sheet = { .headings = { "SELF", "TOTAL", "KIND", "FUNCTION", "FILE" } };
	AUTO_VEC function_list functions = functions_of(tree);
	bool has_amounts = has_allocations_or_throws(tree->profile);
	AUTO_FREE struct waiters *waiters =
		has_amounts || tree->measure == MEASURE_TIME ? waiters_of(tree) : NULL;
	AUTO_FREE struct growth *growths = has_growth(tree->profile) ? growth_by_name(tree) : NULL;

	if (waiters)
		strcpy(sheet.headings[CELL_NOTE], "FILE OR CALLER");
	if (has_amounts)
		name_amount_columns(&sheet, tree);
	vec_for_each(function, &functions) {
		u64 amount = order == ORDER_SECOND ? function->total : function->self;
		struct sheet_row *row;
		char *note;

		if (frame_is_class(tree->profile, function->frame))
			continue;
		row = add_function(&sheet, tree, function->name, function->frame);
		set_shares(row, function->self, total_of(tree), function->total, total_of(tree));
		if (growths)
			replace_cell(row, CELL_TAG,
				     amount_and_growth(tree, &growths[function->name_id]));
		else if (has_amounts)
			replace_cell(row, CELL_TAG,
				     amount_and_kind(tree, amount, row->cells[CELL_TAG]));
		note = waiters ? waiters_note(&waiters[function->name_id], tree, function->self)
			       : NULL;
		if (note)
			replace_cell(row, CELL_NOTE, note);
	}
	return sheet;
}

struct sheet sheet_of_classes(const struct calltree *tree)
{
	struct sheet sheet = { .headings = { "SHARE", "", "", "CLASS", "CALLER" } };
	AUTO_VEC function_list functions = functions_of(tree);
	AUTO_FREE struct waiters *waiters = waiters_of(tree);

	strcpy(sheet.headings[CELL_SECOND], tree->measure == MEASURE_BYTES ? "BYTES" : "COUNT");
	vec_for_each(class, &functions) {
		struct sheet_row *row;

		if (!frame_is_class(tree->profile, class->frame))
			continue;
		row = add_function(&sheet, tree, class->name, class->frame);
		set_shares(row, class->total, total_of(tree), class->total, total_of(tree));
		replace_cell(row, CELL_SECOND,
			     xdup_string(measure_amount(tree->measure, class->total).text));
		replace_cell(row, CELL_TAG, xdup_string(""));
		replace_cell(row, CELL_NOTE,
			     waiters_note(&waiters[class->name_id], tree, class->total)
				     ?: xdup_string(""));
	}
	return sheet;
}

struct group {
	u32 context; /* the latest */
	u64 value, weight;
	u32 hottest; /* a name */
	u64 hottest_value;
};

static char *group_name(const char *key, const char *value, const struct profile_context *who)
{
	const char *pod = profile_label(who, "pod"), *space = profile_label(who, "namespace");

	if (strcmp(key, "pid") == 0)
		return xdup_string(who->process);
	if (strcmp(key, "tid") == 0)
		return xformat("%s (%s)", who->thread, who->process);
	if (!*value)
		return xformat("[no %s]", key);
	if (strcmp(key, "pod") == 0 && pod && space)
		return xformat("%s/%s", space, pod);
	return xdup_string(value);
}

static void add_group(struct sheet *sheet, const struct calltree *tree, const char *key,
		      const char *value, const struct group *group)
{
	struct profile_context who = profile_context(tree->profile, group->context);
	struct sheet_row *row = vec_extend(&sheet->rows, 1);
	double seconds = measure_seconds(tree->profile);

	row->key = xdup_string(value);
	row->first = group->value;
	row->second = group->weight;
	row->cells[CELL_FIRST] = share(group->value, total_of(tree));
	row->cells[CELL_SECOND] =
		tree->measure == MEASURE_SAMPLES
			? xformat("%.0f%%", percent(group->weight, seconds * SECOND))
			: xdup_string(measure_amount(tree->measure, group->value).text);
	row->cells[CELL_TAG] = xdup_string(*sheet->headings[CELL_TAG] ? value : "");
	row->cells[CELL_NAME] = export_clean(group_name(key, value, &who));
	row->cells[CELL_NOTE] =
		xdup_string(group->hottest ? pool_get(&tree->names, group->hottest) : "");
}

static void add_up_groups(const struct calltree *tree, const u32 *group_of, struct group *groups)
{
	CLEANUP(hashmap_deinit) struct hashmap selves = { 0 }; /* by group and name */
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);

	for (size_t i = 0; i < count; i++) {
		u32 id = group_of[i];
		u32 name = calltree_name_id(tree, calltree_credited(tree, tree->sample_nodes[i]));
		u64 value = measure_sample(tree->measure, &samples[i]);
		u64 self = hashmap_put(&selves, (u64)id << 32 | name)->value += value;
		struct group *group = &groups[id];

		group->context = samples[i].context;
		group->value += value;
		group->weight += samples[i].weight;
		if (self > group->hottest_value) {
			group->hottest = name;
			group->hottest_value = self;
		}
	}
}

static void name_group_columns(struct sheet *sheet, enum measure measure, const char *key)
{
	static const char *const amounts[] = {
		[MEASURE_SAMPLES] = "CPU",
		[MEASURE_TIME] = "TIME",
		[MEASURE_BYTES] = "BYTES",
		[MEASURE_WEIGHT] = "COUNT",
	};
	const char *owner = strcmp(key, "pid") == 0   ? "process"
			    : strcmp(key, "tid") == 0 ? "thread"
						      : NULL;
	const char *texts[] = { "share", amounts[measure], owner ? key : "", owner ?: key,
				"hottest function" };

	for (int cell = 0; cell < CELL_COUNT; cell++) {
		for (int i = 0; texts[cell][i] && i < HEADING_SIZE - 1; i++)
			sheet->headings[cell][i] = toupper((u8)texts[cell][i]);
	}
}

/* Gives, to free, each sample's group: the id in `values` of its value for `key`. */
static u32 *group_samples(const struct profile *profile, const char *key, struct pool *values)
{
	AUTO_FREE u32 *by_context = xcalloc(profile_context_count(profile) + 1, sizeof(u32));
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	u32 *group_of = xcalloc(count, sizeof(u32));

	for (size_t i = 0; i < count; i++) {
		u32 *id = sample_labels_have(samples[i].labels, key)
				  ? &group_of[i]
				  : &by_context[samples[i].context];

		if (!*id) {
			AUTO_FREE char *value = sample_property(profile, &samples[i], key);

			*id = pool_add_string(values, value ?: SHEET_NO_VALUE);
		}
		group_of[i] = *id;
	}
	return group_of;
}

struct sheet sheet_of_groups(const struct calltree *tree, const char *key)
{
	struct sheet sheet = { 0 };
	CLEANUP(pool_deinit) struct pool values = { 0 };
	AUTO_FREE u32 *group_of = group_samples(tree->profile, key, &values);
	AUTO_FREE struct group *groups = xcalloc(pool_count(&values) + 1, sizeof(*groups));

	name_group_columns(&sheet, tree->measure, key);
	add_up_groups(tree, group_of, groups);
	for (u32 id = 1; id <= pool_count(&values); id++) {
		if (groups[id].value)
			add_group(&sheet, tree, key, pool_get(&values, id), &groups[id]);
	}
	return sheet;
}

enum {
	SECTION_FUNCTION,
	SECTION_CALLERS,
	SECTION_CALLEES
};

struct neighbour {
	u64 weight;
	u32 frame;
};

/* Whether the call that leads to `node` also occurs above it, where its samples are counted. */
static bool repeats_a_call(const struct calltree *tree, u32 node)
{
	u32 callee = calltree_name_id(tree, node);
	u32 caller = calltree_name_id(tree, calltree_parent(tree, node));

	while ((node = calltree_parent(tree, node))) {
		if (calltree_name_id(tree, node) == callee &&
		    calltree_name_id(tree, calltree_parent(tree, node)) == caller)
			return true;
	}
	return false;
}

static void add_section(struct sheet *sheet, const struct calltree *tree,
			const struct function *function, int section)
{
	AUTO_FREE struct neighbour *neighbours =
		xcalloc(pool_count(&tree->names) + 1, sizeof(*neighbours));
	size_t first = sheet->rows.count;
	struct sheet_row *heading = vec_extend(&sheet->rows, 1);

	heading->cells[CELL_NAME] = xdup_string(section == SECTION_CALLERS ? "Called by" : "Calls");
	for (u32 callee = 1; callee < calltree_size(tree); callee++) {
		u32 caller = calltree_parent(tree, callee);
		u32 own = section == SECTION_CALLERS ? callee : caller,
		    other = caller ^ callee ^ own;
		struct neighbour *neighbour = &neighbours[calltree_name_id(tree, other)];

		if (calltree_name_id(tree, own) != function->name_id ||
		    !calltree_node(tree, caller)->frame || repeats_a_call(tree, callee))
			continue;
		neighbour->weight += calltree_node(tree, callee)->total;
		neighbour->frame = calltree_node(tree, other)->frame;
	}
	for (u32 name = 1; name <= pool_count(&tree->names); name++) {
		u64 weight = neighbours[name].weight;

		if (weight)
			set_shares(add_function(sheet, tree, pool_get(&tree->names, name),
						neighbours[name].frame),
				   weight, function->total, weight, total_of(tree));
	}
	for (size_t i = first; i < sheet->rows.count; i++)
		sheet->rows.items[i].section = section;
}

struct sheet sheet_of_calls(const struct calltree *tree, const char *name)
{
	struct sheet sheet = { .headings = { "OF IT", "OF ALL", "KIND", "FUNCTION", "FILE" } };
	AUTO_VEC function_list functions = functions_of(tree);

	vec_for_each(function, &functions) {
		bool is_code = !frame_is_class(tree->profile, function->frame);
		struct sheet_row *row;

		if (strcmp(function->name, name) != 0)
			continue;
		row = add_function(&sheet, tree, name, function->frame);
		set_shares(row, function->total, function->total, function->total, total_of(tree));
		if (is_code)
			replace_cell(row, CELL_NAME,
				     xformat("%s (self %.1f%%)", name,
					     percent(function->self, function->total)));
		add_section(&sheet, tree, function, SECTION_CALLERS);
		if (is_code)
			add_section(&sheet, tree, function, SECTION_CALLEES);
	}
	return sheet;
}

static int compare_rows(const void *left, const void *right, void *arg)
{
	const struct sheet_row *a = left, *b = right;
	enum sheet_order order = *(enum sheet_order *)arg;
	int by_section = COMPARE(a->section, b->section) ?: COMPARE(!!a->key, !!b->key);
	int by_first = COMPARE(b->first, a->first), by_second = COMPARE(b->second, a->second);

	if (by_section || !a->key)
		return by_section;
	if (order != ORDER_NAME && (by_first || by_second))
		return order == ORDER_FIRST ? by_first ?: by_second : by_second ?: by_first;
	return strcasecmp(a->cells[CELL_NAME], b->cells[CELL_NAME]) ?: strcmp(a->key, b->key);
}

void sheet_sort(struct sheet *sheet, enum sheet_order order)
{
	if (sheet->rows.count)
		qsort_r(sheet->rows.items, sheet->rows.count, sizeof(struct sheet_row),
			compare_rows, &order);
}

void sheet_search(struct sheet *sheet, const struct pattern *pattern)
{
	size_t kept = 0;

	vec_for_each(row, &sheet->rows) {
		bool keep = !row->key;

		for (int cell = CELL_TAG; cell < CELL_COUNT && !keep; cell++)
			keep = pattern_matches(pattern, row->cells[cell]);
		if (keep)
			sheet->rows.items[kept++] = *row;
		else
			free_row(row);
	}
	sheet->rows.count = kept;
}

/* Bytes will do for a name, which never takes more columns than that. A curve takes fewer. */
static int width_of(const char *text, int cell)
{
	int width = 0;

	for (; *text; text++)
		width += cell != CELL_TAG || (*text & 0xc0) != 0x80;
	return width;
}

void sheet_widths(const struct sheet *sheet, int width, int widths[CELL_COUNT])
{
	int left = width;

	for (int cell = 0; cell < CELL_COUNT; cell++) {
		widths[cell] =
			MAX(strlen(sheet->headings[cell]), cell < CELL_TAG ? NUMBER_WIDTH : 0);
		vec_for_each(row, &sheet->rows)
			widths[cell] =
				MAX(widths[cell], row->key ? width_of(row->cells[cell], cell) : 0);
		if (cell < CELL_NAME && widths[cell])
			left -= widths[cell] + 2;
	}
	widths[CELL_NAME] =
		MIN(MAX(widths[CELL_NAME], NAME_WIDTH), MAX(LONG_NAME_WIDTH, left - 30));
	widths[CELL_NOTE] = left - widths[CELL_NAME] - 2;
	if (widths[CELL_NOTE] < NOTE_WIDTH) {
		widths[CELL_NAME] = MAX(left, 0);
		widths[CELL_NOTE] = 0;
	}
}

static void print_cells(FILE *file, const char *const *cells, const int *widths)
{
	fprintf(file, "%*s  %*s  ", widths[CELL_FIRST], cells[CELL_FIRST], widths[CELL_SECOND],
		cells[CELL_SECOND]);
	if (widths[CELL_TAG])
		fprintf(file, "%s%*s  ", cells[CELL_TAG],
			widths[CELL_TAG] - width_of(cells[CELL_TAG], CELL_TAG), "");
	if (*cells[CELL_NOTE])
		fprintf(file, "%-*s  %s\n", widths[CELL_NAME], cells[CELL_NAME], cells[CELL_NOTE]);
	else
		fprintf(file, "%s\n", cells[CELL_NAME]);
}

void sheet_print(const struct sheet *sheet, FILE *file, size_t limit)
{
	struct sheet shown = *sheet;
	const char *headings[CELL_COUNT];
	int widths[CELL_COUNT];

	shown.rows.count = MIN(shown.rows.count, limit);
	sheet_widths(&shown, 120, widths);
	for (int cell = 0; cell < CELL_COUNT; cell++)
		headings[cell] = sheet->headings[cell];
	print_cells(file, headings, widths);
	vec_for_each(row, &shown.rows)
		print_cells(file, (const char *const *)row->cells, widths);
}
