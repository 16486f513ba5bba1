/* Types for args.x, argN and retval, which every site of a block must offer. */
#include <string.h>

#include "script/check.h"
#include "script/probe.h"

static void fail_missing(struct script *script, const struct node *node, const struct site *site)
{
	const char *prefix = node->in_record ? "args." : "", *offered = NULL;
	AUTO_VEC name_list names = { 0 };

	for (const struct field *field = site->fields; field; field = field->next) {
		if (field->in_record && node->in_record)
			vec_push(&names, field->name);
		offered = script_format(script, "%s%s%s%s", offered ?: "", offered ? ", " : "",
					field->in_record ? "args." : "", field->name);
	}
	if (node->in_record && site->missing_fields)
		script_fail(script, node->position, "%s has no args.%s: %s", site->name, node->text,
			    site->missing_fields);
	else
		script_fail(script, node->position, "%s has no %s%s%s; %s%s", site->name, prefix,
			    node->text, script_nearest(script, node->text, &names),
			    offered ? "expected one of " : "it has no arguments", offered ?: "");
}

/* Whether one piece of code can read both. */
static bool same_place(const struct field *a, const struct field *b)
{
	return a->location.kind == b->location.kind && a->location.offset == b->location.offset &&
	       a->location.index_offset == b->location.index_offset &&
	       a->location.index_is_32_bits == b->location.index_is_32_bits &&
	       a->location.index_is_signed == b->location.index_is_signed &&
	       a->location.scale == b->location.scale &&
	       a->location.displacement == b->location.displacement &&
	       a->location.piece_count == b->location.piece_count &&
	       (!a->location.piece_count ||
		!memcmp(a->location.pieces, b->location.pieces,
			a->location.piece_count * sizeof(*a->location.pieces))) &&
	       a->type.size == b->type.size && a->type.is_signed == b->type.is_signed;
}

static bool same_target(const struct type *a, const struct type *b)
{
	return a->kind == b->kind && a->size == b->size && a->is_signed == b->is_signed &&
	       !strcmp(a->name ?: "", b->name ?: "") &&
	       (!a->target || same_target(a->target, b->target));
}

static bool merge_field(struct script *script, struct type *into, const struct type *type)
{
	if (into->kind == TYPE_UNKNOWN || into->kind == TYPE_STRING)
		return type_merge(script, into, type, &(bool){ false });
	if (same_target(into, type))
		return true;
	if (!type_is_number(into) || !type_is_number(type))
		return false;
	*into = into->is_signed || type->is_signed ? TYPE_INT64 : TYPE_UINT64;
	return true;
}

static void assign_variant(const struct block *block, struct argument *argument, struct site *site)
{
	const struct field *field = site_find_field(site, argument->name, argument->in_record);
	const struct site *first = block->sites;

	while (first != site &&
	       (first->variants[argument->index] != first->index ||
		!same_place(site_find_field(first, argument->name, argument->in_record), field)))
		first = first->next;
	site->variants[argument->index] = first->index;
	argument->varies |= first != block->sites;
}

static void resolve_argument(struct checker *c, const struct node *node)
{
	for (struct site *site = c->block->sites; site && !c->script->error; site = site->next) {
		const struct field *field = site_find_field(site, node->text, node->in_record);

		if (!field)
			fail_missing(c->script, node, site);
		else if (field->location.kind == LOCATION_UNSUPPORTED)
			script_fail(c->script, node->position,
				    "%s keeps %s in an unsupported way: %s", site->name, node->text,
				    field->declaration);
		else if (!merge_field(c->script, &node->argument->type, &field->type))
			script_fail(c->script, node->position,
				    "expected %s to have one type in all probes, but %s has %s",
				    node->text, site->name, type_describe(&field->type));
		else
			assign_variant(c->block, node->argument, site);
	}
}

struct type check_argument(struct checker *c, struct node *node)
{
	struct block *block = c->block;

	for (struct argument *known = block->arguments; known && !node->argument;
	     known = known->next) {
		if (!strcmp(known->name, node->text) && known->in_record == node->in_record)
			node->argument = known;
	}
	if (node->argument)
		return node->argument->type;
	if (block->argument_count == SCRIPT_MAX_ARGUMENTS) {
		script_fail(c->script, node->position, "a block may read at most %d arguments",
			    SCRIPT_MAX_ARGUMENTS);
		return TYPE_UINT64;
	}
	node->argument = script_alloc(c->script, sizeof(*node->argument));
	*node->argument = (struct argument){ .name = node->text,
					     .in_record = node->in_record,
					     .index = block->argument_count++,
					     .next = block->arguments };
	block->arguments = node->argument;
	resolve_argument(c, node);
	if (!block->sites && !node->in_record)
		node->argument->type = TYPE_UINT64;
	return node->argument->type;
}

void check_expand_arguments(struct checker *c, struct node *node)
{
	const struct site *site = c->block->sites;
	struct node **tail = &node->args;

	for (const struct field *field = site ? site->fields : NULL; field; field = field->next) {
		struct node element = { NODE_ARGUMENT, .position = node->position,
					.text = field->name, .label = field->name,
					.in_record = true };

		if (!field->in_record || field->location.kind == LOCATION_UNSUPPORTED)
			continue;
		*tail = script_copy(c->script, &element, sizeof(element));
		tail = &(*tail)->next;
		node->arg_count++;
	}
	if (node->args)
		node->kind = NODE_TUPLE;
	else
		script_fail(c->script, node->position, "%s has no args%s%s",
			    site ? site->name : "this", site && site->missing_fields ? ": " : "",
			    site ? site->missing_fields ?: "" : "");
}
