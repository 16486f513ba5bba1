/* `unspool record`: samples a target into a file. */
#include "base/clock.h"
#include "base/log.h"
#include "cmd/sampling.h"
#include "cmd/viewing.h"
#include "export/output.h"
#include "profile/recording.h"

static const struct flag own_rows[] = {
	{ 'o', "output", "FILE", VALUE_FILE, .choice_at = export_ending_at,
	  .help = "Write the recording to this file (default: unspool.data), or to stdout for -. "
		  "A name that ends in {} gets that format instead." },
	{ 'f', "format", "FORMAT", VALUE_CHOICE, .choice_at = viewing_format_name, .since = 2,
	  .help = "Write {} instead of a recording. It goes to stdout unless -o names a file." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "Run a command and record it into unspool.data",
	  "sudo unspool record -- javac Main.java" },
	{ "Make a flame graph of 30 seconds of a running process",
	  "sudo unspool record -p 1234 -d 30 -o app.html" },
	{ "Find where a process waits", "sudo unspool record -p 1234 -e off-cpu -d 10" },
	{ "Find who allocates in a JVM, beside its CPU time",
	  "sudo unspool record -p 1234 -e cpu-clock -e alloc -d 30 -o app.html" },
	{ "Find the native memory that a process does not free",
	  "sudo unspool record -p 1234 -e leak -d 60" },
	{ 0 },
};

static void add_sample(void *arg, const struct profile_sample *sample)
{
	struct output **output = arg;

	output_add(*output, sample);
}

static int sample_until_done(struct engine *engine, struct output *output)
{
	bool own_terminal = !engine_command_pid(engine);
	u64 start = clock_now(), shown = 0;
	int err = 0;

	while (!err && !engine_done(engine)) {
		u64 now = clock_now();

		err = engine_poll(engine, 1000) ?: output_flush(output, now);
		if (output_wants_new_profile(output)) {
			struct profile *old = engine_renew_profile(engine);

			output_change_profile(output, engine_profile(engine));
			profile_destroy(old);
		}
		if (own_terminal && now > shown + SECOND / 4) {
			shown = now;
			log_progress("recording: %llu s, %llu samples; Ctrl-C ends it",
				     (now - start) / SECOND, engine_stats(engine).samples);
		}
	}
	log_progress_end();
	engine_stop(engine);
	return err;
}

static int record(const struct engine_options *given, const char *path,
		  const struct export_format *format)
{
	AUTO(engine) struct engine *engine = NULL;
	AUTO(output) struct output *output = NULL;
	struct engine_options options = *given;
	struct engine_stats stats;
	int err, status;

	options.on_sample = add_sample;
	options.arg = &output;
	if (engine_create(&options, &engine) ||
	    output_open_as(path, format, engine_profile(engine), &output))
		return 1;
	if (engine_start(engine))
		return 1;
	err = sample_until_done(engine, output);
	status = engine_exit_status(engine);
	stats = engine_stats(engine);
	log_debug("%llu samples taken, %llu reported, %llu lost, %llu finished on the host",
		  stats.taken, stats.samples, stats.lost, stats.deferred);
	return err || output_finish(output) ? 1 : status;
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct engine_options options = { .scope = &scope, .keep_code = true };
	const struct export_format *format = NULL;
	const char *path = NULL;
	int option;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1) {
		if (option == 'f')
			format = viewing_format_named(self, optarg);
		else if (!sampling_option(self, option, &scope, &options))
			path = optarg;
	}
	target_operands(self, argc, argv, &scope);
	if (!scope.kind)
		command_misuse(self, "say what to record: -p PID, -a, or -- COMMAND");
	path = path ?: format ? "-" : RECORDING_DEFAULT_PATH;
	format = format ?: export_format_of_path(path);
	viewing_check_output(self, path, format);
	options.stdout_is_ours = strcmp(path, "-") == 0;
	return record(&options, path, format);
}

COMMAND(record, .summary = "Sample a target into a recording", .usage = STRINGS("[OPTIONS] TARGET"),
	.description =
		"Samples whole stacks until the time is up, the target ends, or you press Ctrl-C. "
		"Then it prints a summary on stderr.",
	.groups = GROUPS(&own_flags, &target_flags, &sampling_flags, &unwinding_flags),
	.operands.kind = VALUE_FILE, .runs_command = true, .examples = examples,
	.exit_status = COMMAND_EXIT_STATUS, .order = 10, .run = run);
