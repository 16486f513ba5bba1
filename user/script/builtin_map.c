/* Builtins that work on one entry of a map. check_map.c and gen_map.c carry out the aggregates. */
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"

/* Rewrites f(@m, key) as f(@m[key]), and checks that element. */
static struct type check_element_argument(struct checker *c, struct node *node)
{
	struct node *element = node->args;

	if (element->kind == NODE_MAP && !element->args && element->next) {
		element->args = element->next;
		element->arg_count = node->arg_count - 1;
		element->next = NULL;
	}
	if (element->kind != NODE_MAP || element->next)
		script_fail(c->script, element->position, "expected %s(%s)", node->text,
			    node->builtin->arguments);
	else if (map_is_histogram(check_map_element(c, element)))
		script_fail(c->script, element->position,
			    "%s() does not work on a histogram; clear() empties one", node->text);
	return TYPE_INT64;
}

static void gen_has_key(struct generator *g, const struct node *node)
{
	gen_map_lookup(g, node->args);
	gen_truth(g->as);
}

static void gen_delete(struct generator *g, const struct node *node)
{
	gen_map_delete(g, node->args);
}

const struct builtin map_builtins[] = {
	{ "has_key", "@map, KEY", 2, 1 + SCRIPT_MAX_KEYS, check_element_argument,
	  .gen = gen_has_key },
	{ "delete", "@map, KEY", 1, 1 + SCRIPT_MAX_KEYS, check_element_argument,
	  .gen = gen_delete },
	{ "count", "", 0, 0, .aggregate = MAP_COUNT },
	{ "sum", "VALUE", 1, 1, .aggregate = MAP_SUM },
	{ "min", "VALUE", 1, 1, .aggregate = MAP_MIN },
	{ "max", "VALUE", 1, 1, .aggregate = MAP_MAX },
	{ "avg", "VALUE", 1, 1, .aggregate = MAP_AVG },
	{ "stats", "VALUE", 1, 1, .aggregate = MAP_STATS },
	{ "hist", "VALUE[, BITS]", 1, 2, .aggregate = MAP_HIST },
	{ "lhist", "VALUE, MIN, MAX, STEP", 4, 4, .aggregate = MAP_LHIST },
	{ 0 },
};
