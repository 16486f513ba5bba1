#include "script/actions.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "script/flame.h"
#include "script/format.h"

void actions_init(struct actions *actions)
{
	actions->by_id = xcalloc(actions->script->action_count, sizeof(*actions->by_id));
	for (const struct action *action = actions->script->actions; action; action = action->next)
		actions->by_id[action->id] = action;
}

void actions_deinit(struct actions *actions)
{
	free(actions->by_id);
}

static void print_argument(struct actions *actions, FILE *out, const struct format_piece *piece,
			   const struct node *node, const void *value)
{
	if (piece->conversion != 's') {
		format_number(out, piece, *(const u64 *)value);
		return;
	}

	AUTO_FREE char *text = render_value(actions->renderer, &node->type, value, VALUE_INDENT);

	/* The script's own text may hold escapes, for colour. The target's may not. */
	format_string(out, piece, node->kind == NODE_STRING ? text : text_sanitize_lines(text));
}

static int run_printf(struct actions *actions, const struct action *action, const u8 *values)
{
	const struct node *node = action->values;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -errno;
	for (const struct format_piece *piece = action->format; piece; piece = piece->next) {
		if (!piece->conversion) {
			fputs(piece->text, out);
			continue;
		}
		print_argument(actions, out, piece, node, values);
		values += type_slot_size(&node->type);
		node = node->next;
	}
	if (fclose(out))
		return -errno;
	actions->printer->message(actions->out, "printf", text);
	return 0;
}

static bool goes_to_flame(const struct actions *actions, const struct map *map)
{
	return actions->flame && flame_takes(map);
}

/* A root for each map is needed only to tell several apart. */
static bool has_several_flames(const struct script *script)
{
	int count = 0;

	for (u32 i = 0; i < script->map_count; i++)
		count += flame_takes(&script->maps[i]);
	return count > 1;
}

static int print_map(struct actions *actions, const struct action *action)
{
	bool to_flame = goes_to_flame(actions, action->map);
	struct entries entries;
	struct table table;
	int error = script_maps_read(actions->maps, action->map, action->clears, &entries);

	if (error)
		return error;
	table_init(&table, action->map, entries, actions->renderer, to_flame);
	table_reduce(&table, action->top, action->divisor);
	if (to_flame)
		flame_add(actions->flame, &table, actions->renderer,
			  has_several_flames(actions->script));
	else
		actions->printer->table(actions->out, &table);
	table_deinit(&table);
	return 0;
}

/*
 * A flame graph covers the whole run. So it takes a printed map's content when that is about to
 * go, and not at each print(), which would count it twice.
 */
static int reset_map(struct actions *actions, const struct action *action)
{
	CLEANUP(entries_deinit) struct entries dropped = { 0 };
	struct action print = { .map = action->map, .clears = action->kind == ACTION_CLEAR };
	bool keep = goes_to_flame(actions, action->map) && action->map->printed;
	int error = keep ? print_map(actions, &print) : 0;

	if (!error && action->kind == ACTION_ZERO)
		return script_maps_zero(actions->maps, action->map);
	return keep ? error : script_maps_read(actions->maps, action->map, true, &dropped);
}

int actions_run(struct actions *actions, const void *event)
{
	const struct action *action = actions->by_id[*(const u64 *)event];
	const u8 *values = (const u8 *)event + sizeof(u64);
	AUTO_FREE char *text = NULL;

	switch (action->kind) {
	case ACTION_PRINTF:
		return run_printf(actions, action, values);
	case ACTION_PRINT_VALUE:
		text = render_value(actions->renderer, &action->values->type, values, VALUE_INDENT);
		actions->printer->value(actions->out, &action->values->type, text);
		break;
	case ACTION_PRINT_MAP:
		if (action->clears || !goes_to_flame(actions, action->map))
			return print_map(actions, action);
		break;
	case ACTION_CLEAR:
	case ACTION_ZERO:
		return reset_map(actions, action);
	case ACTION_TIME:
		text = format_wall_time(action->time_format, clock_read(CLOCK_REALTIME));
		actions->printer->message(actions->out, "time", text);
		break;
	case ACTION_EXIT: /* it came only to wake us */
		break;
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct action *)a)->map->name, ((const struct action *)b)->map->name);
}

int actions_finish(struct actions *actions)
{
	const struct script *script = actions->script;
	struct action prints[SCRIPT_MAX_MAPS] = { 0 };
	int error = 0;

	for (u32 i = 0; i < script->map_count; i++)
		prints[i].map = &script->maps[i];
	qsort(prints, script->map_count, sizeof(*prints), compare_names);
	if (!actions->flame)
		fputs(actions->printer->before_maps, actions->out);
	for (u32 i = 0; i < script->map_count && !error; i++)
		error = print_map(actions, &prints[i]);
	return error;
}
