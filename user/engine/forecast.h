/* Guesses the runtimes that a target will run, so that they are ready when it starts. */
#pragma once

#include "base/vec.h"
#include "engine/scope.h"
#include "frame.h"

struct forecast {
	owner_set owners;
	/* The command's program and the one with the runtimes, with their libraries. */
	VEC(char *) paths;
	size_t own_count; /* the first of those, which are certain to be mapped */
	/* Files that may be mapped too: other programs that its words name, and libraries. */
	VEC(char *) other_paths;
};

/*
 * Finds the first program that the command's words name and that has a runtime. It looks at a
 * program's own file, at the libraries that it needs, and at the first words of a script. A wrong
 * guess costs only time: a runtime that it misses is loaded when a process maps it.
 * If it finds none, but a program that can start others, it gives the interpreters.
 * Running processes are judged by the names of their files. Other targets get no guess.
 */
void forecast_init(struct forecast *forecast, const struct scope *scope);
void forecast_deinit(struct forecast *forecast);
