#include "cmd/pids.h"

#include <limits.h>

#include "base/log.h"
#include "os/process_list.h"
#include "os/process_names.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define LISTED_LIMIT 8

/* A title may have commas and spaces in it, so a value is split no further than it has to be. */
static const char *const separators[] = { "\r\n", ",", BLANKS };

struct parser {
	const struct command *command;
	struct scope *scope;
	struct process_names *names; /* NULL until a name comes */
};

static void parser_deinit(struct parser *parser)
{
	process_names_cleanup(&parser->names);
}

bool pids_is_number(const char *word)
{
	return *word && !word[strspn(word, DIGITS)];
}

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	for (length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
		text[--length] = '\0';
	return text;
}

static void find(struct parser *parser, const char *name, pid_list *out)
{
	parser->names = parser->names ?: process_names_create();
	process_names_find(parser->names, name, out);
}

static void say_matches(const char *name, const pid_list *pids)
{
	AUTO_FREE char *list = xdup_string("");

	for (size_t i = 0; i < MIN(pids->count, LISTED_LIMIT); i++) {
		AUTO_FREE char *before = list;
		struct process_entry process = { 0 };

		process_entry_read(pids->items[i], &process);
		list = strcmp(process.name, name)
			       ? xformat("%s, %d (%s)", before, pids->items[i], process.name)
			       : xformat("%s, %d", before, pids->items[i]);
	}
	log_info("'%s' is the name of %zu processes: %s%s", name, pids->count, list + strlen(", "),
		 pids->count > LISTED_LIMIT ? ", ..." : "");
}

static bool add_name(struct parser *parser, const char *name)
{
	AUTO_VEC pid_list found = { 0 };

	find(parser, name, &found);
	if (!found.count)
		return false;
	if (found.count > 1)
		say_matches(name, &found);
	scope_add_name(parser->scope, name, &found);
	return true;
}

static _Noreturn void refuse_name(struct parser *parser, const char *name)
{
	char *nearest = process_names_nearest(parser->names, name);

	log_error("no process is named '%s'; the nearest names are %s", name, nearest);
	free(nearest);
	exit(EXIT_USAGE);
}

/* Whether each word is a pid or a name. If not, the words were more likely meant as one title. */
static bool is_list_of_words(struct parser *parser, const char *text)
{
	AUTO_FREE char *copy = xdup_string(text);
	bool has_pid = false, all_known = true;
	char *rest;

	for (char *word = strtok_r(copy, BLANKS, &rest); word;
	     word = strtok_r(NULL, BLANKS, &rest)) {
		AUTO_VEC pid_list found = { 0 };

		has_pid |= word == copy && pids_is_number(word);
		if (!pids_is_number(word)) {
			find(parser, word, &found);
			all_known &= found.count > 0;
		}
	}
	return has_pid || all_known;
}

static void add_part(struct parser *parser, char *text, size_t level)
{
	bool only_pids = !text[strspn(text, DIGITS BLANKS ",")];
	char *rest;

	if (pids_is_number(text)) {
		scope_add_pid(parser->scope,
			      (pid_t)command_number(parser->command, "-p", text, 1, INT_MAX));
		return;
	}
	if (!only_pids && add_name(parser, text))
		return;
	if (level == ARRAY_SIZE(separators) ||
	    (level == ARRAY_SIZE(separators) - 1 && !is_list_of_words(parser, text)))
		refuse_name(parser, text);
	for (char *part = strtok_r(text, separators[level], &rest); part;
	     part = strtok_r(NULL, separators[level], &rest))
		add_part(parser, trim(part), level + 1);
}

void pids_add(const struct command *self, const char *text, struct scope *scope)
{
	CLEANUP(parser_deinit) struct parser parser = { .command = self, .scope = scope };
	AUTO_FREE char *copy = NULL;

	if (!text[strspn(text, BLANKS ",")])
		command_misuse(self, "-p got an empty value, as when `pgrep` finds nothing; "
				     "it takes pids or the names of processes");
	if (*text == '-')
		command_misuse(self,
			       "-p takes pids or the names of processes, not '%s'; "
			       "its value is missing, as when `pgrep` finds nothing",
			       text);
	copy = xdup_string(text);
	add_part(&parser, trim(copy), 0);
}

void choose_target(const struct command *self, struct scope *scope, enum scope_kind kind)
{
	if (scope->kind && (scope->kind != kind || kind != SCOPE_PIDS))
		command_misuse(
			self, "give one target: -p, --cgroup, --container, --pod, -a or a command");
	scope->kind = kind;
}

bool pids_option(const struct command *self, int option, struct scope *scope)
{
	if (option == 'p') {
		choose_target(self, scope, SCOPE_PIDS);
		pids_add(self, optarg, scope);
	}
	scope->children |= option == OPTION_CHILDREN;
	return option == 'p' || option == OPTION_CHILDREN;
}

int pids_next_option(const struct command *self, int argc, char **argv, struct scope *scope)
{
	int option;

	while (pids_option(self, option = command_option(self, argc, argv), scope)) {
		while (option == 'p' && optind < argc && pids_is_number(argv[optind]))
			pids_add(self, argv[optind++], scope);
	}
	return option;
}

void pids_check_children(const struct command *self, const struct scope *scope)
{
	if (scope->children && scope->kind != SCOPE_PIDS && scope->kind != SCOPE_COMMAND)
		command_misuse(self, "--children goes with -p");
}
