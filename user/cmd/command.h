/* How a subcommand joins the binary, and the option handling that subcommands share. */
#pragma once

#include <getopt.h>

#include "base/util.h"

#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *summary; /* one line of `unspool --help` */
	const char *help;    /* all of `unspool NAME --help` */
	int order;	     /* its place in the list of commands, in steps of 10 */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(const struct command *self, int argc, char **argv);
};

/* COMMAND(record, .summary = ..., .help = ..., .order = 10, .run = run); */
#define COMMAND(id, ...)                                                                           \
	static const struct command command_##id = { .name = #id, __VA_ARGS__ };                   \
	static const struct command *const command_entry_##id                                      \
		__attribute__((used, section("unspool_commands"))) = &command_##id

/*
 * getopt_long that answers -h and --help, and unknown or incomplete options, by itself and exits.
 * Neither list needs to name them. Start `letters` with '+' to stop at the first operand.
 */
int command_option(const struct command *self, int argc, char **argv, const char *letters,
		   const struct option *options);

/* Says what is wrong with the command line and exits with EXIT_USAGE. */
_Noreturn void command_misuse(const struct command *self, const char *fmt, ...) PRINTF_LIKE(2, 3);

/* The value of an option. These exit through command_misuse() when it is malformed. */
u64 command_number(const struct command *self, const char *option, const char *text, u64 min,
		   u64 max);
u64 command_duration(const struct command *self, const char *option, const char *text);
