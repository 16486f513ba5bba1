/* `unspool top`: a live view of the hottest functions. */
#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "cmd/sampling.h"
#include "cmd/viewing.h"
#include "tui/top.h"

#define DEFAULT_WINDOW (10 * SECOND)
#define DEFAULT_ONCE_DURATION (3 * SECOND)
#define DEFAULT_ROWS 30

enum {
	OPTION_ONCE = OPTION_FIRST_FREE,
	OPTION_VIEW,
	OPTION_LINES,
	OPTION_WINDOW
};

static const char help[] =
	"Usage: unspool top [OPTIONS] [TARGET]\n"
	"\n"
	"Shows where time goes now, in everything or in TARGET. Press ? there for its keys.\n"
	"\n" SAMPLING_HELP
	"      --once                sample (3 s, or a whole command) and print one table,\n"
	"                            as it also does when there is no terminal\n"
	"  -n, --rows N              the most rows of that table (30)\n"
	"      --view VIEW           functions (default), processes, threads, containers, flame\n"
	"  -g, --group-by KEY        a table by this label: pod, namespace, image...\n"
	"  -l, --label KEY=VALUE     only samples with this label\n"
	"  -s, --sort COLUMN         self (default), total or name\n"
	"      --lines               count each source line by itself\n"
	"      --window TIME         how far back the live view looks (10s)\n"
	"\n" TARGET_HELP;

static int choose(const struct command *self, const char *option, const char *const *names,
		  int count)
{
	for (int i = 0; i < count; i++) {
		if (strcasecmp(optarg, names[i]) == 0)
			return i;
	}
	command_misuse(self, "%s does not take '%s'", option, optarg);
}

static void top_option(const struct command *self, int option, struct top_options *options)
{
	static const char *const views[] = { "functions", "processes", "threads", "containers",
					     "flame" };
	static const char *const orders[] = { "self", "total", "name" };

	switch (option) {
	case OPTION_ONCE:
		options->once = true;
		break;
	case OPTION_LINES:
		options->lines = true;
		break;
	case OPTION_VIEW:
		options->view = choose(self, "--view", views, TOP_COUNT);
		break;
	case OPTION_WINDOW:
		options->window = command_duration(self, "--window", optarg);
		break;
	case 's':
		options->order = choose(self, "--sort", orders, ORDER_COUNT);
		break;
	case 'n':
		options->rows = command_number(self, "--rows", optarg, 1, INT_MAX);
		break;
	case 'g':
		options->group = export_clean(optarg);
		options->view = TOP_GROUPS;
		break;
	default:
		viewing_label(self, optarg, &options->filter);
	}
}

static int run(const struct command *self, int argc, char **argv)
{
	static const struct option long_options[] = {
		SAMPLING_OPTIONS,
		{ "once", no_argument, NULL, OPTION_ONCE },
		{ "rows", required_argument, NULL, 'n' },
		{ "view", required_argument, NULL, OPTION_VIEW },
		{ "group-by", required_argument, NULL, 'g' },
		{ "label", required_argument, NULL, 'l' },
		{ "sort", required_argument, NULL, 's' },
		{ "lines", no_argument, NULL, OPTION_LINES },
		{ "window", required_argument, NULL, OPTION_WINDOW },
		{ 0 },
	};
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct engine_options sampling = { .scope = &scope, .event = "cpu-clock" };
	struct top_options options = { .group = "container",
				       .window = DEFAULT_WINDOW,
				       .rows = DEFAULT_ROWS };
	int option, status;

	while ((option = command_option(self, argc, argv,
					"+" SAMPLING_LETTERS "n:g:l:s:", long_options)) != -1) {
		if (!sampling_option(self, option, &scope, &sampling))
			top_option(self, option, &options);
	}
	target_operands(self, argc, argv, &scope);
	scope.kind = scope.kind ?: SCOPE_ALL;
	options.once |= !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);
	if (options.once && options.view == TOP_FLAME)
		command_misuse(
			self,
			"the flame view needs a terminal; `unspool record -o FILE.html` saves one");
	if (options.once && !sampling.duration && scope.kind != SCOPE_COMMAND)
		sampling.duration = DEFAULT_ONCE_DURATION;
	status = top_run(&sampling, &options);
	filter_deinit(&options.filter);
	return status;
}

COMMAND(top, .summary = "Watch the hottest functions, live", .help = help, .order = 30, .run = run);
