#include "cmd/sampling.h"

#define FREQUENCY_LIMIT 100000
#define SAMPLE_BYTES_LIMIT (1 << 30)
#define MEMORY_LIMIT_MIB (1 << 20)

static const struct flag target_rows[] = {
	PIDS_FLAGS("Choose running processes."),
	{ OPTION_CGROUP, "cgroup", "PATH", VALUE_FOLDER,
	  .help = "Choose a cgroup and those below it." },
	{ OPTION_CONTAINER, "container", "ID|NAME", .help = "Choose a container." },
	{ OPTION_POD, "pod", "NAMESPACE/NAME", .help = "Choose a Kubernetes pod." },
	{ 'a', "all", .help = "Choose every process on the machine." },
	{ 0 },
};

const struct flag_group target_flags = {
	"Target",
	"TARGET is one of these options, or `-- COMMAND...` to run a command. It includes the "
	"threads of each process, and the children that it starts during the run.",
	.flags = target_rows
};

static const struct flag sampling_rows[] = {
	{ 'F', "frequency", "HZ", .help = "Take this many samples a second (default: 99)." },
	{ 'd', "duration", "TIME", .help = "Stop after this time, such as 10, 10s, 500ms or 2m." },
	{ 'e', "event", "EVENT", VALUE_CHOICE,
	  .choices = STRINGS("cpu-clock", "off-cpu", "wall", "lock", "alloc", "malloc", "leak",
			     "exception", "page-faults", "context-switches", "cycles"),
	  .help = "Sample this event (default: cpu-clock). It may be {}. It may also be "
		  "another perf event, a tracepoint as CATEGORY:NAME, uprobe:FILE:FUNCTION or "
		  "usdt:FILE[:PROVIDER]:NAME. Repeat -e to sample several events." },
	{ OPTION_SAMPLE_BYTES, "sample-bytes", "N", .since = 2,
	  .help = "With -e malloc or -e leak, take a sample every N bytes on average (default: 32768). "
		  "0 records every call." },
	{ OPTION_TASKS, "tasks", .since = 2,
	  .help = "With -e wall or -e off-cpu, also sample parked virtual threads, goroutines and asyncio tasks." },
	{ OPTION_BUFFER, "buffer", "MIB",
	  .help = "Set the size of the kernel's ring buffer, a power of two (default: 16, "
		  "or 64 for probes). Raise it if samples are lost." },
	{ OPTION_TABLES, "table-memory", "MIB",
	  .help = "Limit the kernel memory for unwind tables (default: 512)." },
	{ 0 },
};

const struct flag_group sampling_flags = { "Sampling", .flags = sampling_rows };

static const char *const walk_places[] = { "kernel", "host", NULL };

static const struct flag unwinding_rows[] = {
	{ OPTION_WALK, "walk", "PLACE", VALUE_CHOICE, .choices = walk_places, .since = 2,
	  .help = "Say where stacks are walked: {}. By default that is the kernel wherever BPF can be used. "
		  "The host needs no BPF and, for your own processes, no root, but cannot run scripts." },
	{ OPTION_MEMORY, "memory", "MIB",
	  .help = "Limit the memory for all caches, tables and maps (default: 1024)." },
	{ OPTION_JVM_DEBUG_INFO, "jvm-debug-info",
	  .help = "Turn DebugNonSafepoints on in each JVM for the run. Code that is "
		  "compiled from then on has exact inlined frames." },
	{ 0 },
};

const struct flag_group unwinding_flags = { .flags = unwinding_rows };

bool target_option(const struct command *self, int option, struct scope *scope)
{
	switch (option) {
	case 'a':
		choose_target(self, scope, SCOPE_ALL);
		return true;
	case OPTION_CGROUP:
	case OPTION_CONTAINER:
	case OPTION_POD:
		choose_target(self, scope, SCOPE_CGROUP + (option - OPTION_CGROUP));
		scope->name = optarg;
		return true;
	default:
		return pids_option(self, option, scope);
	}
}

size_t memory_option(const struct command *self)
{
	return (size_t)command_number(self, "--memory", optarg, 1, MEMORY_LIMIT_MIB) << 20;
}

enum walk_place walk_option(const struct command *self)
{
	return WALK_IN_KERNEL + command_choice(self, "--walk", optarg, walk_places);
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
		if (options->event_count == PROFILE_EVENT_LIMIT)
			command_misuse(self, "-e can be given at most %d times",
				       PROFILE_EVENT_LIMIT);
		options->events[options->event_count++] = optarg;
		return true;
	case OPTION_SAMPLE_BYTES:
		options->sample_bytes =
			command_number(self, "--sample-bytes", optarg, 0, SAMPLE_BYTES_LIMIT);
		options->has_sample_bytes = true;
		return true;
	case OPTION_TASKS:
		options->tasks = true;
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
	case OPTION_WALK:
		options->walk = walk_option(self);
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
	if (optind < argc) {
		choose_target(self, scope, SCOPE_COMMAND);
		scope->command = argv + optind;
	}
	pids_check_children(self, scope);
}
