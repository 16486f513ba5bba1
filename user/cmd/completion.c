/*
 * `unspool completion`: a shell's completion script. Each is a fixed part, which is a file beside
 * this one, and a part that is made from the commands' tables.
 */
#include "base/cleanup.h"
#include "base/embed.h"
#include "cmd/command.h"

EMBED_TEXT(bash_functions, "user/cmd/completion.bash");
EMBED_TEXT(zsh_functions, "user/cmd/completion.zsh");
EMBED_TEXT(fish_functions, "user/cmd/completion.fish");

/* The words by which the fixed parts know each kind of value. */
static const char *const kind_names[] = {
	[VALUE_TEXT] = "text",	      [VALUE_FILE] = "file",	       [VALUE_FOLDER] = "folder",
	[VALUE_PID] = "pid",	      [VALUE_PROCESSES] = "processes", [VALUE_CHOICE] = "choice",
	[VALUE_CHOICE_LIST] = "list",
};

/* The kind of a flag's value, followed by its choices: "choice text html". The caller frees it. */
static char *value_words(const struct flag *flag)
{
	AUTO_FREE char *choices = flag_choices(flag, " ", " ");

	if (flag->kind != VALUE_CHOICE && flag->kind != VALUE_CHOICE_LIST)
		return xdup_string(kind_names[flag->kind]);
	return xformat("%s %s", kind_names[flag->kind], choices);
}

/* Prints text inside single quotes, with a backslash before each character in `special`. */
static void print_quoted(const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else if (*text != '`')
			printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}

/* Prints the first sentence of a flag's help in the same way, without its full stop. */
static void print_purpose(const struct flag *flag, const char *special)
{
	AUTO_FREE char *help = flag_help(flag);
	char *end = strstr(help, ". ") ?: help + strlen(help) - ends_with(help, ".");

	*end = '\0';
	print_quoted(help, special);
}

/* Prints "-p --process --pid", with `between` in place of the spaces. */
static void print_spellings(const struct flag *flag, const char *between)
{
	if (flag_has_letter(flag))
		printf("-%c%s", flag->id, flag->name ? between : "");
	if (flag->name)
		printf("--%s", flag->name);
	if (flag->alias)
		printf("%s--%s", between, flag->alias);
}

static void print_bash_command(const struct command *command, const flag_list *flags)
{
	AUTO_FREE char *operands = value_words(&command->operands);

	printf("\t%s)\n\t\tvalue='%s' runs_command=%d flags='", command->name, operands,
	       command->runs_command);
	vec_for_each(row, flags) {
		print_spellings(row->flag, " ");
		fputs(row + 1 < flags->items + flags->count ? " " : "'\n", stdout);
	}
	puts("\t\tcase $2 in");
	vec_for_each(row, flags) {
		AUTO_FREE char *value = value_words(row->flag);

		if (!row->flag->argument)
			continue;
		fputs("\t\t", stdout);
		print_spellings(row->flag, " | ");
		printf(") value='%s' flags= ;;\n", value);
	}
	puts("\t\tesac\n\t\t;;");
}

static void print_bash(void)
{
	const struct command *command;

	printf("%s\n_unspool_table() {\n\tcase $1 in\n\t'')\n\t\tvalue='choice", bash_functions);
	for (size_t i = 0; (command = command_at(i)); i++)
		printf(" %s", command->name);
	fputs("' flags='", stdout);
	for (const struct flag *flag = program_flags; flag->id; flag++) {
		print_spellings(flag, " ");
		fputs(flag[1].id ? " " : "'\n\t\t;;\n", stdout);
	}
	for (size_t i = 0; (command = command_at(i)); i++) {
		AUTO_VEC flag_list flags = { 0 };

		flags_list(command->groups, &flags);
		print_bash_command(command, &flags);
	}
	puts("\tesac\n}");
}

/* Prints a specification for zsh's _arguments. A flag with a value may be given again. */
static void print_zsh_spelling(const struct flag *flag, const char *dashes, const char *name)
{
	AUTO_FREE char *value = value_words(flag);
	const char *joint = dashes[1] ? "=" : "+";

	printf("\t\t\t'%s%s%s%s[", flag->argument ? "*" : "", dashes, name,
	       flag->argument ? joint : "");
	print_purpose(flag, "[]:\\");
	putchar(']');
	if (flag->argument) {
		putchar(':');
		print_quoted(flag->argument, ":\\");
		printf(": _unspool_value %s", value);
	}
	puts("'");
}

static void print_zsh_flag(const struct flag *flag)
{
	if (flag_has_letter(flag))
		print_zsh_spelling(flag, "-", (char[]){ (char)flag->id, '\0' });
	if (flag->name)
		print_zsh_spelling(flag, "--", flag->name);
	if (flag->alias)
		print_zsh_spelling(flag, "--", flag->alias);
}

static void print_zsh(void)
{
	const struct command *command;

	printf("%s\n_unspool_table() {\n\tcase $1 in\n\t'')\n\t\tsubcommands=(\n", zsh_functions);
	for (size_t i = 0; (command = command_at(i)); i++) {
		printf("\t\t\t'%s:", command->name);
		print_quoted(command->summary, "");
		puts("'");
	}
	puts("\t\t)\n\t\tspecs=(");
	for (const struct flag *flag = program_flags; flag->id; flag++)
		print_zsh_flag(flag);
	puts("\t\t)\n\t\t;;");
	for (size_t i = 0; (command = command_at(i)); i++) {
		AUTO_FREE char *operands = value_words(&command->operands);
		AUTO_VEC flag_list flags = { 0 };

		flags_list(command->groups, &flags);
		printf("\t%s)\n\t\truns_command=%d\n\t\tspecs=(\n", command->name,
		       command->runs_command);
		vec_for_each(row, &flags)
			print_zsh_flag(row->flag);
		if (command->operands.kind != VALUE_TEXT)
			printf("\t\t\t'*:operand: _unspool_value %s'\n", operands);
		puts("\t\t)\n\t\t;;");
	}
	puts("\tesac\n}\n\n_unspool_start \"$@\"");
}

static void print_fish_value(const struct flag *flag)
{
	AUTO_FREE char *value = value_words(flag);

	if (flag->kind == VALUE_FILE)
		fputs(" -F", stdout);
	else if (flag->kind == VALUE_TEXT)
		fputs(" -f", stdout);
	else
		printf(" -f -a '(__unspool_value %s)'", value);
}

static void print_fish_flag(const char *condition, const struct flag *flag)
{
	printf("complete -c unspool -n '%s'", condition);
	if (flag_has_letter(flag))
		printf(" -s %c", flag->id);
	if (flag->name)
		printf(" -l %s", flag->name);
	if (flag->alias)
		printf(" -l %s", flag->alias);
	if (flag->argument) {
		fputs(" -r", stdout);
		print_fish_value(flag);
	}
	fputs(" -d '", stdout);
	print_purpose(flag, "\\");
	puts("'");
}

static void print_fish_command(const struct command *command)
{
	AUTO_FREE char *condition = xformat("__unspool_in %s", command->name);
	AUTO_VEC flag_list flags = { 0 };

	printf("\ncomplete -c unspool -n __unspool_at_start -f -a %s -d '", command->name);
	print_quoted(command->summary, "\\");
	printf("'\ncomplete -c unspool -n '%s'", condition);
	print_fish_value(&command->operands);
	putchar('\n');
	if (command->runs_command)
		printf("complete -c unspool -n '__unspool_after_dashes %s' -f -a '(__unspool_command)'\n",
		       command->name);
	flags_list(command->groups, &flags);
	vec_for_each(row, &flags)
		print_fish_flag(condition, row->flag);
}

static void print_fish(void)
{
	puts(fish_functions);
	for (const struct flag *flag = program_flags; flag->id; flag++)
		print_fish_flag("__unspool_at_start", flag);
	for (size_t i = 0; command_at(i); i++)
		print_fish_command(command_at(i));
}

static const char *const shells[] = { "bash", "zsh", "fish", NULL };
static void (*const printers[])(void) = { print_bash, print_zsh, print_fish };

static const struct flag own_rows[] = {
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Turn completion on in this bash", "source <(unspool completion bash)" },
	{ "Install it for your own fish",
	  "unspool completion fish >~/.config/fish/completions/unspool.fish" },
	{ 0 },
};

static int run(const struct command *self, int argc, char **argv)
{
	while (command_option(self, argc, argv) != -1)
		;
	if (argc - optind != 1)
		command_misuse(self, "say which shell: bash, zsh or fish");
	printers[command_choice(self, "completion", argv[optind], shells)]();
	return 0;
}

COMMAND(completion, .summary = "Print a shell's completion script",
	.usage = STRINGS("bash|zsh|fish"),
	.description =
		"Prints the script with which a shell completes unspool's commands, options and "
		"values. `make install` and the package already install all three.",
	.groups = GROUPS(&own_flags), .operands = { .kind = VALUE_CHOICE, .choices = shells },
	.examples = examples, .order = 990, .run = run);
