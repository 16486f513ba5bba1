#include "export/boxes.h"

#include <math.h>

/* Weight at one node. A box has one part, or in a reversed graph one for each stack in it. */
struct part {
	u64 width, other;
	u32 node;
	u32 rank; /* of the node's name, in alphabetical order */
};

/* The parts of the boxes below one box, and where the first of those begins. */
struct family {
	u64 start;
	size_t first, count;
};

struct row {
	VEC(struct part) parts;
	VEC(struct family) families;
};

struct layout {
	const struct box_request *request;
	u32 *ranks;		    /* by name */
	u64 *totals, *other_totals; /* by node */
	u64 least;		    /* the narrowest box that may still be kept */
	struct boxes boxes;
};

static int compare_names(const void *left, const void *right, void *names)
{
	return strcmp(pool_get(names, *(const u32 *)left), pool_get(names, *(const u32 *)right));
}

static u32 *rank_names(const struct pool *names)
{
	u32 count = pool_count(names), *ranks = xcalloc(count + 1, sizeof(u32));
	AUTO_FREE u32 *order = xcalloc(count, sizeof(u32));

	for (u32 i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(u32), compare_names, (void *)names);
	for (u32 i = 0; i < count; i++)
		ranks[order[i]] = i;
	return ranks;
}

static u64 *add_up(const struct calltree *tree, const u64 *selves)
{
	u64 *totals = xcalloc(calltree_size(tree), sizeof(u64));

	for (u32 node = calltree_size(tree); selves && node--;) {
		totals[node] += selves[node];
		if (node)
			totals[calltree_parent(tree, node)] += totals[node];
	}
	return totals;
}

static void add_part(const struct layout *l, struct row *row, u32 node, u64 width, u64 other)
{
	if (node && (width || other))
		vec_push(&row->parts, { width, other, node,
					l->ranks[calltree_name_id(l->request->tree, node)] });
}

static void add_parts_below(const struct layout *l, struct row *row, const struct part *part)
{
	const struct box_request *request = l->request;
	const struct calltree *tree = request->tree;

	if (!request->reverse) {
		for (u32 node = calltree_node(tree, part->node)->child; node;
		     node = calltree_node(tree, node)->sibling)
			add_part(l, row, node, l->totals[node], l->other_totals[node]);
	} else if (part->node) {
		add_part(l, row, calltree_parent(tree, part->node), part->width, part->other);
	} else {
		for (u32 node = 1; node < calltree_size(tree); node++)
			add_part(l, row, node, request->selves[node],
				 request->other_selves ? request->other_selves[node] : 0);
	}
}

/* Keeps the box that these parts make, if it is wide enough, and gives its width. */
static u64 add_box(struct layout *l, struct box box, const struct part *parts, size_t count,
		   struct row *below)
{
	const struct calltree *tree = l->request->tree;
	size_t first = below->parts.count;
	u64 kinds[KIND_COUNT] = { 0 };

	for (size_t i = 0; i < count; i++) {
		enum frame_kind kind = calltree_node(tree, parts[i].node)->kind;

		box.width += parts[i].width;
		box.other += parts[i].other;
		kinds[kind] += parts[i].width;
		if (kinds[kind] > kinds[box.kind])
			box.kind = kind;
	}
	if (box.width < l->least) {
		l->boxes.widest_omitted = MAX(l->boxes.widest_omitted, box.width);
		return box.width;
	}
	box.name = box.row ? calltree_name_id(tree, parts->node) : 0;
	vec_push(&l->boxes.list, box);
	for (size_t i = 0; i < count; i++)
		add_parts_below(l, below, &parts[i]);
	if (below->parts.count > first)
		vec_push(&below->families, { box.start, first, below->parts.count - first });
	return box.width;
}

static int compare_ranks(const void *left, const void *right)
{
	return COMPARE(((const struct part *)left)->rank, ((const struct part *)right)->rank);
}

static void add_row(struct layout *l, u32 number, const struct row *row, struct row *below)
{
	vec_for_each(family, &row->families) {
		struct part *parts = row->parts.items + family->first;
		struct box box = { .start = family->start, .row = number };

		qsort(parts, family->count, sizeof(*parts), compare_ranks);
		for (size_t first = 0, end = 0; first < family->count; first = end) {
			while (end < family->count && parts[end].rank == parts[first].rank)
				end++;
			box.start += add_box(l, box, parts + first, end - first, below);
		}
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(a->row, b->row) ?: COMPARE(a->start, b->start);
}

/* A box is no wider than the one above it, so it comes later in this order. */
static int compare_importance(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(b->width, a->width) ?: compare_places(a, b);
}

static void keep_widest(struct layout *l)
{
	struct boxes *boxes = &l->boxes;
	size_t most = l->request->most_boxes;

	if (boxes->list.count <= most)
		return;
	vec_sort(&boxes->list, compare_importance);
	boxes->widest_omitted = MAX(boxes->widest_omitted, boxes->list.items[most].width);
	l->least = boxes->list.items[most].width + 1;
	boxes->list.count = most;
}

static void add_rows(struct layout *l)
{
	struct row rows[2] = { 0 };
	u32 number = 0;

	vec_push(&rows[0].parts, { .width = l->totals[0], .other = l->other_totals[0] });
	vec_push(&rows[0].families, { .count = 1 });
	for (; rows[number % 2].families.count && number < l->request->most_rows; number++) {
		struct row *below = &rows[(number + 1) % 2];

		below->parts.count = below->families.count = 0;
		add_row(l, number, &rows[number % 2], below);
		if (l->boxes.list.count > 2 * l->request->most_boxes)
			keep_widest(l);
	}
	keep_widest(l);
	l->boxes.too_deep = rows[number % 2].families.count;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		vec_free(&rows[i].parts);
		vec_free(&rows[i].families);
	}
}

struct boxes boxes_of(const struct box_request *request)
{
	AUTO_FREE u32 *ranks = rank_names(&request->tree->names);
	AUTO_FREE u64 *totals = add_up(request->tree, request->selves);
	AUTO_FREE u64 *other_totals = add_up(request->tree, request->other_selves);
	struct layout l = { .request = request,
			    .ranks = ranks,
			    .totals = totals,
			    .other_totals = other_totals,
			    .least = MAX(ceil(totals[0] * request->narrowest), 1) };

	add_rows(&l);
	vec_sort(&l.boxes.list, compare_places);
	if (l.boxes.list.count)
		l.boxes.rows = l.boxes.list.items[l.boxes.list.count - 1].row + 1;
	return l.boxes;
}

void boxes_deinit(struct boxes *boxes)
{
	vec_free(&boxes->list);
}
