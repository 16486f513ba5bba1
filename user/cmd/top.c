/* `unspool top`: a live view of the hottest functions. */
#include <limits.h>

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

/* These are in the order of their enums. */
static const char *const views[] = { "functions", "processes", "threads", "containers",
				     "flame",	  "classes",   NULL };
static const char *const orders[] = { "self", "total", "name", NULL };

static const struct flag own_rows[] = {
	{ OPTION_ONCE, "once",
	  .help = "Print one table for each event and exit. It samples for 3 seconds, or for a whole command. "
		  "This is the default when there is no terminal." },
	{ 'n', "rows", "N", .help = "Limit the rows of that table (default: 30)." },
	{ OPTION_VIEW, "view", "VIEW", VALUE_CHOICE, .choices = views,
	  .help = "Begin with the view of {} (default: functions)." },
	{ 'g', "group-by", "KEY", VALUE_CHOICE,
	  .choices = STRINGS("pod", "container", "namespace", "image"),
	  .help = "Show a row for each value of this label, such as {}." },
	{ 'l', "label", "KEY=VALUE", .help = "Keep only samples with this label." },
	{ 's', "sort", "COLUMN", VALUE_CHOICE, .choices = orders,
	  .help = "Sort by {} (default: self)." },
	{ OPTION_LINES, "lines", .help = "Count each source line by itself." },
	{ OPTION_WINDOW, "window", "TIME",
	  .help = "Set how far back the live view looks (default: 10s)." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Watch the whole machine", "sudo unspool top" },
	{ "Print one table of a process's hottest functions", "sudo unspool top --once -p 1234" },
	{ "Watch what a process holds, and what keeps growing",
	  "sudo unspool top -p 1234 -e leak" },
	{ 0 },
};

static void top_option(const struct command *self, int option, struct top_options *options)
{
	switch (option) {
	case OPTION_ONCE:
		options->once = true;
		break;
	case OPTION_LINES:
		options->names.lines = true;
		break;
	case OPTION_VIEW:
		options->view = command_choice(self, "--view", optarg, views);
		break;
	case OPTION_WINDOW:
		options->window = command_duration(self, "--window", optarg);
		break;
	case 's':
		options->order = command_choice(self, "--sort", optarg, orders);
		break;
	case 'n':
		options->rows = command_number(self, "--rows", optarg, 1, INT_MAX);
		break;
	case 'g':
		options->group = export_clean(optarg);
		options->view = TOP_GROUPS;
		break;
	case 'l':
		viewing_label(self, optarg, &options->filter);
		break;
	default:
		frame_option(self, option, &options->names);
	}
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct engine_options sampling = { .scope = &scope };
	struct top_options options = { .group = "container",
				       .window = DEFAULT_WINDOW,
				       .rows = DEFAULT_ROWS };
	int option, status;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1) {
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
	if (options.view == TOP_CLASSES && !top_has_classes(&sampling))
		command_misuse(self, "the view of classes needs -e alloc or -e exception");
	if (options.once && !sampling.duration && scope.kind != SCOPE_COMMAND)
		sampling.duration = DEFAULT_ONCE_DURATION;
	status = top_run(&sampling, &options);
	filter_deinit(&options.filter);
	return status;
}

COMMAND(top, .summary = "Watch the hottest functions, live", .usage = STRINGS("[OPTIONS] [TARGET]"),
	.description =
		"Shows where time or memory is going, in TARGET or else on the whole machine. Press ? in the "
		"live view for its keys.",
	.groups = GROUPS(&own_flags, &frame_flags, &target_flags, &sampling_flags,
			 &unwinding_flags),
	.operands.kind = VALUE_FILE, .runs_command = true, .examples = examples,
	.exit_status = COMMAND_EXIT_STATUS, .order = 30, .run = run);
