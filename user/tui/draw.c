/* Top's screen: three lines of header, the view, and a line of keys or news. */
#include "base/clock.h"
#include "base/text.h"
#include "tui/screen.h"
#include "tui/state.h"

#define HEADER_LINES 3
#define MESSAGE_TIME (8 * SECOND)
#define GAP 2

static const char *const help[][2] = {
	{ "1-6, Tab", "functions, processes, threads, containers, flame, classes" },
	{ "arrows, hjkl", "move; also PgUp, PgDn, Home and End" },
	{ "Enter", "on a function: its callers and callees" },
	{ "", "on a process, thread or container: only its samples" },
	{ "", "in the flame view: zoom (c opens callers and callees)" },
	{ "Esc", "back: leave the function, zoom, search or filter" },
	{ "/", "search, for text or a regular expression" },
	{ "s", "sort by the next column" },
	{ "n", "count each source line by itself" },
	{ "H", "hide the next set of layers: kernel, native and runtime frames" },
	{ "g", "group by the next label: container, pod, namespace..." },
	{ "e", "show the next event, if -e was repeated" },
	{ "p, Space", "pause the display; sampling goes on" },
	{ "z", "start counting afresh" },
	{ "w", "write the shown samples to a recording in this folder" },
	{ "q", "quit" },
	{ "SELF", "the share of samples in the function itself" },
	{ "TOTAL", "the same, with all that it calls" },
};

static void draw_events(const struct top *top, int *x)
{
	for (u32 index = 0; index < top_event_count(top); index++) {
		struct profile_event event = profile_event(engine_profile(top->engine), index);
		attr_t look = top_event_count(top) == 1 ? A_NORMAL
			      : index == top->event	? A_REVERSE | A_BOLD
							: A_DIM;

		*x += index ? GAP : 0;
		screen_append(0, x, look, "%s", event.name);
		if (event.frequency)
			screen_append(0, x, look, " at %u Hz", event.frequency);
	}
}

static void draw_title(const struct top *top)
{
	const struct profile_info *info = profile_run(top->profile);
	AUTO_FREE char *target = text_sanitize(xdup_string(info->target));
	AUTO_FREE char *status = top_status(top);
	AUTO_FREE char *hidden = layers_text(top->names.hide);
	int x = 0;

	screen_append(0, &x, A_BOLD, "unspool top  ");
	if (top->paused || top->ended) {
		screen_append(0, &x, A_REVERSE | A_BOLD,
			      top->ended ? " TARGET ENDED " : " PAUSED ");
		x += GAP;
	}
	draw_events(top, &x);
	if (top->names.hide)
		screen_append(0, &x, A_BOLD, "  hiding %s", hidden);
	if (top->focus_name)
		screen_append(0, &x, A_BOLD, "  only %s", top->focus_name);
	vec_for_each(rule, &top->options->filter.rules)
		screen_append(0, &x, A_BOLD, "  %s=%s", rule->key, rule->pattern.text);
	screen_put(0, x + GAP, COLS, FIT_LEFT, A_DIM, target);
	screen_put(1, 0, COLS, FIT_LEFT, A_NORMAL, status);
}

static void draw_tabs(const struct top *top)
{
	AUTO_FREE char *by = xformat("By %s", top->group);
	const char *names[TOP_COUNT] = {
		"Functions", "Processes",
		"Threads",   strcmp(top->group, "container") != 0 ? by : "Containers",
		"Flame",     "Classes"
	};
	int x = 0;

	for (enum top_view view = 0; view < top->view_count; view++) {
		screen_append(2, &x, view == top->view ? A_REVERSE | A_BOLD : A_NORMAL, " %d %s ",
			      view + 1, names[view]);
		x++;
	}
	if (*top->search && !top->typing)
		screen_append(2, &x, A_BOLD, " /%s", top->search);
}

static void draw_cells(int y, const char *const *cells, const int *widths, const attr_t *looks)
{
	/* A name is known by its end, but a list of shares begins with the largest. */
	const enum screen_fit fits[] = { FIT_RIGHT, FIT_RIGHT, FIT_LEFT, FIT_END,
					 strstr(cells[CELL_NOTE], "%, ") ? FIT_LEFT : FIT_END };

	for (int cell = 0, x = 0; cell < CELL_COUNT; cell++) {
		screen_put(y, x, widths[cell], fits[cell], looks[cell], cells[cell]);
		x += widths[cell] ? widths[cell] + GAP : 0;
	}
}

static void draw_headings(const struct top *top, int y, const int *widths)
{
	static const int sorted[] = {
		[ORDER_FIRST] = CELL_FIRST, [ORDER_SECOND] = CELL_SECOND, [ORDER_NAME] = CELL_NAME
	};
	char texts[CELL_COUNT][HEADING_SIZE + sizeof("▾")];
	const char *cells[CELL_COUNT];
	attr_t looks[CELL_COUNT];

	for (int cell = 0; cell < CELL_COUNT; cell++) {
		snprintf(texts[cell], sizeof(texts[cell]), "%s%s",
			 cell == sorted[top->order] ? "▾" : "", top->sheet.headings[cell]);
		cells[cell] = texts[cell];
		looks[cell] = A_BOLD | A_UNDERLINE;
	}
	screen_put(y, 0, COLS, FIT_LEFT, A_UNDERLINE, "");
	draw_cells(y, cells, widths, looks);
}

static void draw_row(const struct sheet_row *row, bool selected, int y, const int *widths)
{
	attr_t looks[CELL_COUNT] = { [CELL_TAG] = screen_ink(row->kind), [CELL_NOTE] = A_DIM };

	if (!row->key) {
		screen_put(y, 0, COLS, FIT_LEFT, A_BOLD, row->cells[CELL_NAME]);
		return;
	}
	for (int cell = 0; cell < CELL_COUNT && selected; cell++)
		looks[cell] = A_REVERSE;
	screen_put(y, 0, COLS, FIT_LEFT, looks[CELL_NAME], "");
	draw_cells(y, (const char *const *)row->cells, widths, looks);
}

static void draw_table(struct top *top, int y, int height)
{
	struct place *place = &top->place;
	size_t lines = MAX(height - 1, 1), count = top->sheet.rows.count;
	struct sheet visible = top->sheet;
	int widths[CELL_COUNT];

	place->scroll = MIN(MIN(place->scroll, place->row), count - MIN(count, lines));
	place->scroll = MAX(place->scroll + lines, place->row + 1) - lines;
	visible.rows.items += place->scroll;
	visible.rows.count = MIN(count - place->scroll, lines);
	sheet_widths(&visible, COLS, widths);
	draw_headings(top, y, widths);
	for (size_t i = 0; i < visible.rows.count; i++)
		draw_row(&visible.rows.items[i], place->scroll + i == place->row, y + 1 + i,
			 widths);
}

static void draw_view(struct top *top, int y, int height)
{
	if (top->helping) {
		for (size_t i = 0; i < ARRAY_SIZE(help); i++) {
			screen_put(y + 1 + i, 0, 14, FIT_RIGHT, A_BOLD, help[i][0]);
			screen_put(y + 1 + i, 14 + GAP, COLS, FIT_LEFT, A_NORMAL, help[i][1]);
		}
	} else if (top->sheet.rows.count) {
		draw_table(top, y, height);
	} else if (top_shows_flame(top) && calltree_node(top->tree, 0)->total) {
		CLEANUP(pattern_deinit) struct pattern search;

		pattern_init(&search, top->search, PATTERN_ANY_CASE);
		flame_draw(&top->flame, top->tree, *top->search ? &search : NULL, y, height);
	} else {
		AUTO_FREE char *why = top_why_empty(top);

		screen_put(y + 1, 1, COLS, FIT_LEFT, A_NORMAL, why);
	}
}

static void draw_footer(const struct top *top, int y)
{
	bool in_flame = top_shows_flame(top);
	const char *keys[][2] = {
		{ "e", "event" },
		{ "Enter", in_flame ? "zoom" : "open" },
		{ "Esc", "back" },
		{ "/", "search" },
		{ in_flame ? "c" : "s", in_flame ? "calls" : "sort" },
		{ "p", top->paused ? "resume" : "pause" },
		{ "H", "hide" },
		{ "w", "save" },
		{ "?", "help" },
		{ "q", "quit" },
	};
	int x = 0;

	screen_put(y, 0, COLS, FIT_LEFT, A_NORMAL, "");
	if (top->typing) {
		screen_append(y, &x, A_BOLD, "/%s", top->search);
		screen_append(y, &x, A_REVERSE, " ");
	} else if (top->helping) {
		screen_append(y, &x, A_DIM, "Press any key.");
	} else if (*top->message && clock_now() < top->message_time + MESSAGE_TIME) {
		screen_put(y, 0, COLS, FIT_LEFT, A_BOLD, top->message);
	} else {
		/* The first is for several events. It takes the room of the second. */
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
			if (i == (top_event_count(top) > 1))
				continue;
			screen_append(y, &x, A_BOLD, "%s", keys[i][0]);
			screen_append(y, &x, A_DIM, " %s  ", keys[i][1]);
		}
	}
}

void top_draw(struct top *top)
{
	erase();
	draw_title(top);
	draw_tabs(top);
	draw_view(top, HEADER_LINES, LINES - HEADER_LINES - 1);
	draw_footer(top, LINES - 1);
	refresh();
}
