/* `unspool doctor`: what this kernel and a process allow, and how to mend what is missing. */
#include <limits.h>
#include <linux/capability.h>
#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/pids.h"
#include "engine/subject.h"
#include "engine/walk_choice.h"
#include "hostwalk/host_walker.h"
#include "os/perf.h"
#include "os/tracefs.h"
#include "script/cost.h"

#define VERIFIER_LIMIT 1000000
#define STACK_SCRIPT "profile:hz:99 { @[ustack] = count(); }"

enum {
	OPTION_VERIFIER = FLAG_NO_LETTER,
};

static const struct flag own_rows[] = {
	PIDS_FLAGS("Also say what is recognised in these processes."),
	{ OPTION_VERIFIER, "verifier",
	  .help = "Show what each BPF program costs the kernel's verifier, with all runtimes loaded." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Check the machine, and the runtime of one process", "sudo unspool doctor -p 1234" },
	{ 0 },
};

enum verdict {
	FINE,
	LIMITED,
	BROKEN
};

struct report {
	bool broken;
	char logged[512];	  /* the last error of the code that was tried */
	enum verdict without_bpf; /* it is only a limit where the host can walk instead */
	char why_no_bpf[512];
};

PRINTF_LIKE(4, 5)
static void say(struct report *report, enum verdict verdict, const char *name, const char *fmt, ...)
{
	static const char *const marks[] = { "ok", "note", "FAIL" };
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	printf("%-4s  %-22s %s\n", marks[verdict], name, text_sanitize(text));
	report->broken |= verdict == BROKEN;
}

static void keep_error(void *arg, enum log_level level, const char *text)
{
	struct report *report = arg;

	if (level == LOG_LEVEL_ERROR)
		snprintf(report->logged, sizeof(report->logged), "%s", text);
}

static void say_why_no_bpf(struct report *report, const char *name, const char *text)
{
	say(report, report->without_bpf, name, "%s", text);
	if (!*report->why_no_bpf)
		snprintf(report->why_no_bpf, sizeof(report->why_no_bpf), "%.*s",
			 (int)strcspn(text, ";"), text);
}

static void check_capabilities(struct report *report)
{
	static const struct {
		int number;
		const char *name, *use;
	} wanted[] = {
		{ CAP_BPF, "CAP_BPF", "needed, to walk in the kernel" },
		{ CAP_PERFMON, "CAP_PERFMON", "needed, to walk in the kernel and to sample it" },
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "for the processes of other users" },
		{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH",
		  "for the files and memory of other users" },
		{ CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE",
		  "for mapped files that were replaced or deleted" },
		{ CAP_SYSLOG, "CAP_SYSLOG", "for the names of kernel frames" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		bool held = has_capability(wanted[i].number);

		say(report, held ? FINE : LIMITED, wanted[i].name, "%s%s", held ? "" : "missing; ",
		    wanted[i].use);
	}
}

static void check_paranoia(struct report *report)
{
	if (perf_paranoia() > 2)
		say(report, has_capability(CAP_SYS_ADMIN) ? FINE : LIMITED, "CAP_SYS_ADMIN",
		    "in place of CAP_PERFMON, while kernel.perf_event_paranoid is above 2");
}

static void say_cost(struct report *report, const char *program, u32 instructions)
{
	say(report, FINE, program, "%u of %u verified instructions", instructions, VERIFIER_LIMIT);
}

static void report_costs(struct report *report, const struct kernel *kernel)
{
	const char *script = "script with ustack";
	u32 instructions;

	for (int program = 0; program < PROGRAM_COUNT; program++) {
		const char *name = kernel_program_name(program);

		say_cost(report, name, kernel_verified_instructions(kernel, name));
	}
	if (script_verified_instructions(STACK_SCRIPT, &instructions))
		say(report, BROKEN, script, "%s", report->logged);
	else
		say_cost(report, script, instructions);
}

/* It loads the steps of all runtimes, which is the most that a run can ask of the verifier. */
static void check_programs(struct report *report, bool verifier)
{
	struct kernel_options options = {
		.programs = verifier ? (1U << PROGRAM_COUNT) - 1 : 1U << PROGRAM_PERF_EVENT,
		.owners = ALL_RUNTIMES,
		.ring_size = 1 << 20,
		.count_instructions = verifier,
	};
	AUTO(kernel) struct kernel *kernel = NULL;

	if (kernel_create(&options, &kernel)) {
		say_why_no_bpf(report, "BPF programs", report->logged);
		return;
	}
	say(report, FINE, "BPF programs", "the verifier accepts them");
	if (verifier)
		report_costs(report, kernel);
}

static int try_event(const char *name)
{
	struct perf_event_attr attr = { .disabled = true,
					.exclude_kernel = true,
					.sample_period = 1000000 };
	AUTO_CLOSE int fd = perf_event_by_name(name, &attr) ? perf_open(&attr, 0, -1) : -1;

	return MIN(fd, 0);
}

static void check_events(struct report *report)
{
	AUTO_CLOSE int tracefs = tracefs_open();

	if (try_event("cycles"))
		say(report, LIMITED, "hardware events",
		    "none, as on most virtual machines; use cpu-clock");
	else
		say(report, FINE, "hardware events", "cycles can be sampled");
	if (tracefs < 0)
		say(report, LIMITED, "tracepoints",
		    "%s; run as root, or mount tracefs on /sys/kernel/tracing", strerror(-tracefs));
	else
		say(report, FINE, "tracepoints", "listed by tracefs");
	for (const char *const *probe = (const char *[]){ "uprobe", "kprobe", NULL }; *probe;
	     probe++) {
		AUTO_FREE char *path = xformat("/sys/bus/event_source/devices/%s", *probe);
		bool present = access(path, F_OK) == 0;

		say(report, present ? FINE : LIMITED, *probe,
		    present ? "for `unspool trace`"
			    : "not built into this kernel, so scripts cannot use it");
	}
}

static void check_bpf(struct report *report, bool verifier)
{
	struct requirement all[BPF_REQUIREMENT_COUNT];
	size_t count = requirements_of_bpf(all);

	for (size_t i = 0; i < count; i++) {
		if (all[i].met)
			say(report, FINE, all[i].name, "%s", all[i].text);
		else
			say_why_no_bpf(report, all[i].name, all[i].text);
	}
	if (!*report->why_no_bpf)
		check_programs(report, verifier);
}

static void say_way_of_walking(struct report *report)
{
	if (!*report->why_no_bpf)
		say(report, FINE, "walk", "in the kernel");
	else if (perf_may_watch_machine())
		say(report, LIMITED, "walk",
		    "on the host (%s), so there are no scripts, probes or waits",
		    report->why_no_bpf);
	else
		say(report, LIMITED, "walk",
		    "on the host (%s), for your own processes%s; there are no scripts, probes or waits",
		    report->why_no_bpf,
		    host_walker_sees_kernel() ? "" : " and without their time in the kernel");
}

static void check_machine(struct report *report, bool verifier)
{
	struct requirement proc, perf;

	requirement_of_proc(&proc);
	walk_judge_host(&perf);
	report->without_bpf = perf.met && !verifier ? LIMITED : BROKEN;
	check_bpf(report, verifier);
	say(report, proc.met ? FINE : BROKEN, proc.name, "%s", proc.text);
	say(report, perf.met ? FINE : BROKEN, "perf events", "%s", perf.text);
	if (!report->broken) {
		check_events(report);
		say_way_of_walking(report);
	}
	check_capabilities(report);
	check_paranoia(report);
}

static void check_objects(struct report *report, const struct process *process)
{
	size_t whole = 0;

	vec_for_each(mapping, &process->mappings) {
		if (mapping->object && mapping->file->table)
			whole++;
		else if (mapping->path[0] && !mapping->file)
			say(report, LIMITED, "file",
			    "%s cannot be opened, so its frames get no names; run as root",
			    mapping->path);
		else if (mapping->file && mapping->file->is_elf)
			say(report, LIMITED, "file",
			    "%s is corrupt, so stacks through it are marked; reinstall it",
			    mapping->path);
	}
	say(report, FINE, "native code", "%zu mappings have frame layouts", whole);
}

static void describe_runtime(struct report *report, const struct runtime_ops *ops, void *state)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	ops->describe(state, out);
	fclose(out);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			say(report, FINE, ops->name, "%s", line);
	}
}

static int check_process(void *arg, pid_t pid)
{
	struct report *report = arg;
	AUTO(subject) struct subject *subject = NULL;

	if (subject_open(pid, &subject)) {
		say(report, BROKEN, "process", "%s", report->logged);
		return 0;
	}
	say(report, FINE, "process", "%d (%s), pid %d in its own namespace", subject->process->pid,
	    subject->process->name, subject->process->inner_pid);
	check_objects(report, subject->process);
	for_each_runtime(owner) {
		const struct attachment *attachment = &subject->runtimes[owner];

		if (attachment->state)
			describe_runtime(report, runtime_of(owner), attachment->state);
		else if (attachment->why)
			say(report, LIMITED, runtime_of(owner)->name, "%s", attachment->why);
	}
	return 0;
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct report report = { 0 };
	bool verifier = false;
	int option;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1)
		verifier |= option == OPTION_VERIFIER;
	pids_check_children(self, &scope);
	if (optind < argc)
		command_misuse(self, "unexpected '%s'", argv[optind]);

	log_redirect(keep_error, &report);
	check_machine(&report, verifier);
	scope_each_process(&scope, check_process, &report);
	log_redirect(NULL, NULL);
	return report.broken;
}

COMMAND(doctor, .summary = "Check what this machine and a process allow",
	.usage = STRINGS("[-p PID] [--verifier]"),
	.description =
		"Checks the kernel and your privileges, says where stacks would be walked and why, and how to get what is missing. The "
		"exit status is 1 if sampling cannot work.",
	.groups = GROUPS(&own_flags), .examples = examples, .order = 100, .run = run);
