/* The options that choose a TARGET and how to sample it, alike in every command. */
#pragma once

#include "cmd/pids.h"
#include "engine/engine.h"

enum {
	OPTION_CGROUP = FLAG_NO_LETTER,
	OPTION_CONTAINER,
	OPTION_POD,
	OPTION_BUFFER,
	OPTION_TABLES,
	OPTION_MEMORY,
	OPTION_JVM_DEBUG_INFO,
	OPTION_WALK,
	OPTION_TASKS,
	OPTION_SAMPLE_BYTES,
	OPTION_FIRST_FREE
};

/* target_option() takes the first of these, and sampling_option() takes all three. */
extern const struct flag_group target_flags;
extern const struct flag_group sampling_flags;
extern const struct flag_group unwinding_flags; /* the part of sampling that `trace` has too */

#define COMMAND_EXIT_STATUS                                                                        \
	"When unspool runs a command to its end, it exits with that command's status."

/* Each takes one result of command_option(), with `optarg`, and is false if it is not theirs. */
bool target_option(const struct command *self, int option, struct scope *scope);
bool sampling_option(const struct command *self, int option, struct scope *scope,
		     struct engine_options *options);

/* The value of `--memory` in `optarg`, as bytes. */
size_t memory_option(const struct command *self);

/* The value of `--walk` in `optarg`. */
enum walk_place walk_option(const struct command *self);

/* Takes the operands that are left, if any, as the command to run. */
void target_operands(const struct command *self, int argc, char **argv, struct scope *scope);
