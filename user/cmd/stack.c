/* `unspool stack`: every thread's mixed stack, now. */
#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/pids.h"
#include "cmd/viewing.h"
#include "engine/snapshot.h"
#include "export/place.h"

enum {
	OPTION_DESCRIBE = FLAG_NO_LETTER,
	OPTION_HIDDEN,
	OPTION_CAPTURE,
};

static const struct flag own_rows[] = {
	PIDS_FLAGS("Read these processes."),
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
	{ 0 },
};

struct stack_options {
	bool describe;
	struct export_options names;
	u32 processes_shown;
	const char *capture_folder;
};

static void print_text(const char *before, const char *text, const char *after)
{
	AUTO_FREE char *safe = text_sanitize(xdup_string(text));

	printf("%s%s%s", before, safe, after);
}

static void print_symbol(const struct symbol *symbol, const struct export_options *names)
{
	struct place place = place_of(symbol);
	AUTO_FREE char *label = names->qualified ? place_label(&place, PLACE_FILE) : NULL;

	print_text("  ", label ?: symbol->name, "");
	if (symbol->file[0]) {
		print_text(" (", symbol->file, "");
		printf(symbol->line ? ":%u)" : ")", symbol->line);
	}
	if (symbol->language == LANGUAGE_NATIVE && symbol->module[0])
		print_text("  [", basename(symbol->module), "");
	else if (symbol->language != LANGUAGE_NONE)
		printf("  [%s", language_name(symbol->language));
	if (symbol->language != LANGUAGE_NONE)
		printf("%s%s%s%s]", symbol->tier ? ", " : "", tier_name(symbol->tier),
		       symbol->flags & SYMBOL_INLINED ? ", inlined" : "",
		       symbol->flags & SYMBOL_HIDDEN ? ", hidden" : "");
	putchar('\n');
}

/* The slots of the steps that began with `first` to `last` frames pushed. */
static void print_slots(const struct snapshot *snapshot, u32 first, u32 last)
{
	vec_for_each(slot, &snapshot->slots) {
		if (slot->note.depth < first || slot->note.depth > last)
			continue;
		printf("      0x%012llx  0x%016llx  %s", slot->note.address, slot->value,
		       slot->note.meaning);
		if (slot->note.relative)
			printf(" (stored %lld, real 0x%llx)", (s64)slot->value, slot->note.real);
		putchar('\n');
	}
}

static void prepend_name(char **names, const char *name)
{
	AUTO_FREE char *inner = *names;

	*names = inner ? xformat("%s;%s", name, inner) : xdup_string(name);
}

static void print_frames(struct subject *subject, struct snapshot *snapshot,
			 const struct stack_options *options)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
	u32 shown = 0;

	for (u32 i = 0; i < snapshot->frames.count; i++) {
		struct frame_query query = { snapshot->frames.items[i], snapshot->time, true };
		u32 shown_before = shown;

		symbol_list_clear(&list);
		subject_symbolize(subject, &query, &list);
		vec_for_each(symbol, &list.symbols) {
			if (symbol->flags & SYMBOL_HIDDEN && !options->names.hidden)
				continue;
			if (options->capture_folder)
				prepend_name(&snapshot->capture.names, symbol->name);
			if (!frame_is_shown(symbol, &options->names))
				continue;
			print_symbol(symbol, &options->names);
			shown++;
		}
		if (shown > shown_before || !list.symbols.count)
			print_slots(snapshot, i, i + 1 < snapshot->frames.count ? i : -1U);
	}
	if (options->names.hide && snapshot->frames.count && !shown)
		puts("  [all frames are hidden]");
	if (snapshot->outcome != STOP_ROOT)
		printf("  [truncated: %s]\n", stop_reason_text(snapshot->outcome));
}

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
	print_text("\"", snapshot.name, "\" ");
	fputs(state_name(snapshot.state), stdout);
	if (err) {
		printf("\n  [truncated: thread %s]\n",
		       err == -EBUSY ? "could not be caught" : "did not stop");
		return 0;
	}
	printf(snapshot.label ? ", virtual thread %llu\n" : "\n", snapshot.label);
	print_frames(reader->subject, &snapshot, options);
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
	print_text("\"", subject->process->name, "\"\n");
	for (size_t i = 0; i < threads.count && !err; i++)
		err = show_thread(reader, threads.items[i], options);
	return err;
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct stack_options options = { 0 };
	int option;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1) {
		if (option == OPTION_CAPTURE)
			options.capture_folder = optarg;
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
		"Prints each thread's native and managed frames, innermost first. As root it stops "
		"no thread. With only the right to ptrace, it may pause a running thread for a moment.",
	.groups = GROUPS(&own_flags, &frame_flags), .examples = examples, .order = 40, .run = run);
