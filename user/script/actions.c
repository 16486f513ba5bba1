#include "script/actions.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "os/files.h"
#include "script/flame.h"
#include "script/format.h"
#include "script/shell.h"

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

static char *argument_text(struct actions *actions, const struct format_piece *piece,
			   const struct node *node, const void *value)
{
	AUTO_FREE char *text = NULL;

	if (piece->conversion == 'r')
		text = render_buffer(&node->type, value, piece->style);
	else if (piece->conversion != 's')
		return format_number(piece, *(const u64 *)value);
	else if (node->type.is_enum)
		text = render_enumerator(&node->type, *(const u64 *)value);
	else
		text = render_value(actions->renderer, &node->type, value, VALUE_INDENT);
	/* The script's own text may hold escapes, for colour. The target's may not. */
	return format_string(piece, node->kind == NODE_STRING ? text : text_sanitize_lines(text));
}

/* An event's values, as the pieces of its format take them. */
struct filling {
	const struct node *node;
	const u8 *value;
};

static char *piece_text(struct actions *actions, const struct format_piece *piece,
			struct filling *at)
{
	if (!piece->conversion)
		return xdup_string(piece->text);

	char *text = argument_text(actions, piece, at->node, at->value);

	at->value += type_slot_size(&at->node->type);
	at->node = at->node->next;
	return text;
}

static char *formatted_text(struct actions *actions, const struct action *action, const u8 *values)
{
	struct filling at = { action->values, values };
	char *text = NULL;

	for (const struct format_piece *piece = action->format; piece; piece = piece->next) {
		AUTO_FREE char *more = piece_text(actions, piece, &at);

		xappend(&text, more);
	}
	return text;
}

/* A process chooses much of what /proc says of it. The NULs there stand between words. */
static void run_cat(struct actions *actions, const char *path)
{
	size_t limit = actions->script->config.max_cat_bytes, size = 0;
	AUTO_FREE char *text = xcalloc(limit + 1, 1);
	AUTO_CLOSE int fd = file_open_regular(path);
	ssize_t got = 0;

	while (fd >= 0 && size < limit && (got = read(fd, text + size, limit - size)) > 0)
		size += got;
	if (fd < 0 || got < 0)
		log_warning("cat() cannot read %s: %s", path,
			    fd == -EINVAL ? "it is not a regular file"
					  : strerror(fd < 0 ? -fd : errno));
	for (size_t i = 0; i < size; i++)
		text[i] = text[i] ?: ' ';
	if (size)
		actions->printer->message(actions->out, "cat", text_sanitize_lines(text));
}

static void run_system(struct actions *actions, const struct action *action, const u8 *values)
{
	CLEANUP(shell_command_deinit) struct shell_command command = { 0 };
	struct filling at = { action->values, values };

	for (const struct format_piece *piece = action->format; piece; piece = piece->next) {
		bool is_distrusted = piece->conversion && shell_distrusts(piece, at.node);
		AUTO_FREE char *text = piece_text(actions, piece, &at);

		shell_add(&command, text, is_distrusted);
	}
	fflush(actions->out);

	AUTO_FREE char *output = shell_run(&command);

	actions->printer->message(actions->out, "syscall", output);
}

static void run_complaint(struct actions *actions, const struct action *action, const char *text)
{
	AUTO_FREE char *where = script_locate(actions->script, action->position);

	fflush(actions->out);
	log_message(action->kind == ACTION_ERROR ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s: %.*s",
		    where, (int)strlen(text) - ends_with(text, "\n"), text);
}

/* gen_join() describes the event. */
static void run_join(struct actions *actions, const struct action *action, const u8 *values,
		     const u8 *end)
{
	const char *first = (const char *)values + sizeof(u64);
	AUTO_FREE char *line = NULL;

	for (const char *at = first; at < (const char *)end; at += strlen(at) + 1) {
		AUTO_FREE char *word = text_sanitize_lines(xdup_string(at));

		xappend(&line, at == first ? "" : action->text);
		xappend(&line, word);
	}
	xappend(&line, *values ? action->text : "");
	xappend(&line, *values ? "...\n" : "\n");
	actions->printer->message(actions->out, "join", line);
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

int actions_run(struct actions *actions, const void *event, size_t size)
{
	const struct action *action = actions->by_id[*(const u64 *)event];
	const u8 *values = (const u8 *)event + sizeof(u64);
	AUTO_FREE char *text = NULL;

	switch (action->kind) {
	case ACTION_PRINTF:
		text = formatted_text(actions, action, values);
		actions->printer->message(actions->out, "printf", text);
		break;
	case ACTION_CAT:
		text = formatted_text(actions, action, values);
		run_cat(actions, text);
		break;
	case ACTION_WARNING:
	case ACTION_ERROR:
		text = formatted_text(actions, action, values);
		run_complaint(actions, action, text);
		break;
	case ACTION_SYSTEM:
		run_system(actions, action, values);
		break;
	case ACTION_JOIN:
		run_join(actions, action, values, (const u8 *)event + size);
		break;
	case ACTION_PRINT_VALUE:
		actions->printer->value(actions->out, actions->renderer, &action->values->type,
					values);
		break;
	case ACTION_PRINT_MAP:
		if (action->clears || !goes_to_flame(actions, action->map))
			return print_map(actions, action);
		break;
	case ACTION_CLEAR:
	case ACTION_ZERO:
		return reset_map(actions, action);
	case ACTION_TIME:
		text = format_wall_time(action->text, clock_read(CLOCK_REALTIME));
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
	if (!actions->flame && script->config.keeps_maps_quiet)
		return 0;
	if (!actions->flame)
		fputs(actions->printer->before_maps, actions->out);
	for (u32 i = 0; i < script->map_count && !error; i++)
		error = print_map(actions, &prints[i]);
	return error;
}
