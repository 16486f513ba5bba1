/* Types for maps: their keys, their values and what aggregates into them. */
#include <string.h>

#include "script/builtin.h"
#include "script/check.h"
#include "script/layout.h"

struct map *check_map_name(struct checker *c, struct node *node)
{
	struct script *script = c->script;

	for (u32 i = 0; i < script->map_count && !node->map; i++) {
		if (!strcmp(script->maps[i].name, node->text))
			node->map = &script->maps[i];
	}
	if (!node->map && script->map_count == SCRIPT_MAX_MAPS) {
		script_fail(script, node->position, "a script may have at most %d maps",
			    SCRIPT_MAX_MAPS);
		return &script->maps[0];
	}
	if (!node->map) {
		node->map = &script->maps[script->map_count];
		*node->map = (struct map){ .name = node->text, .index = script->map_count++ };
	}
	if (c->final && node->map->value.kind == TYPE_UNKNOWN)
		script_fail(script, node->position, "expected an assignment to %s somewhere",
			    node->text);
	return node->map;
}

struct map *check_map_element(struct checker *c, struct node *node)
{
	struct map *map = check_map_name(c, node);
	struct type *key = map->keys;

	if (node->arg_count > SCRIPT_MAX_KEYS)
		script_fail(c->script, node->position, "a map may have at most %d keys",
			    SCRIPT_MAX_KEYS);
	else if (map->has_shape && map->key_count != node->arg_count)
		script_fail(c->script, node->position,
			    "expected %u key%s, as %s has elsewhere, found %u", map->key_count,
			    map->key_count == 1 ? "" : "s", map->name, node->arg_count);
	if (c->script->error)
		return map;
	map->has_shape = true;
	map->key_count = node->arg_count;

	for (struct node *arg = node->args; arg; arg = arg->next, key++) {
		struct type type = check_value(c, arg);

		if (!check_merge(c, key, &type))
			script_fail(c->script, arg->position,
				    "expected %s like the key that %s has elsewhere, found %s",
				    type_describe(key), map->name, type_describe(&type));
	}
	if (map_keys_end(map) > SCRIPT_MAX_KEY_BYTES)
		script_fail(c->script, node->position, "a map's keys may take at most %d bytes",
			    SCRIPT_MAX_KEY_BYTES);
	return map;
}

struct type check_map_read(struct checker *c, struct node *node)
{
	struct map *map = check_map_element(c, node);

	if (map->kind == MAP_STATS || map_is_histogram(map))
		script_fail(c->script, node->position,
			    "expected a map of single values: this one can only be printed whole");
	return map->value;
}

static void check_range(struct checker *c, struct map *map, const struct node *call)
{
	struct node *min = call->args->next, *max = min->next, *step = max->next;
	const s64 bound = INT64_MAX / 4;
	struct linear_range range;

	range.min = check_constant(c, min, -bound, bound - 1, "the minimum");
	range.max = check_constant(c, max, range.min + 1, bound, "the maximum");
	range.step = check_constant(c, step, 1, range.max - range.min, "the step");
	if (range_buckets(&range) > SCRIPT_MAX_BUCKETS)
		script_fail(c->script, step->position, "lhist() may have at most %d buckets",
			    SCRIPT_MAX_BUCKETS);
	else if (map->range.step && memcmp(&map->range, &range, sizeof(range)) != 0)
		script_fail(c->script, min->position, "expected the range that %s has elsewhere",
			    map->name);
	map->range = range;
}

/* The aggregating function that `node` calls, or MAP_VALUE. */
static enum map_kind aggregate_of(struct checker *c, struct node *node)
{
	if (node->kind != NODE_CALL)
		return MAP_VALUE;
	if (!node->builtin)
		node->builtin = builtin_find(c->script, node);
	return node->builtin && node->builtin->aggregate ? node->builtin->aggregate : MAP_VALUE;
}

static struct type check_stored_value(struct checker *c, struct node *node, struct map *map)
{
	map->overwritten |= node->op != OP_ADD && node->op != OP_SUB;
	if (node->op == OP_NONE) {
		struct type type = check_value(c, node->right);

		if (type.kind == TYPE_INT)
			type.size = 8;
		return type;
	}

	struct type right = check_number(c, node->right);

	if (map->value.kind == TYPE_POINTER)
		script_fail(c->script, node->position, "expected a map of integers, not pointers");
	return check_arithmetic(node->op, &TYPE_INT64, &right);
}

struct type check_map_assignment(struct checker *c, struct node *node)
{
	enum map_kind kind = node->op == OP_NONE ? aggregate_of(c, node->right) : MAP_VALUE;
	struct map *map = check_map_element(c, node->left);
	struct type type = TYPE_INT64;

	if (map->kind != MAP_UNKNOWN && map->kind != kind)
		script_fail(c->script, node->position,
			    "expected the same kind of assignment as %s has elsewhere", map->name);
	if (c->script->error)
		return type;
	map->kind = kind;

	if (kind == MAP_VALUE)
		type = check_stored_value(c, node, map);
	else if (kind != MAP_COUNT)
		check_number(c, node->right->args);
	if (kind == MAP_LHIST)
		check_range(c, map, node->right);

	/* The first assignment decides between signed and unsigned, once its maps are known. */
	if (!map->first_assignment)
		map->first_assignment = node;
	if (map->first_assignment == node && map->value.is_signed && type.kind == TYPE_INT &&
	    !type.is_signed) {
		map->value = type;
		c->changed = true;
	}
	if (!check_merge(c, &map->value, &type))
		script_fail(c->script, node->right->position,
			    "expected %s like those that %s already holds, found %s",
			    type_describe(&map->value), map->name, type_describe(&type));
	node->left->type = map->value;
	return node->op == OP_NONE ? (struct type){ .kind = TYPE_VOID } : map->value;
}
