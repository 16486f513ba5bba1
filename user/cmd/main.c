/* Finds the subcommand and runs it. */
#include <errno.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "base/vec.h"
#include "cmd/command.h"

/* The linker gathers every COMMAND() between these two. */
extern const struct command *const commands_begin[] __asm__("__start_unspool_commands");
extern const struct command *const commands_end[] __asm__("__stop_unspool_commands");

static int by_order(const void *a, const void *b)
{
	return COMPARE(((const struct command *)a)->order, ((const struct command *)b)->order);
}

static void print_commands(FILE *out)
{
	AUTO_VEC VEC(struct command) commands = { 0 };

	for (const struct command *const *it = commands_begin; it < commands_end; it++)
		vec_push(&commands, **it);
	vec_sort(&commands, by_order);
	fputs("Usage: unspool COMMAND [OPTIONS]\n\n"
	      "Whole native, JIT-compiled and interpreted stacks, with no flag and no agent.\n\n",
	      out);
	vec_for_each(command, &commands)
		fprintf(out, "  %-10s%s\n", command->name, command->summary);
	fputs("\n`unspool COMMAND --help` describes a command; `unspool --version` gives the "
	      "version.\n",
	      out);
}

static const struct command *find_command(const char *name)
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

static int help(const struct command *self, int argc, char **argv)
{
	while (command_option(self, argc, argv, "", NULL) != -1)
		;
	if (optind < argc)
		fputs(find_command(argv[optind])->help, stdout);
	else
		print_commands(stdout);
	return 0;
}

COMMAND(help, .summary = "Describe a command", .help = "Usage: unspool help [COMMAND]\n",
	.order = 1000, .run = help);

static int dispatch(int argc, char **argv)
{
	const struct command *command;

	if (argc < 2) {
		print_commands(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("unspool " UNSPOOL_VERSION);
		return 0;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		command = &command_help;
	else
		command = find_command(argv[1]);
	return command->run(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	log_progress_end();
	if ((fflush(stdout) || ferror(stdout)) && status == 0) {
		log_error("cannot write to standard output: %s", strerror(errno));
		return 1;
	}
	return status;
}
