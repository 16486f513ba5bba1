/* `unspool stack`: every thread's mixed stack, now. */
#include <errno.h>

#include "base/log.h"
#include "cmd/pids.h"
#include "cmd/stack_frames.h"
#include "cmd/stack_locks.h"
#include "cmd/stack_tasks.h"
#include "cmd/viewing.h"

enum {
	OPTION_DESCRIBE = FLAG_NO_LETTER,
	OPTION_HIDDEN,
	OPTION_CAPTURE,
	OPTION_LIST_TASKS,
};

static const struct flag own_rows[] = {
	PIDS_FLAGS("Read these processes."),
	{ OPTION_LIST_TASKS, "tasks", .since = 2,
	  .help = "Also list parked virtual threads, goroutines and asyncio tasks. Equal stacks are merged and counted." },
	{ OPTION_DESCRIBE, "describe",
	  .help = "Explain each frame's slots: their address, value and meaning." },
	{ OPTION_HIDDEN, "hidden", .help = "Show the frames that a VM hides from its own traces." },
	{ OPTION_CAPTURE, "capture", "DIR", VALUE_FOLDER,
	  .help = "Save the memory that each walk read as DIR/TID.capture. It includes the stack's bytes." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "See what a process that hangs is doing", "sudo unspool stack -p 1234" },
	{ "See what its goroutines or virtual threads wait for",
	  "sudo unspool stack --tasks -p 1234" },
	{ 0 },
};

struct stack_options {
	bool describe, tasks;
	struct export_options names;
	u32 processes_shown;
	const char *capture_folder;
};

static int save_capture(const struct snapshot *snapshot, const char *folder)
{
	AUTO_FREE char *path = xformat("%s/%d.capture", folder, snapshot->tid);
	FILE *file = fopen(path, "we");
	bool failed = false;

	if (file) {
		capture_write(&snapshot->capture, file);
		failed = ferror(file);
	}
	if (!file || fclose(file) || failed)
		return log_failure(
			-errno, "cannot write %s: %m; check the folder and its free space", path);
	return 0;
}

static const char *state_name(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'D':
		return "in uninterruptible sleep";
	case 'T':
	case 't':
		return "stopped";
	default:
		return "sleeping";
	}
}

static int show_thread(struct snapshot_reader *reader, pid_t tid,
		       const struct stack_options *options)
{
	CLEANUP(snapshot_deinit) struct snapshot snapshot;
	int err = snapshot_init(&snapshot, reader, tid);

	if (err == -ESRCH)
		return 0;
	if (err && err != -ETIMEDOUT && err != -EBUSY)
		return log_failure(
			err,
			"cannot read thread %d: %s; run as root, or detach any debugger and run with CAP_SYS_PTRACE",
			tid, strerror(-err));
	printf("\nThread %d ", tid);
	stack_print_text(stdout, "\"", snapshot.name, "\" ");
	fputs(state_name(snapshot.state), stdout);
	if (err) {
		printf("\n  [truncated: thread %s]\n",
		       err == -EBUSY ? "could not be caught" : "did not stop");
		return 0;
	}
	printf(snapshot.label ? ", virtual thread %llu\n" : "\n", snapshot.label);
	stack_print_frames(stdout, reader->subject, &snapshot, &options->names,
			   options->capture_folder);
	return options->capture_folder ? save_capture(&snapshot, options->capture_folder) : 0;
}

static bool is_kernel_thread(const struct subject *subject)
{
	struct proc_status status;

	return !subject->process->mappings.count &&
	       !proc_read_status(subject->process->pid, &status) && status.state != 'Z';
}

static int show_process(void *arg, pid_t pid)
{
	struct stack_options *options = arg;
	AUTO(subject) struct subject *subject = NULL;
	AUTO(snapshot_reader) struct snapshot_reader *reader = NULL;
	AUTO_VEC pid_list threads = { 0 };
	int extras = (options->describe ? SNAPSHOT_SLOTS : 0) |
		     (options->capture_folder ? SNAPSHOT_CAPTURE : 0);
	int err = subject_open(pid, &subject);

	if (err)
		return err;
	if (is_kernel_thread(subject))
		return log_failure(-EINVAL, "process %d is a kernel thread; see /proc/%d/stack",
				   subject->process->pid, subject->process->pid);
	reader = snapshot_reader_create(subject, extras);
	proc_list_threads(subject->process->pid, &threads);
	printf("%sProcess %d ", options->processes_shown++ ? "\n" : "", subject->process->pid);
	stack_print_text(stdout, "\"", subject->process->name, "\"\n");
	for (size_t i = 0; i < threads.count && !err; i++)
		err = show_thread(reader, threads.items[i], options);
	if (err)
		return err;
	if (options->tasks)
		stack_print_tasks(reader, &options->names);
	stack_print_locks(subject, &threads);
	return 0;
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct stack_options options = { 0 };
	int option;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1) {
		if (option == OPTION_CAPTURE)
			options.capture_folder = optarg;
		options.tasks |= option == OPTION_LIST_TASKS;
		options.describe |= option == OPTION_DESCRIBE;
		options.names.hidden |= option == OPTION_HIDDEN || option == OPTION_DESCRIBE;
		frame_option(self, option, &options.names);
	}
	if (optind < argc)
		command_misuse(self, "unexpected '%s'", argv[optind]);
	if (!scope.kind)
		command_misuse(self, "say which process: -p PID");
	return scope_each_process(&scope, show_process, &options) ? 1 : 0;
}

COMMAND(stack, .summary = "Print every thread's stack, now", .usage = STRINGS("-p PID [OPTIONS]"),
	.description =
		"Prints each thread's native and managed frames, innermost first, and then the Java locks that threads wait for, with any deadlock. As root it stops "
		"no thread. With only the right to ptrace, it may pause a running thread for a moment.",
	.groups = GROUPS(&own_flags, &frame_flags), .examples = examples, .order = 40, .run = run);
