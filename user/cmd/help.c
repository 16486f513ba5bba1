/* `unspool help`, and the text of --help. */
#include "cmd/help.h"

#include "base/cleanup.h"
#include "cmd/man.h"

#define LINE_WIDTH 80
#define HELP_COLUMN 28

/* Prints words from column `indent`, where the cursor is, and wraps them to that column. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
	int column = indent;

	while (*text) {
		int length = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + length > LINE_WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
		text += length;
		if (*text == '\n')
			column = fprintf(out, "\n\n%*s", indent, "") - 2;
		text += *text != '\0';
	}
	fputc('\n', out);
}

static void print_flag(FILE *out, const struct flag *flag)
{
	AUTO_FREE char *help = flag_help(flag);
	int column = flag_has_letter(flag)
			     ? fprintf(out, "  -%c%s", flag->id, flag->name ? ", " : "")
			     : fprintf(out, "      ");

	if (flag->name)
		column += fprintf(out, "--%s", flag->name);
	if (flag->alias)
		column += fprintf(out, ", --%s", flag->alias);
	if (flag->argument)
		column += fprintf(out, " %s", flag->argument);
	if (column + 2 > HELP_COLUMN) {
		fputc('\n', out);
		column = 0;
	}
	fprintf(out, "%*s", HELP_COLUMN - column, "");
	print_wrapped(out, help, HELP_COLUMN);
}

void help_print_command(FILE *out, const struct command *command)
{
	AUTO_VEC flag_list flags = { 0 };

	for (const char *const *usage = command->usage; *usage; usage++)
		fprintf(out, "%-6s unspool %s %s\n", usage == command->usage ? "Usage:" : "",
			command->name, *usage);
	fputc('\n', out);
	print_wrapped(out, command->description, 0);
	flags_list(command->groups, &flags);
	vec_for_each(row, &flags) {
		if (row->opens)
			fprintf(out, "\n%s:\n", row->opens->title);
		if (row->opens && row->opens->note) {
			fputs("  ", out);
			print_wrapped(out, row->opens->note, 2);
		}
		print_flag(out, row->flag);
	}
	fputs("\nExamples:\n", out);
	for (const struct example *example = command->examples; example->command; example++)
		fprintf(out, "  # %s\n  %s\n", example->purpose, example->command);
}

void help_print_commands(FILE *out)
{
	const struct command *command;

	fputs("Usage: unspool COMMAND [OPTIONS]\n\n"
	      "A profiler that shows native, JIT-compiled and interpreted frames in one stack.\n\n",
	      out);
	for (size_t i = 0; (command = command_at(i)); i++)
		fprintf(out, "  %-12s%s\n", command->name, command->summary);
	fputs("\n`unspool COMMAND --help` describes a command; `unspool --version` gives the "
	      "version.\n",
	      out);
}

static const char *command_name_at(size_t index)
{
	return command_at(index) ? command_at(index)->name : NULL;
}

enum {
	OPTION_MAN = FLAG_NO_LETTER,
};

static const struct flag own_rows[] = {
	{ OPTION_MAN, "man", .since = 2, .help = "Print the source of the man page instead." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Describe the record command", "unspool help record" },
	{ "Read its man page without installing it", "unspool help --man record | man -l -" },
	{ 0 },
};

static int run(const struct command *self, int argc, char **argv)
{
	const struct command *command;
	bool man = false;

	while (command_option(self, argc, argv) == OPTION_MAN)
		man = true;
	command = optind < argc ? command_named(argv[optind]) : NULL;
	if (command)
		(man ? man_print_command : help_print_command)(stdout, command);
	else
		(man ? man_print_overview : help_print_commands)(stdout);
	return 0;
}

COMMAND(help, .summary = "Describe a command", .usage = STRINGS("[--man] [COMMAND]"),
	.description = "Describes a command and its options, or lists the commands.",
	.groups = GROUPS(&own_flags),
	.operands = { .kind = VALUE_CHOICE, .choice_at = command_name_at }, .examples = examples,
	.order = 1000, .run = run);
