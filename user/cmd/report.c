/* `unspool report`: reads a recording and writes it in another format. */
#include "base/log.h"
#include "cmd/command.h"
#include "export/export.h"
#include "profile/recording.h"

static int run(const struct command *self, int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "lines", no_argument, NULL, 'L' },
		{ "kinds", no_argument, NULL, 'K' },
		{ "threads", no_argument, NULL, 'T' },
		{ "hidden", no_argument, NULL, 'H' },
		{ "stats", no_argument, NULL, 'S' },
		{ 0 },
	};
	AUTO(profile) struct profile *profile = NULL;
	struct export_options view = { 0 };
	export_function *write = export_folded;
	const char *path = "-";

	for (int option; (option = command_option(self, argc, argv, "f:o:", options)) != -1;) {
		view.lines |= option == 'L';
		view.kinds |= option == 'K';
		view.threads |= option == 'T';
		view.hidden |= option == 'H';
		if (option == 'S')
			write = export_stats;
		if (option == 'o')
			path = optarg;
		if (option == 'f' && !export_format_named(optarg))
			command_misuse(self, "unknown format '%s'", optarg);
	}
	return recording_read(optind < argc ? argv[optind] : RECORDING_DEFAULT_PATH, &profile) ||
	       export_to_path(path, write, profile, &view);
}

COMMAND(report, .summary = "Read a recording", .order = 20, .run = run,
	.help = "Usage: unspool report [FILE] [--format folded] [-o FILE] [--stats]\n"
		"                      [--lines] [--kinds] [--threads] [--hidden]\n");
