/*
 * The commands of system(). A text that is not the script's own goes into a variable of the shell,
 * and the command gets only a reference to that. A shell never reads a variable's value as syntax.
 */
#pragma once

#include "script/ast.h"

struct shell_command {
	char *assignments, *text;
	u32 variable_count;
};

/* Fails if the format would hand such a text to something that does read it as syntax. */
void shell_check(struct script *script, const struct action *action);

/* Whether this conversion of this value gives a text that the target may have chosen. */
bool shell_distrusts(const struct format_piece *piece, const struct node *value);

void shell_add(struct shell_command *command, const char *text, bool is_distrusted);
/* Waits for the command, and gives what it has printed, which the caller frees. Logs failures. */
char *shell_run(const struct shell_command *command);
void shell_command_deinit(struct shell_command *command);
