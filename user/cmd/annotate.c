/* `unspool annotate`: a function's samples by source line and by instruction. */
#include "cmd/command.h"
#include "export/annotate.h"
#include "profile/recording.h"

#define SHOWN_NAMESAKES 5
#define LISTED_NAMESAKES 20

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
	{ 'a', "all",
	  .help = "Show all lines and instructions, also those far from any sample, and all functions of the name." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Show a method's lines and instructions", "unspool annotate HashMap.get" },
	{ "Show one of several functions of a name", "unspool annotate 'run (billing.py)'" },
	{ "Show only lines, with sources from another folder",
	  "unspool annotate before.data parse --no-code -s ~/src/app" },
	{ 0 },
};

static void print_function(const struct annotation *annotation, bool with_code)
{
	annotation_print_heading(stdout, annotation);
	annotation_print_lines(stdout, annotation);
	annotation_print_precision(stdout, annotation);
	if (with_code)
		annotation_print_code(stdout, annotation);
}

static void list_namesakes(const struct annotation *annotation, const candidate_list *candidates,
			   size_t shown)
{
	printf("%zu functions have this name. ", candidates->count);
	if (shown < candidates->count)
		printf("The hottest %zu follow; give a label to see another, or --all.\n", shown);
	else
		puts("Each follows by itself; give its label to see only one.");
	for (size_t i = 0; i < MIN(candidates->count, MAX(shown, LISTED_NAMESAKES)); i++) {
		const struct candidate *each = &candidates->items[i];

		annotation_print_text(
			stdout, "  %s: %.1f%% of the profile",
			naming_label(annotation->naming, each->frame),
			percent((double)each->amount, (double)annotation->of_profile));
	}
}

static int annotate(struct annotation *annotation, const char *path, const char *event,
		    const char *function, const char *log_path, bool with_code)
{
	AUTO(profile) struct profile *profile = NULL;
	AUTO(jit_log) struct jit_log *log = NULL;
	AUTO_VEC candidate_list candidates = { 0 };
	size_t shown;

	if (recording_read_joined(&path, 1, (struct event_choice){ .required = event }, &profile) ||
	    (log_path && jit_log_read(log_path, &log)))
		return 1;
	annotation_prepare(annotation, profile);
	annotation->log = log;
	if (annotation_find(annotation, function, &candidates))
		return 1;
	shown = annotation->everything ? candidates.count : MIN(candidates.count, SHOWN_NAMESAKES);
	if (candidates.count > 1)
		list_namesakes(annotation, &candidates, shown);
	for (size_t i = 0; i < shown; i++) {
		if (candidates.count > 1)
			putchar('\n');
		annotation_gather(annotation, &candidates.items[i]);
		print_function(annotation, with_code);
		/* The log knows a method only by its name, so it is shown once. */
		if (log && !i)
			annotation_print_log(stdout, annotation);
	}
	return 0;
}

/* `annotate FILE`, with the function forgotten. A function may be called like a program, though. */
static bool looks_like_recording(const char *word)
{
	return !strcmp(word, "-") || (ends_with(word, ".data") && !access(word, F_OK));
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	AUTO_VEC VEC(const char *) folders = { 0 };
	const char *path = RECORDING_DEFAULT_PATH, *log_path = NULL, *event = NULL;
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
	if (argc - optind == 2)
		path = argv[optind];
	else if (argc - optind != 1 || looks_like_recording(argv[optind]))
		command_misuse(
			self,
			"annotate takes a function, after the recording if that is not " RECORDING_DEFAULT_PATH);
	annotation.source_folders = folders.items;
	annotation.source_folder_count = folders.count;
	return annotate(&annotation, path, event, argv[argc - 1], log_path, with_code);
}

COMMAND(annotate, .summary = "Show a function's samples by line and by instruction",
	.usage = STRINGS("[FILE] FUNCTION [OPTIONS]"),
	.description =
		"Shows which lines and instructions of a function the samples fell on. FILE is "
		"unspool.data by default. FUNCTION is a name as in a report, or its last parts, such "
		"as HashMap.get. It warns if a source file is not the one that ran.\n"
		"TOTAL includes the functions that a line calls. SELF is the line's own code and "
		"what is inlined there.",
	.groups = GROUPS(&own_flags), .operands.kind = VALUE_FILE, .examples = examples,
	.order = 60, .run = run);
