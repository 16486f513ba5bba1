/* `unspool diff`: what got hotter and colder between two recordings. */
#include "cmd/viewing.h"
#include "export/destination.h"
#include "export/diff.h"

static const char *const bases[] = {
	[DIFF_PER_SECOND] = "time",
	[DIFF_SHARE] = "share",
	[DIFF_ABSOLUTE] = "none",
	NULL,
};

enum {
	OPTION_NOISE = VIEW_FIRST_FREE
};

static const struct flag own_rows[] = {
	{ 'f', "format", "FORMAT", VALUE_CHOICE, .choices = STRINGS("text", "html", "svg"),
	  .help = "Write {} (default: text)." },
	{ 'o', "output", "FILE", VALUE_FILE,
	  .help = "Write to this file instead of stdout. A name that ends in .html or .svg selects a flame graph." },
	{ 'n', "normalize", "HOW", VALUE_CHOICE, .choices = bases,
	  .help = "Choose what is compared (default: time, but none for leak). `time` compares amounts per second, "
		  "`share` shares of each run's total, and `none` plain amounts, for two runs of the same work." },
	{ OPTION_NOISE, "noise", .since = 2,
	  .help = "Also list the changes that two runs of the same code could show, marked as noise." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Compare a service before and after a change", "unspool diff before.data after.data" },
	{ "Draw the changes as a flame graph", "unspool diff before.data after.data -o diff.html" },
	{ 0 },
};

static int write_diff(struct viewing *viewing, struct diff *diff)
{
	AUTO(destination) struct destination *destination = NULL;
	int error = destination_open(viewing->path, &destination);

	if (error)
		return error;
	if (viewing_format(viewing)->write != export_text)
		diff_estimate_noise(diff);
	if (viewing_format(viewing)->write == export_html)
		diff_write_html(destination_begin(destination), diff, &viewing->options);
	else if (viewing_format(viewing)->write == export_svg)
		diff_write_svg(destination_begin(destination), diff, &viewing->options);
	else
		diff_write_text(destination_begin(destination), diff, &viewing->options);
	return destination_finish(destination, 0);
}

static int compare(struct viewing *viewing, const char *before, const char *after,
		   enum diff_basis basis, bool with_noise)
{
	struct diff diff = { .names = { before, after }, .with_noise = with_noise };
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
	CLEANUP(viewing_deinit) struct viewing viewing = VIEWING_INIT;
	enum diff_basis basis = DIFF_USUAL;
	const struct export_format *format;
	bool with_noise = false;
	int option;

	while ((option = command_option(self, argc, argv)) != -1) {
		if (option == OPTION_NOISE)
			with_noise = true;
		else if (!viewing_option(self, option, &viewing))
			basis = command_choice(self, "--normalize", optarg, bases);
	}
	if (argc - optind != DIFF_RUNS)
		command_misuse(self, "diff takes two recordings, BEFORE and AFTER");
	format = viewing_format(&viewing);
	if (format->write != export_text && format->write != export_html &&
	    format->write != export_svg)
		command_misuse(self, "a diff is text, html or svg, not %s", format->name);
	export_check_ending(viewing.path, format);
	/* --min-percent 0 asks for every row. */
	with_noise |= !viewing.options.min_percent;
	return compare(&viewing, argv[optind], argv[optind + 1], basis, with_noise) != 0;
}

COMMAND(diff, .summary = "Show what got hotter and colder between two recordings",
	.usage = STRINGS("BEFORE AFTER [OPTIONS]"),
	.description =
		"Compares two recordings, and shows which functions take more time or memory and "
		"which take less. It needs no privileges.",
	.groups = GROUPS(&own_flags, &viewing_flags, &naming_flags, &frame_flags, &filter_flags),
	.operands.kind = VALUE_FILE, .examples = examples, .order = 70, .run = run);
