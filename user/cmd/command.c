#include "cmd/command.h"

#include <stdarg.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/help.h"

/* The linker gathers every COMMAND() between these two. */
extern const struct command *const commands_begin[] __asm__("__start_unspool_commands");
extern const struct command *const commands_end[] __asm__("__stop_unspool_commands");

const struct command *command_at(size_t index)
{
	for (const struct command *const *it = commands_begin; it < commands_end; it++) {
		size_t earlier = 0;

		for (const struct command *const *other = commands_begin; other < commands_end;
		     other++)
			earlier +=
				(COMPARE((*other)->order, (*it)->order) ?: COMPARE(other, it)) < 0;
		if (earlier == index)
			return *it;
	}
	return NULL;
}

const struct command *command_named(const char *name)
{
	AUTO_VEC VEC(const char *) names = { 0 };

	for (const struct command *const *it = commands_begin; it < commands_end; it++) {
		if (strcmp((*it)->name, name) == 0)
			return *it;
		vec_push(&names, (*it)->name);
	}

	AUTO_FREE char *nearest = text_nearest(name, names.items, names.count);

	log_error("unknown command '%s' (nearest: %s); see `unspool --help`", name, nearest);
	exit(EXIT_USAGE);
}

void command_misuse(const struct command *self, const char *fmt, ...)
{
	char problem[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(problem, sizeof(problem), fmt, args);
	va_end(args);
	log_error("%s; see `unspool %s --help`", problem, self->name);
	exit(EXIT_USAGE);
}

/* The arguments of getopt_long(). */
struct getopt_tables {
	VEC(char) letters;
	VEC(struct option) names;
};

static void getopt_tables_deinit(struct getopt_tables *tables)
{
	vec_for_each(option, &tables->names)
		free((char *)option->name);
	vec_free(&tables->names);
	vec_free(&tables->letters);
}

static bool is_abbreviation(const char *word, const char *name)
{
	return name && starts_with(name, word);
}

/* Whether `word`, with which a name of `flag` begins, fits no other flag that is as old. */
static bool fits_only_newer(const flag_list *flags, const struct flag *flag, const char *word)
{
	vec_for_each(row, flags) {
		const struct flag *other = row->flag;

		if (other != flag && other->since <= flag->since &&
		    (is_abbreviation(word, other->name) || is_abbreviation(word, other->alias)))
			return false;
	}
	return true;
}

static void add_name(struct getopt_tables *tables, const struct flag *flag, const char *name)
{
	if (name)
		vec_push(&tables->names,
			 { xdup_string(name), flag->argument ? required_argument : no_argument,
			   NULL, flag->id });
}

/* getopt_long() refuses an abbreviation that fits two flags, unless it is itself a name. */
static void add_abbreviations(struct getopt_tables *tables, const flag_list *flags,
			      const struct flag *flag, const char *name)
{
	for (size_t length = 1; name && name[length]; length++) {
		AUTO_FREE char *word = xdup(name, length);

		if (fits_only_newer(flags, flag, word))
			add_name(tables, flag, word);
	}
}

static void getopt_tables_init(struct getopt_tables *tables, const struct command *command)
{
	AUTO_VEC flag_list flags = { 0 };

	*tables = (struct getopt_tables){ 0 };
	flags_list(command->groups, &flags);
	if (command->runs_command)
		vec_push(&tables->letters, '+');
	vec_push(&tables->letters, ':');
	vec_for_each(row, &flags) {
		if (flag_has_letter(row->flag))
			vec_push(&tables->letters, (char)row->flag->id);
		if (flag_has_letter(row->flag) && row->flag->argument)
			vec_push(&tables->letters, ':');
		add_name(tables, row->flag, row->flag->name);
		add_name(tables, row->flag, row->flag->alias);
	}
	/* These come last, since a whole name must win over another flag's abbreviation. */
	vec_for_each(row, &flags) {
		add_abbreviations(tables, &flags, row->flag, row->flag->name);
		add_abbreviations(tables, &flags, row->flag, row->flag->alias);
	}
	vec_extend(&tables->letters, 1);
	vec_extend(&tables->names, 1);
}

int command_option(const struct command *self, int argc, char **argv)
{
	CLEANUP(getopt_tables_deinit) struct getopt_tables tables;
	int option;

	getopt_tables_init(&tables, self);
	option = getopt_long(argc, argv, tables.letters.items, tables.names.items, NULL);
	if (option == 'h') {
		help_print_command(stdout, self);
		exit(0);
	}
	if (option == ':')
		command_misuse(self, "%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > ' ' && optopt < 0x7f && !starts_with(argv[optind - 1], "--"))
		command_misuse(self, "unknown option -%c", optopt);
	if (option == '?')
		command_misuse(self, "unknown option %s", argv[optind - 1]);
	return option;
}

u64 command_number(const struct command *self, const char *option, const char *text, u64 min,
		   u64 max)
{
	u64 number;

	if (!text_to_number(text, min, max, &number))
		command_misuse(self, "%s takes a number from %llu to %llu, not '%s'", option, min,
			       max, text);
	return number;
}

u64 command_duration(const struct command *self, const char *option, const char *text)
{
	u64 duration;

	if (!text_to_duration(text, &duration) || !duration)
		command_misuse(self, "%s takes a time such as 10, 10s, 500ms or 2m, not '%s'",
			       option, text);
	return duration;
}

int command_choice(const struct command *self, const char *option, const char *text,
		   const char *const *choices)
{
	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(text, choices[i]) == 0)
			return i;
	}

	AUTO_FREE char *all = flag_choices(&(struct flag){ .choices = choices }, ", ", " or ");

	command_misuse(self, "%s takes %s, not '%s'", option, all, text);
}
