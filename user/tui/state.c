#include "tui/state.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/growth.h"
#include "export/summary.h"
#include "tui/kept_names.h"

void top_deinit(struct top *top)
{
	vec_for_each(visit, &top->visits) {
		free(visit->function);
		free(visit->left.key);
	}
	vec_free(&top->visits);
	free(top->group);
	free(top->focus_key);
	free(top->focus_value);
	free(top->focus_name);
	free(top->place.key);
	flame_deinit(&top->flame);
	sheet_deinit(&top->sheet);
	calltree_destroy(top->tree);
	profile_destroy(top->profile);
	history_deinit(&top->history);
	history_deinit(&top->held);
}

/* A single table gets the held blocks when the run ends, as a recording does. */
static bool follows_held_blocks(const struct top *top)
{
	return !top->options->once && profile_find_event(engine_profile(top->engine), "leak") >= 0;
}

void top_advance(struct top *top)
{
	u64 now = profile_run(engine_profile(top->engine))->end;
	u64 recent = top->options->once ? 0 : now - MIN(now, top->options->window);

	if (!top->paused)
		top->span = (struct span){ MIN(MAX(recent, top->since), now), now };
	if (!top->ended && !top->paused && follows_held_blocks(top)) {
		history_take_held(&top->held, &top->history, top->engine);
		top->held_span.to = now;
	}
	top->held_span.from = MIN(top->since, top->held_span.to);
	if (!top->ended)
		history_trim(&top->history, top->engine, recent, top->span);
	if (!top->paused)
		top_reselect(top);
}

static bool takes_context(void *arg, const struct profile_context *who)
{
	const struct top *top = arg;
	AUTO_FREE char *value = top->focus_key ? context_property(who, top->focus_key) : NULL;

	return filter_takes_context(&top->options->filter, who) &&
	       (!top->focus_key || strcmp(value ?: SHEET_NO_VALUE, top->focus_value) == 0);
}

/* The names of functions that outlast a tree: those of the cursor, the open calls and the zoom. */
static void list_kept_names(struct top *top, name_list *names)
{
	if (top_lists_frames(top) && top->place.key)
		vec_push(names, &top->place.key);
	vec_for_each(visit, &top->visits) {
		vec_push(names, &visit->function);
		if (visit->left.key)
			vec_push(names, &visit->left.key);
	}
	vec_for_each(name, &top->flame.path)
		vec_push(names, name);
}

static struct profile *extract_event(struct top *top)
{
	const struct profile *run = engine_profile(top->engine);
	bool is_held =
		top->held.samples.profile && (int)top->event == profile_find_event(run, "leak");
	struct span span = is_held ? top->held_span : top->span;
	struct profile *profile = history_extract(is_held ? &top->held : &top->history,
						  profile_run(run), span, takes_context, top);
	u64 dropped = profile_run(profile)->lost - profile_run(run)->lost;

	profile_keep_event(profile, top->event);
	profile_info(profile)->lost = profile_event(run, top->event).lost + dropped;
	return profile;
}

void top_reselect(struct top *top)
{
	AUTO(profile) struct profile *earlier = top->profile;
	AUTO_VEC name_list names = { 0 };

	calltree_destroy(top->tree);
	top->profile = extract_event(top);
	list_kept_names(top, &names);
	if (earlier && names.count)
		carry_names_over(&names, earlier, top->profile, &top->names);
	/* Every wait ends in the scheduler, which would be a table's only row. A flame has room. */
	top->names.cut_waits = measure_of(top->profile) == MEASURE_TIME && top->view != TOP_FLAME;
	top->tree = calltree_create(top->profile, &top->names);
	top_retabulate(top);
}

static struct sheet make_table(const struct top *top)
{
	if (top->visits.count)
		return sheet_of_calls(top->tree, top_open_function(top));
	switch (top->view) {
	case TOP_FUNCTIONS:
		return sheet_of_functions(top->tree, top->order);
	case TOP_CLASSES:
		return sheet_of_classes(top->tree);
	case TOP_PROCESSES:
		return sheet_of_groups(top->tree, "pid");
	case TOP_THREADS:
		return sheet_of_groups(top->tree, "tid");
	case TOP_GROUPS:
		return sheet_of_groups(top->tree, top->group);
	default:
		return (struct sheet){ 0 };
	}
}

void top_retabulate(struct top *top)
{
	struct place *place = &top->place;

	sheet_deinit(&top->sheet);
	top->sheet = make_table(top);
	/* The search found the function; it is not meant for its callers. */
	if (*top->search && !top->visits.count) {
		CLEANUP(pattern_deinit) struct pattern pattern;

		pattern_init(&pattern, top->search, PATTERN_ANY_CASE);
		sheet_search(&top->sheet, &pattern);
	}
	sheet_sort(&top->sheet, top->order);
	vec_for_each(row, &top->sheet.rows) {
		if (place->key && row->key && row->section == place->section &&
		    strcmp(row->key, place->key) == 0)
			place->row = row - top->sheet.rows.items;
	}
	place->row = MIN(place->row, MAX(top->sheet.rows.count, 1) - 1);
}

/* Headings are passed over. At the very top, the cursor stays there whatever is hottest. */
void top_select_row(struct top *top, long row)
{
	const struct sheet_row *rows = top->sheet.rows.items;
	long last = (long)top->sheet.rows.count - 1, step = row < (long)top->place.row ? -1 : 1;

	if (last < 0)
		return;
	row = MAX(MIN(row, last), 0);
	while (!rows[row].key && row + step >= 0 && row + step <= last)
		row += step;
	while (!rows[row].key && row > 0)
		row--;
	free(top->place.key);
	top->place.key = row ? xdup_string(rows[row].key) : NULL;
	top->place.section = rows[row].section;
	top->place.row = row;
}

void top_say(struct top *top, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(top->message, sizeof(top->message), fmt, args);
	va_end(args);
	text_sanitize(top->message);
	top->message_time = clock_now();
}

/* What comes before the rate of samples. The caller frees it. */
static char *describe_amount(const struct profile *profile, u64 weight)
{
	double seconds = measure_seconds(profile);

	if (has_growth(profile)) {
		struct growth growth = growth_of(profile);
		AUTO_FREE char *trend = growth_word(&growth, seconds);

		return xformat("%s held, %s%s", measure_amount(MEASURE_BYTES, weight).text, trend,
			       *trend ? ", " : "");
	}
	if (measure_of(profile) != MEASURE_BYTES)
		return xdup_string("");
	return xformat("%s/s, ",
		       measure_amount(MEASURE_BYTES, seconds ? weight / seconds : 0).text);
}

char *top_status(const struct top *top)
{
	AUTO_SUMMARY struct summary summary = summary_of(top->profile);
	double seconds = measure_seconds(top->profile);
	AUTO_FREE char *amount = describe_amount(top->profile, summary.weight);
	AUTO_FREE char *samples =
		has_growth(top->profile)
			? xformat("%llu samples", summary.samples)
			: xformat("%.0f samples/s", seconds ? summary.samples / seconds : 0);

	return xformat("%s%s over %.0f s, %.1f%% complete, %llu lost, own CPU %.1f%%", amount,
		       samples, seconds, summary_completeness(&summary),
		       profile_run(top->profile)->lost, top->own_cpu);
}

char *top_why_empty(const struct top *top)
{
	AUTO_FREE char *why = NULL;

	if (top->visits.count)
		return xformat("No recent sample has %s.", top_open_function(top));
	if (calltree_node(top->tree, 0)->total && top->view == TOP_CLASSES && !*top->search)
		return xdup_string("These samples have no classes.");
	if (calltree_node(top->tree, 0)->total && top->names.hide && !*top->search)
		return xformat("Every frame is hidden. %s shows them.",
			       top->options->once ? "A run without --hide" : "The key H");
	if (calltree_node(top->tree, 0)->total)
		return xdup_string("Nothing matches the search.");
	if (top->focus_key || top->options->filter.rules.count)
		return xdup_string("No recent sample passes the filter.");
	if (!top->ended && measure_seconds(top->profile) < 1)
		return xdup_string("Waiting for samples.");
	why = summary_why_empty(top->profile);
	return xformat("No samples: %s.", why);
}
