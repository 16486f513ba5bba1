/* The scripts of tools/scripts, which are built into the program. */
#pragma once

#include <stdio.h>

/* In alphabetical order, without ".bt". NULL after the last. */
const char *bundled_script_name(size_t index);
/* NULL if no script has this name. */
const char *bundled_script_text(const char *name);
/* Two lines for each: its name with its arguments, and what it shows. */
void bundled_scripts_print(FILE *out);
