/* Types for maps: their keys, their values and what aggregates into them. */
#include <string.h>

#include "script/builtin.h"
#include "script/check.h"
#include "script/layout.h"

static void fail_unassigned(struct script *script, const struct node *node)
{
	AUTO_VEC name_list names = { 0 };

	for (u32 i = 0; i < script->map_count; i++) {
		if (script->maps[i].value.kind != TYPE_UNKNOWN)
			vec_push(&names, script->maps[i].name);
	}
	script_fail(script, node->position, "expected an assignment to %s somewhere%s", node->text,
		    script_nearest(script, node->text, &names));
}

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
		vec_for_each(declared, &script->declared_maps) {
			if (!strcmp(declared->name, node->text))
				node->map->declared = *declared;
		}
	}
	if (c->final && node->map->value.kind == TYPE_UNKNOWN)
		fail_unassigned(script, node);
	return node->map;
}

static void check_key_count(struct checker *c, const struct node *node, u32 count)
{
	struct map *map = node->map;

	if (count > SCRIPT_MAX_KEYS)
		script_fail(c->script, node->position, "a map may have at most %d keys",
			    SCRIPT_MAX_KEYS);
	else if (map->has_shape && map->key_count != count)
		script_fail(c->script, node->position,
			    "expected %u key%s, as %s has elsewhere, found %u", map->key_count,
			    map->key_count == 1 ? "" : "s", map->name, count);
	else
		map->key_count = count;
	map->has_shape = true;
}

static void check_key(struct checker *c, struct map *map, u32 index, const struct type *type,
		      u32 position)
{
	if (!c->script->error && !check_merge(c, &map->keys[index], type))
		script_fail(c->script, position,
			    "expected %s like the key that %s has elsewhere, found %s",
			    type_describe(&map->keys[index]), map->name, type_describe(type));
}

struct map *check_map_element(struct checker *c, struct node *node)
{
	struct map *map = check_map_name(c, node);
	struct node *arg;

	for (arg = node->args; arg; arg = arg->next)
		check_value(c, arg);
	arg = node->args;
	/* One key of an unknown type may turn out to be a tuple of several. */
	if (c->script->error || (node->arg_count == 1 && arg->type.kind == TYPE_UNKNOWN))
		return map;
	if (element_has_tuple_key(node)) {
		check_key_count(c, node, arg->type.count);
		for (u32 i = 0; i < arg->type.count; i++)
			check_key(c, map, i, &arg->type.target[i], arg->position);
	} else {
		check_key_count(c, node, node->arg_count);
		for (u32 i = 0; arg; arg = arg->next)
			check_key(c, map, i++, &arg->type, arg->position);
	}
	if (map_keys_end(map) > SCRIPT_MAX_KEY_BYTES)
		script_fail(c->script, node->position, "a map's keys may take at most %d bytes",
			    SCRIPT_MAX_KEY_BYTES);
	return map;
}

static void check_readable(struct checker *c, const struct node *node, const struct map *map)
{
	if (map->kind == MAP_STATS || map_is_histogram(map))
		script_fail(c->script, node->position,
			    "expected a map of single values: this one can only be printed whole");
}

struct type check_map_read(struct checker *c, struct node *node)
{
	struct map *map = check_map_element(c, node);

	check_readable(c, node, map);
	return map->value;
}

struct type check_map_entry(struct checker *c, struct node *node)
{
	if (node->kind != NODE_MAP || node->args) {
		script_fail(c->script, node->position,
			    "expected a whole map, or a range such as 0..10");
		return TYPE_NOT_KNOWN;
	}

	const struct map *map = check_map_name(c, node);
	struct type pair[2] = { map->keys[0], map->value };

	check_readable(c, node, map);
	if (map->has_shape && !map->key_count)
		script_fail(c->script, node->position, "expected a map that has keys");
	if (c->script->lacks.map_loops)
		script_fail(c->script, node->position,
			    "a loop over a map, and so len(), needs Linux 5.13 or later");
	for (u32 i = 0; i < MAX(map->key_count, 1); i++) {
		if (map->keys[i].kind == TYPE_UNKNOWN || map->value.kind == TYPE_UNKNOWN)
			return TYPE_NOT_KNOWN;
	}
	if (map->key_count > 1)
		pair[0] = type_tuple(script_copy(c->script, map->keys, sizeof(map->keys)), NULL,
				     map->key_count);
	return type_tuple(script_copy(c->script, pair, sizeof(pair)), NULL, ARRAY_SIZE(pair));
}

static void check_bits(struct checker *c, struct map *map, const struct node *call)
{
	struct node *bits = call->args->next;
	u32 count = bits ? check_constant(c, bits, 0, SCRIPT_MAX_HIST_BITS, "a number of bits") : 0;

	if (map->has_bits && map->bits != count)
		script_fail(c->script, call->position,
			    "expected the number of bits that %s has elsewhere", map->name);
	map->has_bits = true;
	map->bits = count;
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
	if (node->op == OP_NONE)
		return check_value(c, node->right);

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
	if (kind == MAP_HIST)
		check_bits(c, map, node->right);

	/* The first assignment decides between signed and unsigned, once its maps are known. */
	if (!map->first_assignment)
		map->first_assignment = node;
	if (map->first_assignment == node && map->value.is_signed && type.kind == TYPE_INT &&
	    !type.is_signed) {
		map->value.is_signed = false;
		c->changed = true;
	}
	if (!check_merge(c, &map->value, &type))
		script_fail(c->script, node->right->position,
			    "expected %s like those that %s already holds, found %s",
			    type_describe(&map->value), map->name, type_describe(&type));
	node->left->type = map->value;
	return node->op == OP_NONE ? TYPE_NOTHING : map->value;
}
