/* `unspool report`: reads a recording and writes it in another format. */
#include "cmd/viewing.h"
#include "profile/recording.h"

enum {
	OPTION_STATS = VIEW_FIRST_FREE,
	OPTION_TREE,
	OPTION_FLAT,
	OPTION_SORT
};

static const char *const orders[] = {
	[SORT_SELF] = "self", [SORT_TOTAL] = "total", [SORT_NAME] = "name", NULL
};

static const struct flag own_rows[] = {
	{ 'f', "format", "FORMAT", VALUE_CHOICE, .choice_at = viewing_format_name,
	  .help = "Write {} (default: text)." },
	{ 'o', "output", "FILE", VALUE_FILE, .choice_at = export_ending_at,
	  .help = "Write to this file instead of stdout. A name that ends in {} selects the format." },
	{ OPTION_STATS, "stats", .help = "Print only the counts of samples, as JSON." },
	{ OPTION_FLAT, "flat", .help = "Print only the table of functions." },
	{ OPTION_TREE, "tree", .help = "Print only the call tree." },
	{ OPTION_SORT, "sort", "COLUMN", VALUE_CHOICE, .choices = orders, .since = 2,
	  .help = "Order the table of functions by {} (default: self). The total includes callees." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Show the hottest functions in unspool.data", "unspool report" },
	{ "Make a flame graph", "unspool report -o flame.html" },
	{ "Show who calls malloc", "unspool report --reverse --match malloc" },
	{ "Show the allocations of a recording with several events",
	  "unspool report --event alloc" },
	{ 0 },
};

static enum function_order order_option(const struct command *self)
{
	for (size_t order = 0; orders[order]; order++) {
		if (strcasecmp(optarg, orders[order]) == 0)
			return order;
	}
	command_misuse(self, "--sort takes self, total or name, not '%s'", optarg);
}

static int report(struct viewing *viewing, const char *const *paths, size_t count,
		  export_function *write)
{
	AUTO(profile) struct profile *profile = NULL;
	const char *name = count == 1 ? paths[0] : "the joined recording";

	return viewing_read(viewing, paths, count, NULL, &profile) ?: viewing_narrow(viewing, &name, &profile, 1) ?:
	       export_to_path(viewing->path, write, profile, &viewing->options);
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(viewing_deinit) struct viewing viewing = VIEWING_INIT;
	const struct export_format *format;
	const char *default_path = RECORDING_DEFAULT_PATH;
	bool stats = false;
	int option;

	while ((option = command_option(self, argc, argv)) != -1) {
		if (option == OPTION_STATS) {
			stats = true;
		} else if (option == OPTION_SORT) {
			viewing.options.sort = order_option(self);
		} else if (!viewing_option(self, option, &viewing)) {
			viewing.options.tree = option == OPTION_TREE;
			viewing.options.flat = option == OPTION_FLAT;
		}
	}
	format = viewing_format(&viewing);
	viewing.takes_all_events = format->has_all_events && !stats;
	viewing_check_output(self, viewing.path, stats ? export_format_named("json") : format);

	return report(&viewing, optind < argc ? (const char *const *)argv + optind : &default_path,
		      MAX(argc - optind, 1), stats ? export_stats : format->write) != 0;
}

COMMAND(report, .summary = "Show a recording as text, a flame graph or another tool's format",
	.usage = STRINGS("[FILE...] [OPTIONS]"),
	.description =
		"Reads a recording and writes a report. FILE is " RECORDING_DEFAULT_PATH
		" by default, "
		"and - is stdin. Several recordings are joined into one run. It needs no privileges.",
	.groups = GROUPS(&own_flags, &viewing_flags, &naming_flags, &frame_flags, &filter_flags),
	.operands.kind = VALUE_FILE, .examples = examples, .order = 20, .run = run);
