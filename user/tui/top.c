#include "tui/top.h"

#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "export/children_note.h"
#include "export/classes.h"
#include "export/task_note.h"
#include "export/summary.h"
#include "tui/screen.h"
#include "tui/state.h"

#define REFRESH SECOND
#define FIRST_REFRESH (SECOND / 4)
#define KEPT_MESSAGES 20

/* The log, while the screen hides stderr. */
struct held_log {
	struct top *top;
	VEC(char *) lines;
};

/* unspool's share of one CPU between two readings. */
struct cpu_meter {
	u64 time, cpu;
};

static double read_meter(struct cpu_meter *meter)
{
	struct cpu_meter before = *meter;

	*meter = (struct cpu_meter){ clock_now(), clock_read(CLOCK_PROCESS_CPUTIME_ID) };
	return percent(meter->cpu - before.cpu, meter->time - before.time);
}

static void add_sample(void *arg, const struct profile_sample *sample)
{
	struct top *top = arg;

	history_add(&top->history, sample);
}

static void hold_message(void *arg, enum log_level level, const char *text)
{
	struct held_log *log = arg;

	top_say(log->top, "%s", text);
	if (level <= LOG_LEVEL_WARNING && log->lines.count < KEPT_MESSAGES)
		vec_push(&log->lines,
			 xformat("%s%s", level == LOG_LEVEL_WARNING ? "warning: " : "", text));
}

static void end_sampling(struct top *top)
{
	engine_stop(top->engine);
	top->ended = true;
}

static int wait_for_news(struct top *top)
{
	if (!top->ended)
		return engine_poll(top->engine, REFRESH / MILLISECOND);
	poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, REFRESH / MILLISECOND);
	return 0;
}

/* A target that ends leaves its last samples on the screen. The end of a duration ends top. */
static int interact(struct top *top, u64 duration)
{
	u64 deadline = duration ? top->since + duration : ~0ULL, due = 0;
	struct cpu_meter meter = { 0 };
	int error = 0;

	read_meter(&meter);
	while (!error && !top->quit && !screen_must_close() && clock_now() < deadline) {
		bool ending = !top->ended && engine_done(top->engine);
		bool changed = ending || clock_now() >= due;

		if (ending)
			end_sampling(top);
		if (changed) {
			top->own_cpu = due ? read_meter(&meter) : 0;
			due = clock_now() + (due ? REFRESH : FIRST_REFRESH);
			top_advance(top);
		}
		for (int key; !top->quit && (key = screen_key()); changed = true)
			top_key(top, key);
		if (changed)
			top_draw(top);
		error = top->quit ? 0 : wait_for_news(top);
	}
	return error;
}

static int run_live(struct top *top, u64 duration)
{
	struct held_log log = { .top = top };
	int error = screen_open();

	if (error)
		return error;
	log_redirect(hold_message, &log);
	error = engine_watch(top->engine, STDIN_FILENO) ?: interact(top, duration);
	log_redirect(NULL, NULL);
	screen_close();
	vec_for_each(line, &log.lines) {
		log_info("%s", *line);
		free(*line);
	}
	vec_free(&log.lines);
	return error;
}

static void print_table(const struct top *top)
{
	AUTO_SUMMARY struct summary summary = summary_of(top->profile);
	AUTO_FREE char *line = summary_line(&summary);
	AUTO_FREE char *why = top->sheet.rows.count ? NULL : top_why_empty(top);

	if (why)
		log_info("%s", why);
	else
		sheet_print(&top->sheet, stdout, top->options->rows);
	fflush(stdout);
	log_info("%s; own CPU %.1f%%", line, top->own_cpu);
}

static void print_tables(struct top *top)
{
	u32 count = top_event_count(top);

	for (top->event = 0; top->event < count; top->event++) {
		top_advance(top);
		if (count > 1)
			printf("%sEvent %s\n", top->event ? "\n" : "",
			       profile_run(top->profile)->event);
		fflush(stdout);
		print_table(top);
	}
}

static int run_once(struct top *top)
{
	struct cpu_meter meter = { 0 };
	int error = 0;

	read_meter(&meter);
	while (!error && !engine_done(top->engine)) {
		if (!engine_command_pid(top->engine))
			log_progress("sampling: %llu s; Ctrl-C ends it",
				     (clock_now() - top->since) / SECOND);
		error = engine_poll(top->engine, REFRESH / MILLISECOND);
		history_update_engine(&top->history, top->engine);
	}
	log_progress_end();
	end_sampling(top);
	top->own_cpu = read_meter(&meter);
	print_tables(top);
	return error;
}

bool top_has_classes(const struct engine_options *sampling)
{
	for (u32 i = 0; i < sampling->event_count; i++) {
		if (event_has_classes(sampling->events[i]))
			return true;
	}
	return false;
}

int top_run(const struct engine_options *sampling, const struct top_options *options)
{
	CLEANUP(top_deinit)
	struct top top = {
		.options = options,
		.view = options->view,
		.view_count = top_has_classes(sampling) ? TOP_COUNT : TOP_CLASSES,
		.order = options->order,
		.group = xdup_string(options->group),
		.names = options->names,
	};
	AUTO(engine) struct engine *engine = NULL;
	struct engine_options wanted = *sampling;
	int error, status;

	wanted.on_sample = add_sample;
	wanted.arg = &top;
	wanted.quiet_command = !options->once;
	wanted.stdout_is_ours = options->once;
	if (engine_create(&wanted, &engine))
		return 1;
	top.engine = engine;
	history_init(&top.history, engine);
	if (engine_start(engine))
		return 1;
	top.since = profile_run(engine_profile(engine))->start;
	error = options->once ? run_once(&top) : run_live(&top, wanted.duration);
	engine_stop(engine);
	children_warn(engine_profile(engine));
	task_note_log(&profile_run(engine_profile(engine))->tasks);
	status = engine_exit_status(engine);
	return error ? 1 : status;
}
