#include "cmd/man.h"

#include <ctype.h>

#include "base/cleanup.h"

/* The day on which the text of the pages was last revised. */
#define MANUAL_DATE "2027-01-01"
#define EXIT_STATUS "The status is 0 for success, 1 for a failure and 2 for wrong usage."

static const struct variable {
	const char *name;
	const char *command; /* the one command that reads it, or NULL */
	bool of_processes;   /* it matters only to commands that read processes */
	const char *effect;
} variables[] = {
	{ "UNSPOOL_DEBUG", NULL, false,
	  "If it is set, unspool prints what it loads, and the log of the kernel's BPF verifier." },
	{ "UNSPOOL_WITHOUT", NULL, true,
	  "Turns off the support for some runtimes, such as `v8,ruby`. Their code is then read "
	  "from perf maps or as native frames." },
	{ "UNSPOOL_ALLOW_UNSAFE_KERNEL", NULL, true,
	  "If it is set, unspool accepts a kernel whose version is known to freeze while it is "
	  "sampled. Use it only if the kernel has the fix d319f344561d." },
	{ "UNSPOOL_BASIC_BPF", NULL, true,
	  "If it is set, unspool loads its BPF programs for older kernels, whatever this one can do." },
	{ "UNSPOOL_HOST_ROOT", NULL, true,
	  "The node's root folder, such as /proc/1/root, when unspool runs in a container." },
	{ "UNSPOOL_NODE_NAME", NULL, true, "The name of the node, for the labels of samples." },
	{ "DEBUGINFOD_URLS", NULL, true,
	  "The servers from which to fetch missing debug files. The agent asks none." },
	{ "SSL_CERT_FILE", NULL, true,
	  "The file of certificates that the agent and debuginfod's client trust, instead of the "
	  "system's bundle." },
	{ "NO_COLOR", "top", true, "If it is not empty, `unspool top` uses no colour." },
	{ "SUDO_UID, SUDO_GID", NULL, false,
	  "When unspool runs as root, a new recording or report belongs to this user and group." },
};

/* Writes one character so that roff neither takes it for markup nor prints a look-alike. */
static void print_character(FILE *out, char c)
{
	switch (c) {
	case '-':
		fputs("\\-", out);
		break;
	case '\\':
		fputs("\\e", out);
		break;
	case '\'':
		fputs("\\(aq", out);
		break;
	case '~':
		fputs("\\(ti", out);
		break;
	case '^':
		fputs("\\(ha", out);
		break;
	default:
		fputc(c, out);
	}
}

static void print_literal(FILE *out, const char *text)
{
	for (; *text; text++)
		print_character(out, *text);
}

/* Writes sentences in short lines, each from a new line. Text between backquotes is bold. */
static void print_text(FILE *out, const char *text)
{
	bool bold = false;
	int column = 0;

	for (const char *at = text; *at; at++) {
		bool sentence_ends = at > text + 1 && at[-1] == '.' && at[-2] != '.';

		if (*at == '\n' || (*at == ' ' && (sentence_ends || column > 45))) {
			fputs(*at == '\n' ? "\n.PP\n" : "\n", out);
			column = 0;
			continue;
		}
		/* A line that begins with a dot would be a request. */
		if (!column++ && *at == '.')
			fputs("\\&", out);
		if (*at == '`')
			fputs((bold = !bold) ? "\\fB" : "\\fR", out);
		else
			print_character(out, *at);
	}
	fputc('\n', out);
}

static void print_heading(FILE *out, const char *page, const char *summary)
{
	fputs(".TH ", out);
	for (const char *at = page; *at; at++)
		fputc(toupper((u8)*at), out);
	/* Hyphenation would split the names of flags and files. */
	fputs(" 1 " MANUAL_DATE " \"unspool " UNSPOOL_VERSION "\" \"unspool manual\"\n"
	      ".nh\n.ad l\n.SH NAME\n",
	      out);
	print_literal(out, page);
	fprintf(out, " \\- %c", tolower((u8)*summary));
	print_text(out, summary + 1);
}

static void print_flag(FILE *out, const struct flag *flag)
{
	AUTO_FREE char *help = flag_help(flag);
	const char *names[] = { flag->name, flag->alias };

	fputs(".TP\n", out);
	if (flag_has_letter(flag))
		fprintf(out, "\\fB\\-%c\\fR", flag->id);
	for (size_t i = 0; i < ARRAY_SIZE(names) && names[i]; i++) {
		fputs(i || flag_has_letter(flag) ? ", \\fB\\-\\-" : "\\fB\\-\\-", out);
		print_literal(out, names[i]);
		fputs("\\fR", out);
	}
	if (flag->argument) {
		fputs(" \\fI", out);
		print_literal(out, flag->argument);
		fputs("\\fR", out);
	}
	fputc('\n', out);
	print_text(out, help);
}

static void print_options(FILE *out, const struct command *command)
{
	AUTO_VEC flag_list flags = { 0 };

	flags_list(command->groups, &flags);
	fputs(".SH OPTIONS\n", out);
	vec_for_each(row, &flags) {
		if (row->opens && row != flags.items)
			fprintf(out, ".SS %s\n", row->opens->title);
		if (row->opens && row->opens->note)
			print_text(out, row->opens->note);
		print_flag(out, row->flag);
	}
}

static void print_examples(FILE *out, const struct example *examples)
{
	fputs(".SH EXAMPLES\n", out);
	for (const struct example *example = examples; example->command; example++) {
		AUTO_FREE char *purpose = xformat("%s:", example->purpose);

		if (example != examples)
			fputs(".PP\n", out);
		print_text(out, purpose);
		fputs(".RS 4\n.PP\n.B ", out);
		print_literal(out, example->command);
		fputs("\n.RE\n", out);
	}
}

static bool reads_processes(const struct command *command)
{
	AUTO_VEC flag_list flags = { 0 };

	flags_list(command->groups, &flags);
	vec_for_each(row, &flags) {
		if (row->flag->name && strcmp(row->flag->name, "pid") == 0)
			return true;
	}
	return false;
}

/* With no command, it prints every variable. */
static void print_environment(FILE *out, const struct command *command)
{
	fputs(".SH ENVIRONMENT\n", out);
	for (const struct variable *it = variables; it < variables + ARRAY_SIZE(variables); it++) {
		if (command && it->command && strcmp(it->command, command->name) != 0)
			continue;
		if (command && it->of_processes && !reads_processes(command))
			continue;
		fprintf(out, ".TP\n.B %s\n", it->name);
		print_text(out, it->effect);
	}
}

static void print_exit_status(FILE *out, const char *more)
{
	fputs(".SH EXIT STATUS\n", out);
	print_text(out, EXIT_STATUS);
	if (more)
		print_text(out, more);
}

static void print_more_reading(FILE *out)
{
	fputs(".PP\n", out);
	print_text(out, "The full manual is installed in share/doc/unspool, under /usr or "
			"/usr/local. Begin with `tutorial.md`.");
}

void man_print_command(FILE *out, const struct command *command)
{
	AUTO_FREE char *page = xformat("unspool-%s", command->name);

	print_heading(out, page, command->summary);
	fputs(".SH SYNOPSIS\n", out);
	for (const char *const *usage = command->usage; *usage; usage++) {
		fprintf(out, "%s.B unspool %s\n", usage == command->usage ? "" : ".br\n",
			command->name);
		print_literal(out, *usage);
		fputc('\n', out);
	}
	fputs(".SH DESCRIPTION\n", out);
	print_text(out, command->description);
	print_options(out, command);
	print_environment(out, command);
	print_exit_status(out, command->exit_status);
	print_examples(out, command->examples);
	fputs(".SH SEE ALSO\n.BR unspool (1)\n", out);
	print_more_reading(out);
}

void man_print_overview(FILE *out)
{
	static const struct example examples[] = {
		{ "Record a running process for 30 seconds", "sudo unspool record -p 1234 -d 30" },
		{ "Show its hottest functions", "unspool report" },
		{ "Make a flame graph of the same recording", "unspool report -o flame.html" },
		{ 0 },
	};
	const struct command *command;

	print_heading(out, "unspool", "Profile native, JIT-compiled and interpreted code");
	fputs(".SH SYNOPSIS\n.B unspool\nCOMMAND [OPTIONS]\n.SH DESCRIPTION\n", out);
	print_text(out,
		   "unspool shows native, JIT-compiled and interpreted frames in one stack. The "
		   "profiled program needs no flag, agent or restart. Each stack either reaches "
		   "the start of its thread, or ends in a marker that says why it does not.\n"
		   "Sampling needs root, or CAP_BPF with CAP_PERFMON. `unspool doctor` says what "
		   "is missing. Reading a recording needs no privileges.");
	fputs(".SH COMMANDS\n", out);
	for (size_t i = 0; (command = command_at(i)); i++) {
		fprintf(out, ".TP\n.BR unspool\\-%s (1)\n", command->name);
		print_text(out, command->summary);
	}
	fputs(".SH OPTIONS\n", out);
	for (const struct flag *flag = program_flags; flag->id; flag++)
		print_flag(out, flag);
	print_environment(out, NULL);
	print_exit_status(out, "The page of each command says where it differs.");
	print_examples(out, examples);
	fputs(".SH SEE ALSO\n.BR perf (1),\n.BR bpftrace (8)\n", out);
	print_more_reading(out);
}
