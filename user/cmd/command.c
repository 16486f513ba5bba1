#include "cmd/command.h"

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "base/vec.h"

void command_misuse(const struct command *self, const char *fmt, ...)
{
	char problem[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(problem, sizeof(problem), fmt, args);
	va_end(args);
	log_error("%s; see `unspool %s --help`", problem, self->name);
	exit(EXIT_USAGE);
}

int command_option(const struct command *self, int argc, char **argv, const char *letters,
		   const struct option *options)
{
	bool in_order = *letters == '+';
	AUTO_FREE char *all_letters = xformat("%s:h%s", in_order ? "+" : "", letters + in_order);
	AUTO_VEC VEC(struct option) all = { 0 };
	int option;

	for (; options && options->name; options++)
		vec_push(&all, *options);
	vec_push(&all, { "help", no_argument, NULL, 'h' });
	vec_extend(&all, 1);

	option = getopt_long(argc, argv, all_letters, all.items, NULL);
	if (option == 'h') {
		fputs(self->help, stdout);
		exit(0);
	}
	if (option == ':')
		command_misuse(self, "%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > ' ' && optopt < 0x7f && !starts_with(argv[optind - 1], "--"))
		command_misuse(self, "unknown option -%c", optopt);
	if (option == '?')
		command_misuse(self, "unknown option %s", argv[optind - 1]);
	return option;
}

u64 command_number(const struct command *self, const char *option, const char *text, u64 min,
		   u64 max)
{
	u64 number;

	if (!text_to_number(text, min, max, &number))
		command_misuse(self, "%s takes a number from %llu to %llu, not '%s'", option, min,
			       max, text);
	return number;
}

u64 command_duration(const struct command *self, const char *option, const char *text)
{
	u64 duration;

	if (!text_to_duration(text, &duration) || !duration)
		command_misuse(self, "%s takes a time such as 10, 10s, 500ms or 2m, not '%s'",
			       option, text);
	return duration;
}
