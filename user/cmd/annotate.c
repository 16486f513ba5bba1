/* `unspool annotate`: a function's samples by source line and by instruction. */
#include "cmd/command.h"
#include "export/annotate.h"
#include "profile/recording.h"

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
	static const struct option options[] = {
		{ "event", required_argument, NULL, 'e' },
		{ "jit-log", required_argument, NULL, 'j' },
		{ "source", required_argument, NULL, 's' },
		{ "no-code", no_argument, NULL, 'n' },
		{ "all", no_argument, NULL, 'a' },
		{ 0 },
	};
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	AUTO_VEC VEC(const char *) folders = { 0 };
	const char *log_path = NULL, *event = NULL;
	bool with_code = true;
	int option;

	while ((option = command_option(self, argc, argv, "s:a", options)) != -1) {
		if (option == 'j')
			log_path = optarg;
		else if (option == 'e')
			event = optarg;
		else if (option == 's')
			vec_push(&folders, optarg);
		with_code &= option != 'n';
		annotation.everything |= option == 'a';
	}
	if (argc - optind != 2)
		command_misuse(self, "annotate takes a recording and a function");
	annotation.source_folders = folders.items;
	annotation.source_folder_count = folders.count;
	return annotate(&annotation, argv[optind], event, argv[optind + 1], log_path, with_code);
}

COMMAND(annotate, .summary = "Show a function's samples by line and by instruction", .order = 60,
	.run = run,
	.help = "Usage: unspool annotate FILE FUNCTION [OPTIONS]\n\n"
		"FUNCTION is a name as in a report, or its last parts: HashMap.get. TOTAL includes what\n"
		"a line calls; SELF is its own code and what is inlined there.\n\n"
		"  -s, --source FOLDER  look for sources here too; may be repeated\n"
		"      --jit-log LOG    add compilations, deoptimisations and calls that were not inlined,\n"
		"                       from -XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation\n"
		"      --event NAME     of a recording that has several (the first)\n"
		"      --no-code        show lines alone\n"
		"  -a, --all            leave out no stretch of lines or instructions\n");
