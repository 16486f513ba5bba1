/* `unspool diff`: what got hotter and colder between two recordings. */
#include <strings.h>

#include "cmd/viewing.h"
#include "export/destination.h"
#include "export/diff.h"

static const char help[] =
	"Usage: unspool diff BEFORE AFTER [OPTIONS]\n"
	"\n"
	"Shows what got hotter and colder between two recordings.\n"
	"\n"
	"  -f, --format FORMAT       text (default), or html for a flame graph\n"
	"  -o, --output FILE         instead of stdout; .html selects the format\n"
	"  -n, --normalize HOW       time: per second of each run (default)\n"
	"                            share: of each run's total\n"
	"                            none: for two runs of the same work\n" VIEWING_HELP;

static enum diff_basis basis_option(const struct command *self)
{
	static const char *const names[] = {
		[DIFF_PER_SECOND] = "time",
		[DIFF_SHARE] = "share",
		[DIFF_ABSOLUTE] = "none",
	};

	for (size_t basis = 0; basis < ARRAY_SIZE(names); basis++) {
		if (strcasecmp(optarg, names[basis]) == 0)
			return basis;
	}
	command_misuse(self, "--normalize takes time, share or none, not '%s'", optarg);
}

static int write_diff(const struct viewing *viewing, const struct diff *diff)
{
	AUTO(destination) struct destination *destination = NULL;
	int error = destination_open(viewing->path, &destination);

	if (error)
		return error;
	if (viewing_format(viewing)->write == export_html)
		diff_write_html(destination_begin(destination), diff, &viewing->options);
	else
		diff_write_text(destination_begin(destination), diff, &viewing->options);
	return destination_finish(destination, 0);
}

static int compare(const struct viewing *viewing, const char *before, const char *after,
		   enum diff_basis basis)
{
	struct diff diff = { .names = { before, after } };
	struct profile *profiles[DIFF_RUNS] = { 0 };
	int error = viewing_read(viewing, &before, 1, NULL, &profiles[DIFF_BEFORE]);

	if (!error)
		error = viewing_read(viewing, &after, 1, profile_run(profiles[DIFF_BEFORE])->event,
				     &profiles[DIFF_AFTER]);
	if (!error)
		error = viewing_narrow(viewing, diff.names, profiles, DIFF_RUNS);
	for (int run = 0; run < DIFF_RUNS; run++)
		diff.profiles[run] = profiles[run];
	error = error ?: diff_prepare(&diff, basis) ?: write_diff(viewing, &diff);
	for (int run = 0; run < DIFF_RUNS; run++)
		profile_destroy(profiles[run]);
	return error;
}

static int run(const struct command *self, int argc, char **argv)
{
	static const struct option options[] = {
		VIEWING_OPTIONS,
		{ "normalize", required_argument, NULL, 'n' },
		{ 0 },
	};
	CLEANUP(viewing_deinit) struct viewing viewing = VIEWING_INIT;
	enum diff_basis basis = DIFF_PER_SECOND;
	const struct export_format *format;
	int option;

	while ((option = command_option(self, argc, argv, VIEWING_LETTERS "n:", options)) != -1) {
		if (!viewing_option(self, option, &viewing))
			basis = basis_option(self);
	}
	if (argc - optind != DIFF_RUNS)
		command_misuse(self, "diff takes two recordings, BEFORE and AFTER");
	format = viewing_format(&viewing);
	if (format->write != export_text && format->write != export_html)
		command_misuse(self, "a diff is text or html, not %s", format->name);
	return compare(&viewing, argv[optind], argv[optind + 1], basis) != 0;
}

COMMAND(diff, .summary = "Show what got hotter and colder between two recordings", .help = help,
	.order = 70, .run = run);
