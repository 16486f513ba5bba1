/* `unspool report`: reads a recording and writes it in another format. */
#include "cmd/viewing.h"
#include "profile/recording.h"

enum {
	OPTION_STATS = VIEW_FIRST_FREE,
	OPTION_TREE,
	OPTION_FLAT
};

static const char help[] =
	"Usage: unspool report [FILE...] [OPTIONS]\n"
	"\n"
	"Reads a recording (" RECORDING_DEFAULT_PATH ", or - for stdin). Needs no privileges.\n"
	"Several recordings are joined into one run.\n"
	"\n"
	"  -f, --format FORMAT       text (default), folded, html, pprof, firefox or json\n"
	"  -o, --output FILE         instead of stdout; .folded, .html, .pb.gz,\n"
	"                            .firefox.json and .json select the format\n"
	"      --stats               only the counts of samples, as JSON\n"
	"      --flat, --tree        only the functions, or only the call tree\n" VIEWING_HELP;

static int report(const struct viewing *viewing, const char *const *paths, size_t count,
		  export_function *write)
{
	AUTO(profile) struct profile *profile = NULL;
	const char *name = count == 1 ? paths[0] : "the joined recording";

	return viewing_read(viewing, paths, count, NULL, &profile) ?: viewing_narrow(viewing, &name, &profile, 1) ?:
	       export_to_path(viewing->path, write, profile, &viewing->options);
}

static int run(const struct command *self, int argc, char **argv)
{
	static const struct option options[] = {
		VIEWING_OPTIONS,
		{ "stats", no_argument, NULL, OPTION_STATS },
		{ "tree", no_argument, NULL, OPTION_TREE },
		{ "flat", no_argument, NULL, OPTION_FLAT },
		{ 0 },
	};
	CLEANUP(viewing_deinit) struct viewing viewing = VIEWING_INIT;
	const struct export_format *format;
	const char *default_path = RECORDING_DEFAULT_PATH;
	bool stats = false;
	int option;

	while ((option = command_option(self, argc, argv, VIEWING_LETTERS, options)) != -1) {
		if (option == OPTION_STATS) {
			stats = true;
		} else if (!viewing_option(self, option, &viewing)) {
			viewing.options.tree = option == OPTION_TREE;
			viewing.options.flat = option == OPTION_FLAT;
		}
	}
	format = viewing_format(&viewing);
	if (format->binary && !stats && strcmp(viewing.path, "-") == 0 && isatty(STDOUT_FILENO))
		command_misuse(self, "%s is binary and stdout is a terminal; name a file with -o",
			       format->name);

	return report(&viewing, optind < argc ? (const char *const *)argv + optind : &default_path,
		      MAX(argc - optind, 1), stats ? export_stats : format->write) != 0;
}

COMMAND(report, .summary = "Show a recording as text, a flame graph or another tool's format",
	.help = help, .order = 20, .run = run);
