/* unspool trace: runs a bpftrace-style script. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <wordexp.h>

#include "base/hashmap.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/sampling.h"
#include "cmd/viewing.h"
#include "os/files.h"
#include "script/bundled.h"
#include "script/trace.h"

enum {
	OPTION_MAX_KEYS = OPTION_FIRST_FREE,
	OPTION_MAX_STRING,
	OPTION_CHECK,
	OPTION_UNSAFE,
	OPTION_LINES,
	OPTION_TOOL,
	OPTION_EVERYWHERE,
};

#define TOOL_LIST "list"

static const char *tool_choice_at(size_t index)
{
	return index ? bundled_script_name(index - 1) : TOOL_LIST;
}

static const struct flag own_rows[] = {
	{ 'e', NULL, "SCRIPT", .help = "Run this script instead of a FILE." },
	{ OPTION_TOOL, "tool", "NAME", VALUE_CHOICE, .choice_at = tool_choice_at, .since = 2,
	  .help = "Run this bundled script instead of a FILE. The name list describes them all." },
	{ 'c', NULL, "'COMMAND'", .help = "Run and trace a command that is given as one word." },
	{ 'l', "list", .help = "List the probes that match PATTERN." },
	{ 'v', "verbose", .help = "With -l, list each probe's arguments too." },
	{ 'f', "format", "FORMAT", VALUE_CHOICE, .choice_at = viewing_format_name,
	  .help = "Write {} (default: text). All but text and json need a map whose key is a stack." },
	{ 'o', "output", "FILE", VALUE_FILE, .choice_at = export_ending_at,
	  .help = "Write to this file instead of stdout. A name that ends in {} selects the format." },
	{ 'd', "duration", "TIME", .help = "Stop after this time, such as 10, 10s, 500ms or 2m." },
	{ 'q', "quiet", .help = "Leave out the line that counts the probes." },
	{ OPTION_MAX_KEYS, "max-keys", "N",
	  .help = "Limit the entries of each map (default: 32768)." },
	{ OPTION_MAX_STRING, "max-string", "BYTES",
	  .help = "Limit what str() reads (default: 256). The most is 1024." },
	{ OPTION_CHECK, "check",
	  .help = "Find the probes and compile the script, but run nothing." },
	{ OPTION_UNSAFE, "unsafe",
	  .help = "Allow system(), signal() and override(), and probes that can crash or corrupt the target." },
	{ OPTION_EVERYWHERE, "everywhere", "PROBES", .since = 2,
	  .help = "Let the kernel probes that match this pattern fire in every task, as wake-ups and completions of I/O need. It can be repeated." },
	{ OPTION_LINES, "lines", .since = 2,
	  .help = "Add its file and line to each frame of a stack, and count each line by itself." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Count the stacks from which a process writes",
	  "sudo unspool trace -p 1234 -e 'tracepoint:syscalls:sys_enter_write { @[ustack] = count(); }'" },
	{ "Draw where a process waits for locks, with a bundled script",
	  "sudo unspool trace --tool lock-waits -p 1234 -d 30 -o waits.html" },
	{ "List some tracepoints with their arguments",
	  "sudo unspool trace -lv 'tracepoint:sched:*'" },
	{ 0 },
};

struct arguments {
	struct trace_options trace;
	struct scope scope;
	VEC(char *) operands;
	struct hashmap after_pids; /* by address, the numbers among them that follow -p's value */
	wordexp_t words;
	char *file_text;
	const char *format, *command, *tool;
	bool list, verbose;
};

static void arguments_deinit(struct arguments *args)
{
	scope_deinit(&args->scope);
	vec_free(&args->operands);
	vec_free(&args->trace.source.everywhere);
	hashmap_deinit(&args->after_pids);
	wordfree(&args->words);
	free(args->file_text);
}

static void take_option(const struct command *self, int option, struct arguments *args)
{
	struct trace_options *trace = &args->trace;

	switch (option) {
	case 'e':
		if (trace->source.text)
			command_misuse(self, "-e can be given only once");
		trace->source.text = optarg;
		break;
	case OPTION_TOOL:
		if (args->tool)
			command_misuse(self, "--tool can be given only once");
		args->tool = optarg;
		break;
	case 'c':
		args->command = optarg;
		break;
	case 'l':
		args->list = true;
		break;
	case 'v':
		args->verbose = true;
		break;
	case 'f':
		args->format = optarg;
		break;
	case 'o':
		trace->output = optarg;
		break;
	case 'd':
		trace->duration = command_duration(self, "-d", optarg);
		break;
	case 'q':
		trace->quiet = true;
		break;
	case OPTION_MAX_KEYS:
		trace->source.max_keys =
			command_number(self, "--max-keys", optarg, 1, SCRIPT_MAX_ENTRIES);
		break;
	case OPTION_MAX_STRING:
		trace->source.max_string =
			command_number(self, "--max-string", optarg, 8, SCRIPT_MAX_STRING);
		break;
	case OPTION_MEMORY:
		trace->memory_limit = memory_option(self);
		break;
	case OPTION_JVM_DEBUG_INFO:
		trace->jvm_debug_info = true;
		break;
	case OPTION_WALK:
		if (walk_option(self) == WALK_ON_HOST)
			command_misuse(
				self,
				"a script runs in the kernel and needs BPF; leave out --walk host");
		break;
	case OPTION_CHECK:
		trace->check_only = true;
		break;
	case OPTION_UNSAFE:
		trace->source.unsafe = true;
		break;
	case OPTION_EVERYWHERE:
		vec_push(&trace->source.everywhere, optarg);
		break;
	case OPTION_LINES:
		trace->names.lines = true;
		break;
	default:
		if (!frame_option(self, option, &trace->names))
			target_option(self, option, &args->scope);
	}
}

static void take_command(const struct command *self, struct arguments *args, char *const *command)
{
	if (args->scope.kind != SCOPE_NONE)
		command_misuse(self, "a command cannot be combined with another target");
	if (!command || !*command)
		command_misuse(self, "the command is empty");
	args->scope.kind = SCOPE_COMMAND;
	args->scope.command = command;
	args->trace.source.has_command = true;
}

static void choose_format(const struct command *self, struct arguments *args)
{
	struct trace_options *trace = &args->trace;
	const struct export_format *format =
		export_format_of_path(trace->output) ?: export_format_named("text");

	if (args->format)
		format = viewing_format_named(self, args->format);
	viewing_check_output(self, trace->output, format);
	trace->json = format->write == export_json;
	trace->export = trace->json || format->write == export_text ? NULL : format;
}

static int read_script(const char *path, struct arguments *args)
{
	struct script_source *source = &args->trace.source;
	bool piped = !strcmp(path, "-");
	int error =
		piped ? file_read_all(STDIN_FILENO, SCRIPT_MAX_BYTES, &args->file_text,
				      &source->length)
		      : file_read_path(path, SCRIPT_MAX_BYTES, &args->file_text, &source->length);

	source->name = piped ? "stdin" : path;
	source->text = args->file_text;
	if (error == -EFBIG)
		return log_failure(error, "%s: a script may have at most %d bytes", source->name,
				   SCRIPT_MAX_BYTES);
	if (error)
		log_error("cannot read %s: %s%s", source->name, strerror(-error),
			  strchr(path, '{') ? "; to give the script itself, put -e before it" : "");
	return error;
}

static void take_tool(const struct command *self, struct arguments *args)
{
	struct script_source *source = &args->trace.source;

	if (source->text || args->list)
		command_misuse(self, "--tool cannot be combined with %s", args->list ? "-l" : "-e");
	source->name = args->tool;
	source->text = bundled_script_text(args->tool);
	if (!source->text && strcmp(args->tool, TOOL_LIST) != 0)
		command_misuse(self, "no bundled script is called '%s'; --tool list names them",
			       args->tool);
}

/* After "--" are the script's own options, and then a command. Either may be missing. */
static void take_rest(const struct command *self, struct arguments *args, char *const *words)
{
	struct script_source *source = &args->trace.source;

	source->options = words;
	for (; *words && starts_with(*words, "--") && (*words)[2]; words++)
		source->option_count++;
	if (*words || !source->option_count)
		take_command(self, args, words + (source->option_count && !strcmp(*words, "--")));
}

/* Options and operands may mix, and a negative number is an operand. */
static void take_arguments(const struct command *self, int argc, char **argv,
			   struct arguments *args)
{
	int option = 0;

	while (optind < argc && strcmp(argv[optind], "--") != 0) {
		const char *word = argv[optind];

		if (word[0] == '-' && word[1] && !isdigit((u8)word[1])) {
			option = command_option(self, argc, argv);
			take_option(self, option, args);
			continue;
		}
		if (option == 'p' && pids_is_number(word))
			hashmap_put(&args->after_pids, (u64)word);
		else
			option = 0;
		vec_push(&args->operands, argv[optind++]);
	}
	if (args->command && wordexp(args->command, &args->words, WRDE_NOCMD))
		command_misuse(self, "-c takes a plain command; for a pipeline or the like, "
				     "use -- sh -c 'COMMAND'");
	if (args->command)
		take_command(self, args, args->words.we_wordv);
	if (optind < argc)
		take_rest(self, args, argv + optind + 1);
	pids_check_children(self, &args->scope);
}

static bool uses_parameters(const struct script_source *source)
{
	for (size_t i = 1; i < source->length; i++) {
		if (source->text[i - 1] == '$' &&
		    (isdigit((u8)source->text[i]) || source->text[i] == '#'))
			return true;
	}
	return false;
}

/*
 * An unquoted `-p $(pgrep NAME)` leaves further pids among the operands. Such a number is a pid
 * where it cannot be the script's file. That makes the operands begin with the file, if any.
 */
static void take_pids_before_script(const struct command *self, struct arguments *args)
{
	char **operands = args->operands.items;

	while (!args->trace.source.text && args->operands.count &&
	       hashmap_find(&args->after_pids, (u64)operands[0]) && access(operands[0], F_OK)) {
		pids_add(self, operands[0], &args->scope);
		memmove(operands, operands + 1, --args->operands.count * sizeof(*operands));
	}
}

/* It is also a pid where it cannot be a parameter, since the script reads none. */
static void take_pids_among_parameters(const struct command *self, struct arguments *args)
{
	const struct script_source *source = &args->trace.source;
	bool are_parameters = uses_parameters(source);
	struct proc_status status;

	for (u32 i = 0; i < source->parameter_count; i++) {
		const char *word = source->parameters[i];
		u64 pid;

		if (!are_parameters && hashmap_find(&args->after_pids, (u64)word) &&
		    text_to_number(word, 1, INT_MAX, &pid) &&
		    !proc_read_status((pid_t)pid, &status))
			pids_add(self, word, &args->scope);
	}
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(arguments_deinit)
	struct arguments args = {
		.trace = { .scope = &args.scope, .output = "-" },
	};
	struct script_source *source = &args.trace.source;

	take_arguments(self, argc, argv, &args);
	if (args.tool)
		take_tool(self, &args);
	if (args.tool && !source->text) {
		bundled_scripts_print(stdout);
		return 0;
	}
	take_pids_before_script(self, &args);
	source->parameters = args.operands.items;
	source->parameter_count = args.operands.count;
	if (args.list && (source->text || args.operands.count > 1))
		command_misuse(self, "-l takes one pattern, in quotes");
	if (args.list)
		return trace_list(args.operands.count ? args.operands.items[0] : "*", &args.scope,
				  args.verbose);

	choose_format(self, &args);
	if (source->text) {
		source->name = source->name ?: "-e";
		source->length = strlen(source->text);
	} else if (!source->parameter_count--) {
		command_misuse(self,
			       "give a script, with -e or as a file, or a bundled one with --tool");
	} else if (read_script(*source->parameters++, &args)) {
		return EXIT_FAILURE;
	}
	take_pids_among_parameters(self, &args);
	source->has_target = args.scope.kind != SCOPE_NONE && args.scope.kind != SCOPE_ALL;
	return trace_run(&args.trace);
}

COMMAND(trace, .summary = "Run a bpftrace-style script",
	.usage = STRINGS("[OPTIONS] [TARGET] (-e SCRIPT | FILE) [PARAMETER...]",
			 "[OPTIONS] [TARGET] --tool NAME [PARAMETER...]",
			 "[TARGET] -l [-v] [PATTERN]"),
	.description =
		"Runs a bpftrace-style script, in which ustack has the frames of every supported "
		"runtime. With no TARGET it traces the whole machine. A FILE of - is stdin. "
		"Words such as --NAME=VALUE after -- are for the script's getopt(). "
		"docs/trace.md describes the probes, and docs/script-language.md the language.",
	.groups = GROUPS(&own_flags, &frame_flags, &unwinding_flags, &target_flags),
	.operands.kind = VALUE_FILE, .runs_command = true, .examples = examples,
	.exit_status = COMMAND_EXIT_STATUS " A script that calls exit(N) ends with N.", .order = 50,
	.run = run);
