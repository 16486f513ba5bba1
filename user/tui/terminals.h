/* The descriptions of common terminals, built in for a machine that has no terminfo files. */
#pragma once

#include "types.h"

/*
 * Finds the terminal that is most like the type `term`, unless that says it cannot draw. The caller
 * frees its name and its description, which is in the form of `infocmp -Q2`.
 */
bool terminals_find(const char *term, char **name, char **description);
