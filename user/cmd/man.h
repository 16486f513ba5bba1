/* The man pages, in roff, made from the commands' tables. */
#pragma once

#include "cmd/command.h"

/* unspool(1) */
void man_print_overview(FILE *out);
/* unspool-NAME(1) */
void man_print_command(FILE *out, const struct command *command);
