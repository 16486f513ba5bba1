/* What top's parts share: top.c runs the loop, state.c keeps this current, keys.c and draw.c. */
#pragma once

#include "tui/flame.h"
#include "tui/history.h"
#include "tui/top.h"

#define SEARCH_LIMIT 256

/* A place in a table. It stays with its row when the order changes, once the user has moved it. */
struct place {
	size_t row, scroll;
	char *key;
	int section;
};

/* A function whose calls are open, and where the cursor was before. */
struct visit {
	char *function;
	struct place left;
};

struct top {
	const struct top_options *options;
	struct engine *engine;
	struct history history;
	struct history held;   /* in a live view of `-e leak`: the blocks at the last refresh */
	struct span held_span; /* from when the counts were cleared until that refresh */
	u32 view_count;

	/* What the user chose. */
	u32 event;
	enum top_view view;
	enum sheet_order order;
	char *group;
	char *focus_key, *focus_value, *focus_name; /* NULL, or the one group that is shown */
	enum top_view focus_view;		    /* where that was chosen */
	VEC(struct visit) visits;
	char search[SEARCH_LIMIT];
	struct export_options names;
	bool typing, paused, helping, quit;
	struct place place;
	struct flame flame;
	u64 since; /* when the counts were last cleared */

	/* What is shown. */
	struct span span;
	struct profile *profile;
	struct calltree *tree;
	struct sheet sheet;
	double own_cpu; /* percent */
	bool ended;
	char message[256];
	u64 message_time;
};

/* The function whose calls are open, or NULL. */
static inline const char *top_open_function(const struct top *top)
{
	return top->visits.count ? top->visits.items[top->visits.count - 1].function : NULL;
}

static inline bool top_shows_flame(const struct top *top)
{
	return top->view == TOP_FLAME && !top->visits.count;
}

static inline u32 top_event_count(const struct top *top)
{
	return profile_event_count(engine_profile(top->engine));
}

/* Whether the rows are functions or classes, as opposed to groups of threads. */
static inline bool top_lists_frames(const struct top *top)
{
	return top->view == TOP_FUNCTIONS || top->view == TOP_CLASSES || top->visits.count;
}

void top_deinit(struct top *top);

/* Each of these does the next one's work too. */
void top_advance(struct top *top);    /* moves the span up to now */
void top_reselect(struct top *top);   /* after a change of event, focus or of names */
void top_retabulate(struct top *top); /* after a change of view, order or search */

void top_select_row(struct top *top, long row);
void top_say(struct top *top, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* "99 samples/s over 10 s, ...". The caller frees it. */
char *top_status(const struct top *top);
/* Why no row shows. The caller frees it. */
char *top_why_empty(const struct top *top);

void top_key(struct top *top, int key);
void top_draw(struct top *top);
