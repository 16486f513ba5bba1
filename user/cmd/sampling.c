#include "cmd/sampling.h"

#include <limits.h>

#define FREQUENCY_LIMIT 100000
#define MEMORY_LIMIT_MIB (1 << 20)

static void choose(const struct command *self, struct scope *scope, enum scope_kind kind)
{
	if (scope->kind && (scope->kind != kind || kind != SCOPE_PIDS))
		command_misuse(
			self, "give one target: -p, --cgroup, --container, --pod, -a or a command");
	scope->kind = kind;
}

static void add_pids(const struct command *self, struct scope *scope, const char *list)
{
	AUTO_FREE char *copy = xdup_string(list);
	char *rest = copy;

	while (rest)
		vec_push(&scope->pids, command_number(self, "-p", strsep(&rest, ","), 1, INT_MAX));
}

bool target_option(const struct command *self, int option, struct scope *scope)
{
	switch (option) {
	case 'p':
		choose(self, scope, SCOPE_PIDS);
		add_pids(self, scope, optarg);
		return true;
	case 'a':
		choose(self, scope, SCOPE_ALL);
		return true;
	case OPTION_CGROUP:
	case OPTION_CONTAINER:
	case OPTION_POD:
		choose(self, scope, SCOPE_CGROUP + (option - OPTION_CGROUP));
		scope->name = optarg;
		return true;
	default:
		return false;
	}
}

size_t memory_option(const struct command *self)
{
	return (size_t)command_number(self, "--memory", optarg, 1, MEMORY_LIMIT_MIB) << 20;
}

bool sampling_option(const struct command *self, int option, struct scope *scope,
		     struct engine_options *options)
{
	switch (option) {
	case 'F':
		options->frequency = command_number(self, "-F", optarg, 1, FREQUENCY_LIMIT);
		return true;
	case 'd':
		options->duration = command_duration(self, "-d", optarg);
		return true;
	case 'e':
		options->event = optarg;
		return true;
	case OPTION_BUFFER:
		options->ring_size = command_number(self, "--buffer", optarg, 1, 1024) << 20;
		if (!powerof2(options->ring_size))
			command_misuse(self, "--buffer takes a power of two, not %s", optarg);
		return true;
	case OPTION_MEMORY:
		options->memory_limit = memory_option(self);
		return true;
	case OPTION_JVM_DEBUG_INFO:
		options->jvm_debug_info = true;
		return true;
	case OPTION_TABLES:
		options->table_limit = command_number(self, "--table-memory", optarg, 1, 960) << 20;
		return true;
	default:
		return target_option(self, option, scope);
	}
}

void target_operands(const struct command *self, int argc, char **argv, struct scope *scope)
{
	if (optind >= argc)
		return;
	choose(self, scope, SCOPE_COMMAND);
	scope->command = argv + optind;
}
