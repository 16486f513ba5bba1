#include "export/functions.h"

#include "export/classes.h"

struct tally {
	u64 self, total;
	u32 hottest;   /* node */
	u32 outermost; /* the depth at which it was last met with none of its own nodes above */
};

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static int compare_totals(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: compare_functions(a, b);
}

static int compare_names(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return strcasecmp(a->name, b->name) ?: strcmp(a->name, b->name);
}

void functions_sort(function_list *functions, enum function_order order)
{
	vec_sort(functions, order == SORT_TOTAL	 ? compare_totals
			    : order == SORT_NAME ? compare_names
						 : compare_functions);
}

static bool is_hotter(const struct call_node *a, const struct call_node *b)
{
	return a->self != b->self ? a->self > b->self : a->total > b->total;
}

function_list functions_of(const struct calltree *tree)
{
	AUTO_FREE struct tally *tallies = xcalloc(pool_count(&tree->names) + 1, sizeof(*tallies));
	AUTO_VEC VEC(u32) path = { 0 }; /* the functions from the root to the node */
	function_list functions = { 0 };
	u32 depth = 0;

	for (u32 node = 0; (node = calltree_next(tree, node, &depth));) {
		const struct call_node *call = calltree_node(tree, node);
		u32 name = call->frame ? calltree_name_id(tree, node) : 0;
		struct tally *tally = &tallies[name];

		path.count = depth - 1;
		if (!tally->outermost || tally->outermost >= depth ||
		    path.items[tally->outermost - 1] != name) {
			tally->outermost = depth;
			tally->total += call->total;
		}
		vec_push(&path, name);
		if (call->kind != KIND_CLASS)
			tally->self += call->self;
		else if (depth > 1)
			tallies[path.items[depth - 2]].self += call->self;
		if (!tally->hottest || is_hotter(call, calltree_node(tree, tally->hottest)))
			tally->hottest = node;
	}
	for (u32 name = 1; name <= pool_count(&tree->names); name++) {
		const struct tally *tally = &tallies[name];

		if (tally->total)
			vec_push(&functions, { pool_get(&tree->names, name), name,
					       calltree_node(tree, tally->hottest)->frame,
					       tally->self, tally->total });
	}
	vec_sort(&functions, compare_functions);
	return functions;
}

struct amount frame_description(const struct profile *profile, u32 frame)
{
	struct symbol symbol = profile_frame(profile, frame);
	const char *how = symbol.flags & SYMBOL_INLINED ? "inlined" : tier_name(symbol.tier);
	struct amount description;

	snprintf(description.text, sizeof(description.text), "%s%s%s",
		 frame_is_class(profile, frame) ? "class" : language_name(symbol.language),
		 *how ? " " : "", how);
	return description;
}
