/* The options that choose a TARGET and how to sample it, alike in every command. */
#pragma once

#include "cmd/command.h"
#include "engine/engine.h"

enum {
	OPTION_CGROUP = 0x100,
	OPTION_CONTAINER,
	OPTION_POD,
	OPTION_BUFFER,
	OPTION_TABLES,
	OPTION_MEMORY,
	OPTION_JVM_DEBUG_INFO,
	OPTION_FIRST_FREE
};

#define TARGET_LETTERS "p:a"
// clang-format off
#define TARGET_OPTIONS \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "all", no_argument, NULL, 'a' }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "container", required_argument, NULL, OPTION_CONTAINER }, \
	{ "pod", required_argument, NULL, OPTION_POD }

#define SAMPLING_LETTERS TARGET_LETTERS "F:d:e:"
#define SAMPLING_OPTIONS \
	TARGET_OPTIONS, \
	{ "frequency", required_argument, NULL, 'F' }, \
	{ "duration", required_argument, NULL, 'd' }, \
	{ "event", required_argument, NULL, 'e' }, \
	{ "buffer", required_argument, NULL, OPTION_BUFFER }, \
	{ "table-memory", required_argument, NULL, OPTION_TABLES }, \
	{ "memory", required_argument, NULL, OPTION_MEMORY }, \
	{ "jvm-debug-info", no_argument, NULL, OPTION_JVM_DEBUG_INFO }
// clang-format on

#define TARGET_HELP                                                                                \
	"TARGET, with its threads and the children that it starts:\n"                              \
	"  -p, --pid PID[,PID...]    running processes\n"                                          \
	"      --cgroup PATH         a cgroup and those below it\n"                                \
	"      --container ID|NAME   a container\n"                                                \
	"      --pod NAMESPACE/NAME  a Kubernetes pod\n"                                           \
	"  -a, --all                 everything\n"                                                 \
	"  -- COMMAND...             a command to run\n"

#define JVM_DEBUG_INFO_HELP                                                                        \
	"      --jvm-debug-info      turn DebugNonSafepoints on in each JVM for the run, so\n"     \
	"                            that code compiled from then on has exact inlined frames\n"

#define SAMPLING_HELP                                                                               \
	"  -F, --frequency HZ        samples a second (99)\n"                                       \
	"  -d, --duration TIME       stop after 10, 10s, 500ms or 2m\n"                             \
	"  -e, --event EVENT         cpu-clock (default), off-cpu, wall, page-faults, cycles,\n"    \
	"                            another perf event, a tracepoint as CATEGORY:NAME,\n"          \
	"                            uprobe:FILE:FUNCTION or usdt:FILE[:PROVIDER]:NAME\n"           \
	"      --buffer MIB          the kernel's ring, a power of two (16); raise it if samples\n" \
	"                            are lost\n"                                                    \
	"      --memory MIB          the budget for all caches, tables and maps (1024)\n"           \
	"      --table-memory MIB    the most kernel memory for unwind tables (512)\n" JVM_DEBUG_INFO_HELP

/* Each takes one result of command_option(), with `optarg`, and is false if it is not theirs. */
bool target_option(const struct command *self, int option, struct scope *scope);
bool sampling_option(const struct command *self, int option, struct scope *scope,
		     struct engine_options *options);

/* The value of `--memory` in `optarg`, as bytes. */
size_t memory_option(const struct command *self);

/* Takes the operands that are left, if any, as the command to run. */
void target_operands(const struct command *self, int argc, char **argv, struct scope *scope);
