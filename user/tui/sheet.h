/* The rows of top's tables: functions, groups of threads, and the calls of one function. */
#pragma once

#include "export/calltree.h"
#include "export/pattern.h"

#define HEADING_SIZE 32

enum {
	CELL_FIRST,  /* a number */
	CELL_SECOND, /* another */
	CELL_TAG,    /* a kind of frame, or an id */
	CELL_NAME,
	CELL_NOTE, /* shown where there is room */
	CELL_COUNT
};

enum sheet_order {
	ORDER_FIRST,
	ORDER_SECOND,
	ORDER_NAME,
	ORDER_COUNT
};

struct sheet_row {
	char *key; /* a function's name or a group's value; NULL for a heading */
	char *cells[CELL_COUNT];
	u64 first, second;
	enum frame_kind kind;
	int section; /* sorting keeps these apart */
};

struct sheet {
	char headings[CELL_COUNT][HEADING_SIZE];
	VEC(struct sheet_row) rows;
};

/* The key of the group of samples that lack a label. */
#define SHEET_NO_VALUE ""

void sheet_deinit(struct sheet *sheet);

/* A row of bytes or throws has the amount of the column that `order` sorts by. */
struct sheet sheet_of_functions(const struct calltree *tree, enum sheet_order order);
struct sheet sheet_of_classes(const struct calltree *tree);
/* One row for each value of a context_property(): "pid", "tid", "container"... */
struct sheet sheet_of_groups(const struct calltree *tree, const char *key);
struct sheet sheet_of_calls(const struct calltree *tree, const char *name);

void sheet_sort(struct sheet *sheet, enum sheet_order order);
/* Drops the rows in which neither the name, the tag nor the note matches. */
void sheet_search(struct sheet *sheet, const struct pattern *pattern);

/* The columns that each cell takes on a screen of `width`. One of 0 is left out. */
void sheet_widths(const struct sheet *sheet, int width, int widths[CELL_COUNT]);
void sheet_print(const struct sheet *sheet, FILE *file, size_t limit);
