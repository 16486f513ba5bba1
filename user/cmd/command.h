/* How a subcommand joins the binary, and the option handling that subcommands share. */
#pragma once

#include <getopt.h>
#include <stdio.h>

#include "cmd/flags.h"

#define EXIT_USAGE 2

struct example {
	const char *purpose; /* a sentence without its full stop */
	const char *command;
};

struct command {
	const char *name;
	const char *summary;	  /* one line of `unspool --help` */
	const char *const *usage; /* each way to call it, without `unspool NAME` */
	const char *description;  /* a newline separates paragraphs */
	const struct flag_group *const *groups;
	struct flag operands; /* only its kind and choices, for completion */
	bool runs_command; /* `-- COMMAND...` may follow, and the first operand ends the options */
	const struct example *examples; /* ends with { 0 } */
	const char *exit_status;	/* sentences on what differs from 0, 1 and 2, or NULL */
	int order;			/* its place in the list of commands, in steps of 10 */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(const struct command *self, int argc, char **argv);
};

/* COMMAND(record, .summary = ..., .groups = GROUPS(...), .order = 10, .run = run); */
#define COMMAND(id, ...)                                                                           \
	static const struct command command_##id = { .name = #id, __VA_ARGS__ };                   \
	static const struct command *const command_entry_##id                                      \
		__attribute__((used, section("unspool_commands"))) = &command_##id

/* The flags that stand in place of a command. */
extern const struct flag program_flags[];

/* The commands by their `order`, and NULL after the last. */
const struct command *command_at(size_t index);
/* Exits with EXIT_USAGE and the nearest names if there is none. */
const struct command *command_named(const char *name);

/*
 * The id of the next flag, with its value in `optarg`, or -1 as from getopt_long(). It answers
 * --help, and unknown or incomplete options, by itself and exits.
 */
int command_option(const struct command *self, int argc, char **argv);

/* Says what is wrong with the command line and exits with EXIT_USAGE. */
_Noreturn void command_misuse(const struct command *self, const char *fmt, ...) PRINTF_LIKE(2, 3);

/* The value of an option. These exit through command_misuse() when it is malformed. */
u64 command_number(const struct command *self, const char *option, const char *text, u64 min,
		   u64 max);
u64 command_duration(const struct command *self, const char *option, const char *text);
/* The index of `text` among `choices`, which end with NULL. Letter case is ignored. */
int command_choice(const struct command *self, const char *option, const char *text,
		   const char *const *choices);
