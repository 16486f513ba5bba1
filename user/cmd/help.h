/* The text of --help. */
#pragma once

#include "cmd/command.h"

void help_print_commands(FILE *out);
void help_print_command(FILE *out, const struct command *command);
