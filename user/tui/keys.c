/* What top's keys do. */
#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

#include "export/destination.h"
#include "profile/recording.h"
#include "tui/screen.h"
#include "tui/state.h"

#define PAGE (LINES - 6)
#define CONTROL(letter) ((letter)&0x1f)

static void go_to_top(struct top *top)
{
	free(top->place.key);
	top->place = (struct place){ 0 };
}

static void leave_function(struct top *top)
{
	struct visit *visit = &top->visits.items[--top->visits.count];

	free(visit->function);
	free(top->place.key);
	top->place = visit->left;
}

static void show_view(struct top *top, enum top_view view)
{
	while (top->visits.count)
		leave_function(top);
	top->view = view;
	go_to_top(top);
	if (top->tree->measure == MEASURE_TIME)
		top_reselect(top);
	else
		top_retabulate(top);
}

static void open_function(struct top *top, const char *name)
{
	if (top->visits.count && strcmp(top_open_function(top), name) == 0)
		return;
	vec_push(&top->visits, { xdup_string(name), top->place });
	top->place = (struct place){ 0 };
	top_retabulate(top);
}

static void clear_focus(struct top *top)
{
	free(TAKE(top->focus_key));
	free(TAKE(top->focus_value));
	free(TAKE(top->focus_name));
}

static void open_row(struct top *top)
{
	const char *key = top->view == TOP_PROCESSES ? "pid"
			  : top->view == TOP_THREADS ? "tid"
						     : top->group;
	const struct sheet_row *row =
		top->sheet.rows.count ? &top->sheet.rows.items[top->place.row] : NULL;

	if (!row || !row->key)
		return;
	if (top_lists_frames(top)) {
		open_function(top, row->key);
		return;
	}
	clear_focus(top);
	top->focus_key = xdup_string(key);
	top->focus_value = xdup_string(row->key);
	top->focus_name = xformat("%s%s%s", row->cells[CELL_NAME], *row->cells[CELL_TAG] ? " " : "",
				  row->cells[CELL_TAG]);
	top->focus_view = top->view;
	*top->search = '\0';
	top_reselect(top);
	show_view(top, TOP_FUNCTIONS);
}

static void go_back(struct top *top)
{
	if (top->visits.count) {
		leave_function(top);
	} else if (*top->search) {
		*top->search = '\0';
	} else if (top->focus_key) {
		clear_focus(top);
		show_view(top, top->focus_view);
	}
	top_reselect(top);
}

/* Steps through the labels that the shown samples have, in the order of their names. */
static void next_group(struct top *top)
{
	const char *first = NULL, *next = NULL;
	size_t count;
	const struct profile_sample *samples = profile_samples(top->profile, &count);

	for (size_t at = 0; at < count; at++) {
		struct context_buffer
			buffer; /* holds values; the keys last as long as the profile */
		struct profile_context who = profile_sample_context(
			top->profile, samples[at].context, samples[at].labels, &buffer);

		for (size_t i = 0; i < who.label_count; i++) {
			const char *key = who.labels[i].key;

			if (!first || strcmp(key, first) < 0)
				first = key;
			if (strcmp(key, top->group) > 0 && (!next || strcmp(key, next) < 0))
				next = key;
		}
	}
	if (!first) {
		top_say(top,
			"These samples have no labels, such as those of a container or a request.");
	} else if (top->view == TOP_GROUPS) {
		free(top->group);
		top->group = xdup_string(next ?: first);
	}
	show_view(top, TOP_GROUPS);
}

/* Steps from everything to the program's own functions, and back through the layers between. */
static void hide_next_layers(struct top *top)
{
	unsigned steps[] = { 0, LAYER_ALL, LAYER_KERNEL | LAYER_RUNTIME, LAYER_KERNEL,
			     top->options->names.hide };
	size_t count = ARRAY_SIZE(steps) - 1, at = 0;

	/* What --hide asked for is a step too, unless it is one of the others. */
	while (steps[at] != top->options->names.hide)
		at++;
	count += at == count;
	for (at = 0; steps[at] != top->names.hide;)
		at++;
	flame_deinit(&top->flame);
	show_view(top, top->view);
	top->names.hide = steps[(at + 1) % count];
	top_reselect(top);
}

static void show_next_event(struct top *top)
{
	if (top_event_count(top) == 1) {
		top_say(top, "This run has one event. Repeat -e to sample several.");
		return;
	}
	flame_deinit(&top->flame);
	show_view(top, top->view);
	top->event = (top->event + 1) % top_event_count(top);
	top_reselect(top);
}

/* Failures reach the status line through the log. */
static void save(struct top *top)
{
	AUTO(destination) struct destination *destination = NULL;
	AUTO_FREE char *path = NULL;
	time_t now = time(NULL);
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){ 0 }));
	path = xformat("unspool-%s.data", stamp);
	for (int again = 2; faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0; again++) {
		free(path);
		path = xformat("unspool-%s-%d.data", stamp, again);
	}
	if (!destination_open(path, &destination) &&
	    !destination_finish(destination, recording_write(fileno(destination_begin(destination)),
							     top->profile)))
		top_say(top, "Saved as %s%s", path,
			top->names.hide ? " with the hidden frames too" : "");
}

static void type(struct top *top, int key)
{
	size_t length = strlen(top->search);

	if (key == -KEY_BACKSPACE) {
		while (length && (top->search[--length] & 0xc0) == 0x80)
			;
	} else if (key == KEY_ESCAPE || key == CONTROL('U')) {
		length = 0;
	} else if (key > 0 && iswprint(key) && length + MB_LEN_MAX < sizeof(top->search)) {
		length += wcrtomb(top->search + length, key, &(mbstate_t){ 0 });
	}
	top->search[length] = '\0';
	top->typing = key != KEY_ESCAPE && key != '\r';
	go_to_top(top);
	top_retabulate(top);
}

static bool move_in_table(struct top *top, int key)
{
	const struct {
		int key;
		long distance;
	} moves[] = {
		{ KEY_UP, -1 },
		{ KEY_DOWN, 1 },
		{ KEY_PPAGE, -MAX(PAGE, 1) },
		{ KEY_NPAGE, MAX(PAGE, 1) },
		{ KEY_HOME, -INT_MAX },
		{ KEY_END, INT_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (key == -moves[i].key) {
			top_select_row(top, (long)top->place.row + moves[i].distance);
			return true;
		}
	}
	return false;
}

static void open_cursor(struct top *top)
{
	u32 node = flame_cursor(&top->flame, top->tree);

	if (!top_shows_flame(top))
		open_row(top);
	else if (calltree_node(top->tree, node)->frame)
		open_function(top, calltree_name(top->tree, node));
}

static void change_what_is_shown(struct top *top, int key)
{
	switch (key) {
	case 's':
		top->order = (top->order + 1) % ORDER_COUNT;
		go_to_top(top);
		top_retabulate(top);
		break;
	case 'n':
		top->names.lines = !top->names.lines;
		top_reselect(top);
		show_view(top, top->view);
		break;
	case 'H':
		hide_next_layers(top);
		break;
	case 'p':
	case ' ':
		top->paused = !top->paused;
		top_advance(top);
		break;
	case 'z':
		top->since =
			top->ended ? top->since : profile_run(engine_profile(top->engine))->end;
		top->paused = false;
		top_advance(top);
		break;
	case 'e':
		show_next_event(top);
		break;
	case 'g':
		next_group(top);
		break;
	case '\t':
	case -KEY_BTAB:
		show_view(top,
			  (top->view + (key == '\t' ? 1 : top->view_count - 1)) % top->view_count);
		break;
	default:
		if (key >= '1' && key < '1' + (int)top->view_count)
			show_view(top, key - '1');
	}
}

/* Several keys mean the same, and terminals differ in what they send for some. */
static int unalias(int key, bool typing)
{
	static const int always[][2] = {
		{ '\n', '\r' },
		{ -KEY_ENTER, '\r' },
		{ 0x7f, -KEY_BACKSPACE },
		{ '\b', -KEY_BACKSPACE },
	};
	static const int commands[][2] = {
		{ 'h', -KEY_LEFT },
		{ 'j', -KEY_DOWN },
		{ 'k', -KEY_UP },
		{ 'l', -KEY_RIGHT },
		{ -KEY_BACKSPACE, KEY_ESCAPE },
		{ -KEY_F(1), '?' },
	};

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		key = key == always[i][0] ? always[i][1] : key;
	for (size_t i = 0; i < ARRAY_SIZE(commands) && !typing; i++)
		key = key == commands[i][0] ? commands[i][1] : key;
	return key;
}

void top_key(struct top *top, int key)
{
	bool in_flame = top_shows_flame(top);

	key = unalias(key, top->typing);
	if (key == -KEY_RESIZE || key == CONTROL('L')) {
		clearok(stdscr, true);
		return;
	}
	*top->message = '\0';
	if (top->typing && (key > 0 || key == -KEY_BACKSPACE)) {
		type(top, key);
		return;
	}
	top->typing = false;
	if (top->helping || key == '?') {
		top->helping = !top->helping;
	} else if (in_flame ? flame_key(&top->flame, top->tree, key) : move_in_table(top, key)) {
		return;
	} else if (key == '\r' || key == -KEY_RIGHT || key == 'c') {
		open_cursor(top);
	} else if (key == KEY_ESCAPE || key == -KEY_LEFT) {
		go_back(top);
	} else if (key == '/') {
		top->typing = true;
		*top->search = '\0';
		show_view(top, top->view);
	} else if (key == 'w') {
		save(top);
	} else if (key == 'q') {
		top->quit = true;
	} else {
		change_what_is_shown(top, key);
	}
}
