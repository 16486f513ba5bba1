/* Finds the subcommand and runs it. */
#include <errno.h>

#include "base/log.h"
#include "cmd/help.h"

const struct flag program_flags[] = {
	{ 'h', "help", .help = "List the commands." },
	{ 'V', "version", .help = "Print the version." },
	{ 0 },
};

static int dispatch(int argc, char **argv)
{
	const struct command *command;

	if (argc < 2) {
		help_print_commands(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("unspool " UNSPOOL_VERSION);
		return 0;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		command = command_named("help");
	else
		command = command_named(argv[1]);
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
