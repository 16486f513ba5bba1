/* -p, which takes pids and names of processes, and --children, alike in every command. */
#pragma once

#include "cmd/command.h"
#include "engine/scope.h"

/* Apart from the ids that commands give their own flags. */
#define OPTION_CHILDREN (FLAG_NO_LETTER + 0x80)

/* The rows of -p and --children, for a command's table. `purpose` is the help's first sentence. */
#define PIDS_FLAGS(purpose)                                                                                        \
	{ 'p', "pid", "PID|NAME", VALUE_PROCESSES,                                                                 \
	  .help = purpose " Give pids or names, with commas, spaces or newlines between them." },                  \
	{                                                                                                          \
		OPTION_CHILDREN, "children",                                                                       \
			.since = 2,                                                                                \
			.help = "With -p, also take the descendants that already run, such as a server's workers." \
	}

/*
 * command_option() for a command with those rows, which it takes into `scope` by itself. Numbers
 * that follow the value of -p are pids too, as from an unquoted `-p $(pgrep NAME)`.
 */
int pids_next_option(const struct command *self, int argc, char **argv, struct scope *scope);

/* For a command that has its own use for such numbers. It is false for any other option. */
bool pids_option(const struct command *self, int option, struct scope *scope);
/* Exits with EXIT_USAGE if --children was given with a target to which it does not apply. */
void pids_check_children(const struct command *self, const struct scope *scope);

/* Adds what `text` gives to the scope. Exits with EXIT_USAGE if any part of it gives nothing. */
void pids_add(const struct command *self, const char *text, struct scope *scope);

/* Whether a word of the command line is a number and nothing else. */
bool pids_is_number(const char *word);

/* Sets the kind of the target. Exits with EXIT_USAGE if there is another target already. */
void choose_target(const struct command *self, struct scope *scope, enum scope_kind kind);
