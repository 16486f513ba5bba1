/* `unspool annotate`: a function's samples by source line and by instruction. */
#include "cmd/command.h"
#include "export/annotate.h"
#include "profile/recording.h"

enum {
	OPTION_EVENT = FLAG_NO_LETTER,
	OPTION_JIT_LOG,
	OPTION_NO_CODE,
};

static const struct flag own_rows[] = {
	{ 's', "source", "FOLDER", VALUE_FOLDER,
	  .help = "Look for source files in this folder too. It may be repeated." },
	{ OPTION_JIT_LOG, "jit-log", "LOG", VALUE_FILE,
	  .help = "Add compilations, deoptimisations and calls that were not inlined. "
		  "HotSpot writes this log with -XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation." },
	{ OPTION_EVENT, "event", "NAME",
	  .help = "Show this event of a recording that has several (default: the first)." },
	{ OPTION_NO_CODE, "no-code", .help = "Show source lines without instructions." },
	{ 'a', "all", .help = "Show all lines and instructions, also those far from any sample." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Show a method's lines and instructions", "unspool annotate unspool.data HashMap.get" },
	{ "Show only lines, with sources from another folder",
	  "unspool annotate unspool.data parse --no-code -s ~/src/app" },
	{ 0 },
};

static int annotate(struct annotation *annotation, const char *path, const char *event,
		    const char *function, const char *log_path, bool with_code)
{
	AUTO(profile) struct profile *profile = NULL;
	AUTO(jit_log) struct jit_log *log = NULL;

	if (recording_read_joined(&path, 1, (struct event_choice){ .required = event }, &profile) ||
	    (log_path && jit_log_read(log_path, &log)))
		return 1;
	annotation->profile = profile;
	annotation->log = log;
	if (annotation_gather(annotation, function))
		return 1;
	annotation_print_heading(stdout, annotation);
	annotation_print_lines(stdout, annotation);
	if (with_code)
		annotation_print_code(stdout, annotation);
	if (log)
		annotation_print_log(stdout, annotation);
	return 0;
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	AUTO_VEC VEC(const char *) folders = { 0 };
	const char *log_path = NULL, *event = NULL;
	bool with_code = true;
	int option;

	while ((option = command_option(self, argc, argv)) != -1) {
		if (option == OPTION_JIT_LOG)
			log_path = optarg;
		else if (option == OPTION_EVENT)
			event = optarg;
		else if (option == 's')
			vec_push(&folders, optarg);
		with_code &= option != OPTION_NO_CODE;
		annotation.everything |= option == 'a';
	}
	if (argc - optind != 2)
		command_misuse(self, "annotate takes a recording and a function");
	annotation.source_folders = folders.items;
	annotation.source_folder_count = folders.count;
	return annotate(&annotation, argv[optind], event, argv[optind + 1], log_path, with_code);
}

COMMAND(annotate, .summary = "Show a function's samples by line and by instruction",
	.usage = STRINGS("FILE FUNCTION [OPTIONS]"),
	.description =
		"Shows which lines and instructions of a function the samples fell on. FUNCTION is "
		"a name as in a report, or its last parts, such as HashMap.get.\n"
		"TOTAL includes the functions that a line calls. SELF is the line's own code and "
		"what is inlined there.",
	.groups = GROUPS(&own_flags), .operands.kind = VALUE_FILE, .examples = examples,
	.order = 60, .run = run);
