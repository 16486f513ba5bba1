#include "tui/flame.h"

#include <math.h>

#include "export/functions.h"
#include "tui/screen.h"

struct box {
	u32 node;
	double x; /* in columns */
};

typedef VEC(struct box) box_list;

static void shorten(struct flame *flame, size_t length)
{
	while (flame->path.count > length)
		free(flame->path.items[--flame->path.count]);
	flame->zoom = MIN(flame->zoom, length);
}

void flame_deinit(struct flame *flame)
{
	shorten(flame, 0);
	vec_free(&flame->path);
}

/* The node that at most `*length` names of the path lead to. It says how many did. */
static u32 follow(const struct flame *flame, const struct calltree *tree, size_t *length)
{
	u32 node = 0;

	for (size_t i = 0; i < *length; i++) {
		u32 child = calltree_node(tree, node)->child;

		while (child && strcmp(calltree_name(tree, child), flame->path.items[i]) != 0)
			child = calltree_node(tree, child)->sibling;
		if (!child) {
			*length = i;
			break;
		}
		node = child;
	}
	return node;
}

u32 flame_cursor(const struct flame *flame, const struct calltree *tree)
{
	return follow(flame, tree, &(size_t){ flame->path.count });
}

static void point_at(struct flame *flame, const struct calltree *tree, u32 node)
{
	size_t depth = 0, zoom = flame->zoom;

	shorten(flame, 0);
	for (u32 at = node; at; at = calltree_parent(tree, at))
		depth++;
	vec_extend(&flame->path, depth);
	flame->zoom = MIN(zoom, depth);
	for (; node; node = calltree_parent(tree, node))
		flame->path.items[--depth] = xdup_string(calltree_name(tree, node));
}

static double width_of(const struct calltree *tree, u32 node, u32 zoomed)
{
	return percent(calltree_node(tree, node)->total, calltree_node(tree, zoomed)->total) *
	       COLS / 100;
}

/* Replaces a row by the callees in it that are wide enough to show. */
static void descend(const struct calltree *tree, u32 zoomed, box_list *row)
{
	AUTO_VEC box_list above = *row;

	*row = (box_list){ 0 };
	vec_for_each(box, &above) {
		double x = box->x;

		for (u32 child = calltree_node(tree, box->node)->child; child;
		     child = calltree_node(tree, child)->sibling) {
			double width = width_of(tree, child, zoomed);

			if (lround(x + width) > lround(x) && width >= 0.5)
				vec_push(row, { child, x });
			x += width;
		}
	}
}

/* The box before or after the cursor's in its row, or the cursor's own. */
static u32 beside(const struct flame *flame, const struct calltree *tree, u32 cursor, int step)
{
	u32 zoomed = follow(flame, tree, &(size_t){ flame->zoom });
	AUTO_VEC box_list row = { 0 };

	vec_push(&row, { zoomed, 0 });
	for (size_t depth = flame->zoom; depth < flame->path.count; depth++)
		descend(tree, zoomed, &row);
	for (size_t i = 0; i < row.count; i++) {
		if (row.items[i].node == cursor && i + step < row.count)
			return row.items[i + step].node;
	}
	return cursor;
}

static u32 widest_callee(const struct calltree *tree, u32 node)
{
	u32 widest = calltree_node(tree, node)->child;

	for (u32 child = widest; child; child = calltree_node(tree, child)->sibling) {
		if (calltree_node(tree, child)->total > calltree_node(tree, widest)->total)
			widest = child;
	}
	return widest ?: node;
}

bool flame_key(struct flame *flame, const struct calltree *tree, int key)
{
	int steps = key == -KEY_NPAGE || key == -KEY_PPAGE ? LINES / 2 : 1;
	u32 node = flame_cursor(flame, tree);

	point_at(flame, tree, node);
	switch (key) {
	case -KEY_DOWN:
	case -KEY_NPAGE:
	case -KEY_END:
		for (steps = key == -KEY_END ? 1 << 16 : steps; steps--;)
			node = widest_callee(tree, node);
		break;
	case -KEY_UP:
	case -KEY_PPAGE:
		while (steps--)
			node = calltree_parent(tree, node);
		break;
	case -KEY_HOME:
		node = 0;
		break;
	case -KEY_LEFT:
	case -KEY_RIGHT:
		node = beside(flame, tree, node, key == -KEY_LEFT ? -1 : 1);
		break;
	case '\r':
		flame->zoom = flame->path.count;
		break;
	case KEY_ESCAPE:
		if (!flame->zoom)
			return false;
		flame->zoom = 0;
		break;
	default:
		return false;
	}
	point_at(flame, tree, node);
	return true;
}

static const char *name_of(const struct calltree *tree, u32 node)
{
	return node ? calltree_name(tree, node) : "all";
}

struct painter {
	const struct calltree *tree;
	const struct pattern *search;
	u32 cursor;
};

static void draw_box(const struct painter *p, int y, u32 node, double x, double width)
{
	const char *name = name_of(p->tree, node);
	int left = lround(x), columns = lround(x + width) - left;
	attr_t look = node && p->search && pattern_matches(p->search, name)
			      ? screen_fill_found()
			      : screen_fill(calltree_node(p->tree, node)->kind);

	if (node == p->cursor)
		look = A_REVERSE | A_BOLD;
	screen_put(y, left, 1, FIT_LEFT, look, "▏");
	screen_put(y, left + 1, columns - 1, FIT_END, look, columns > 4 ? name : "");
}

static void describe(const struct calltree *tree, u32 node, int y)
{
	const struct call_node *call = calltree_node(tree, node);
	u64 whole = calltree_node(tree, 0)->total;
	int x = 0;

	screen_append(y, &x, A_NORMAL, "%.1f%% total, %.1f%% self  ", percent(call->total, whole),
		      percent(call->self, whole));
	if (call->frame)
		screen_append(y, &x, screen_ink(call->kind), "%s  ",
			      frame_description(tree->profile, call->frame).text);
	screen_put(y, x, COLS, FIT_END, A_BOLD, name_of(tree, node));
}

void flame_draw(struct flame *flame, const struct calltree *tree, const struct pattern *search,
		int top, int height)
{
	size_t depth = flame->path.count, zoom = flame->zoom;
	struct painter p = { tree, search, follow(flame, tree, &depth) };
	u32 zoomed = follow(flame, tree, &zoom), node = zoomed;
	int lines = MAX(height - 1, 1), margin = lines / 3;
	AUTO_VEC box_list row = { 0 };

	flame->scroll = MIN(flame->scroll, (int)depth - MIN(margin, 2));
	flame->scroll = MAX(MAX(flame->scroll, (int)depth + margin + 1 - lines), 0);
	for (int line = (int)zoom - flame->scroll; line >= 0; line--) {
		if (line < lines)
			draw_box(&p, top + line, node, 0, COLS);
		node = calltree_parent(tree, node);
	}
	vec_push(&row, { zoomed, 0 });
	for (int line = (int)zoom - flame->scroll + 1; line < lines && row.count; line++) {
		descend(tree, zoomed, &row);
		for (size_t i = 0; i < row.count && line >= 0; i++)
			draw_box(&p, top + line, row.items[i].node, row.items[i].x,
				 width_of(tree, row.items[i].node, zoomed));
	}
	describe(tree, p.cursor, top + lines);
}
