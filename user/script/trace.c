#include "script/trace.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/probe_scope.h"
#include "export/children_note.h"
#include "export/destination.h"
#include "object/system_libc.h"
#include "script/actions.h"
#include "script/attach.h"
#include "kernel/kernel.h"
#include "script/compile.h"
#include "script/elf_writer.h"
#include "script/flame.h"
#include "script/losses.h"
#include "script/other_tasks.h"

/* Events that are handled before the engine gets its turn again. */
#define EVENT_BATCH 4096
#define BATCH_FULL (-EAGAIN)
#define LONGEST_WAIT (100 * MILLISECOND)
/* Until a new process's tables are loaded, every hit of a probe sends a copy of its stack. */
#define STACK_RING_BYTES (64 << 20)
#define SMALLEST_RING_BYTES (64 << 10)
#define STACK_PATIENCE (5 * SECOND)

/* A site that unspool runs itself: BEGIN, END or an interval. */
struct own_site {
	const struct site *site;
	int program;
	u64 due;
};

struct run {
	const struct trace_options *options;
	struct scope scope; /* borrows from the options */
	pid_t own_pid;
	struct probe_scope probes;
	struct script *script;
	struct destination *destination;
	struct script_maps maps;
	struct engine *engine;
	struct attachments attachments;
	VEC(struct own_site) own_sites;
	struct ring_buffer *ring;
	u32 batch;
	struct renderer renderer;
	struct actions actions;
};

static void run_deinit(struct run *run)
{
	if (run->maps.control)
		run->maps.control->active = false;
	attachments_deinit(&run->attachments);
	vec_free(&run->own_sites);
	ring_buffer__free(run->ring);
	actions_deinit(&run->actions);
	renderer_deinit(&run->renderer);
	if (run->actions.flame)
		profile_destroy(run->actions.flame);
	engine_cleanup(&run->engine);
	if (run->maps.max_entries)
		script_maps_deinit(&run->maps);
	destination_cleanup(&run->destination);
	script_cleanup(&run->script);
	probe_scope_deinit(&run->probes);
}

static int report_error(const struct script *script)
{
	fputs(script->error, stderr);
	return -EINVAL;
}

static int compile(struct run *run)
{
	struct script *script = run->script = script_create(&run->options->source);
	int error = script_parse(script) ? probe_scope_init(&run->probes, &run->scope) : 0;
	bool has_flame = false;

	if (error)
		return error;
	if (script->error || !script_compile(script, &run->probes))
		return report_error(script);
	script_warn_of_other_tasks(script);
	for (u32 i = 0; i < script->map_count; i++)
		has_flame |= flame_takes(&script->maps[i]);
	if (run->options->export && !has_flame)
		return log_failure(-EINVAL,
				   "%s output needs a map that is keyed by a stack, such as "
				   "@[ustack] = count()",
				   run->options->export->name);
	return 0;
}

static void on_stack(void *arg, u64 key, u32 stack, u32 context)
{
	renderer_learn(&((struct run *)arg)->renderer, key, stack, context);
}

static int on_event(void *arg, void *event, size_t size)
{
	struct run *run = arg;

	return actions_run(&run->actions, event, size)
		       ?: ++run->batch < EVENT_BATCH ? 0
						     : BATCH_FULL;
}

static bool data_goes_to_stdout(const struct trace_options *options)
{
	return (options->export || options->json) && !strcmp(options->output, "-");
}

/* Everything, as in bpftrace; but BEGIN, END and interval alone need watch nobody. */
static void choose_default_scope(struct run *run)
{
	run->own_pid = getpid();
	run->scope = (struct scope){ SCOPE_PIDS, .pids = { &run->own_pid, 1, 1 } };
	for (const struct block *block = run->script->blocks; block; block = block->next) {
		for (const struct site *site = block->sites; site; site = site->next) {
			if (probe_runs_in_target(site->probe->type))
				run->scope = (struct scope){ .kind = SCOPE_ALL };
		}
	}
}

/* A command may live for less time than it takes to build a table: build these beforehand. */
static void list_likely_files(struct script *script, name_list *out)
{
	char path[PATH_MAX];
	AUTO_FREE char *libc = system_libc_path();

	if (libc)
		vec_push(out, script_format(script, "%s", libc));
	vec_for_each(file, &script->files) {
		if (realpath((*file)->path, path))
			vec_push(out, script_format(script, "%s", path));
	}
}

/* Entries are merged where they read the same, so they must read as they will in the output. */
static void init_renderer(struct run *run)
{
	struct export_options names = run->options->names;

	names.bare_names = run->options->export && run->options->export->write == export_folded;
	renderer_init(&run->renderer, &names);
}

static int load(struct run *run)
{
	const struct script *script = run->script;
	AUTO_VEC name_list preload = { 0 };
	AUTO_FREE char *image = NULL;
	struct engine_options options = {
		.scope = &run->scope,
		.duration = run->options->duration,
		.memory_limit = run->options->memory_limit,
		.jvm_debug_info = run->options->jvm_debug_info,
		.stdout_is_ours = data_goes_to_stdout(run->options),
		.on_stack = script->uses_ustack ? on_stack : NULL,
		.ring_size = script->uses_ustack ? STACK_RING_BYTES : SMALLEST_RING_BYTES,
		.script_events = &run->attachments.counters,
		.arg = run,
	};
	int error = script_maps_init(&run->maps, script);

	if (error)
		return error;
	error = script_write_elf(script, run->maps.fds, &image, &options.script_size);
	if (error)
		return log_failure(error, "cannot write the script's object: %s", strerror(-error));
	if (run->scope.kind == SCOPE_COMMAND)
		list_likely_files(run->script, &preload);
	options.script = image;
	options.preload = preload.items;
	options.preload_count = preload.count;
	if (run->scope.kind == SCOPE_NONE)
		choose_default_scope(run);
	init_renderer(run);
	run->renderer.maps = &run->maps;
	run->renderer.has_target = script->source.has_target;
	error = engine_create(&options, &run->engine);
	run->renderer.engine = run->engine;
	return error;
}

static int attach(struct run *run)
{
	struct script *script = run->script;
	const struct kernel *kernel = engine_kernel(run->engine);
	AUTO_VEC pid_list pids = { 0 };

	run->attachments.uprobes.tracefs = run->probes.tracefs;
	if (run->scope.kind == SCOPE_COMMAND)
		vec_push(&pids, engine_command_pid(run->engine));
	else if (run->scope.kind == SCOPE_PIDS)
		engine_pids(run->engine, &pids);
	if ((run->scope.kind == SCOPE_COMMAND || run->scope.kind == SCOPE_PIDS) &&
	    uprobes_confine(&run->attachments.uprobes, &pids, run->probes.tracefs))
		return -ESRCH;

	for (const struct block *block = script->blocks; block; block = block->next) {
		for (const struct site *site = block->sites; site; site = site->next) {
			if (!probe_runs_in_target(site->probe->type))
				vec_push(&run->own_sites, { site,
							    bpf_program__fd(kernel_program_named(
								    kernel, site->program->name)),
							    0 });
		}
	}
	return attachments_add_all(&run->attachments, script, kernel) ? 0 : report_error(script);
}

static int open_output(struct run *run)
{
	const struct trace_options *options = run->options;
	struct actions *actions = &run->actions;

	run->ring = ring_buffer__new(run->maps.fds[SLOT_EVENTS], on_event, run, NULL);
	if (!run->ring)
		return log_failure(-errno, "cannot map the script's events: %m");
	*actions = (struct actions){
		.script = run->script,
		.maps = &run->maps,
		.renderer = &run->renderer,
		.printer = options->json ? &json_printer : &text_printer,
	};
	actions_init(actions);
	if (options->export) {
		actions->flame = profile_create();
		actions->out = data_goes_to_stdout(options) ? stderr : stdout;
	} else {
		actions->out = destination_begin(run->destination);
	}
	return engine_watch(run->engine, run->maps.fds[SLOT_EVENTS]);
}

/* Returns BATCH_FULL if there is more. */
static int handle_events(struct run *run)
{
	run->batch = 0;

	int result = ring_buffer__consume(run->ring);

	if (fflush(run->actions.out) || ferror(run->actions.out))
		return log_failure(-EIO, "cannot write the output: %m");
	return MIN(result, 0);
}

static int handle_all_events(struct run *run)
{
	int result;

	while ((result = handle_events(run)) == BATCH_FULL)
		continue;
	return result;
}

static int run_own_site(const struct own_site *own)
{
	u64 index = own->site->index;
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &index, .ctx_size_in = sizeof(index));
	int error = bpf_prog_test_run_opts(own->program, &options);

	return error ? log_failure(error, "cannot run %s: %s", own->site->name, strerror(-error))
		     : 0;
}

static int run_own_sites(struct run *run, enum probe_kind kind)
{
	int error = 0;

	vec_for_each(own, &run->own_sites) {
		if (!error && own->site->probe->type->kind == kind &&
		    (kind == PROBE_END || !run->maps.control->exited))
			error = run_own_site(own);
	}
	return error;
}

/* Runs the interval that is most overdue, if one is. Gives the time until the next. */
static int run_interval(struct run *run, u64 *wait)
{
	struct own_site *next = NULL;
	u64 now = clock_now();

	vec_for_each(own, &run->own_sites) {
		if (own->site->period && (!next || own->due < next->due))
			next = own;
	}
	*wait = next ? MIN(next->due - MIN(now, next->due), LONGEST_WAIT) : LONGEST_WAIT;
	if (!next || next->due > now)
		return 0;
	next->due += next->site->period;
	return run_own_site(next);
}

/* When anything has been printed, every probe is live: scripts and tests rely on that. */
static int begin(struct run *run)
{
	volatile struct script_control *control = run->maps.control;

	control->child_pid = engine_command_pid(run->engine);
	control->start_ns = clock_read(CLOCK_BOOTTIME);
	vec_for_each(own, &run->own_sites)
		own->due = clock_now() + own->site->period;

	int error = run_own_sites(run, PROBE_BEGIN);

	if (error)
		return error;
	control->active = !control->exited;
	/* A command must not get ahead of BEGIN's header. A running target is watched first. */
	if (!control->exited && run->scope.kind != SCOPE_COMMAND)
		error = engine_start(run->engine);
	if (!error && !run->options->quiet)
		run->actions.printer->attached(run->actions.out, run->attachments.count);
	if (!error && !control->exited && run->scope.kind == SCOPE_COMMAND)
		error = handle_all_events(run) ?: engine_start(run->engine);
	return error;
}

static void anchor_uprobes(struct run *run)
{
	AUTO_VEC pid_list pids = { 0 };

	engine_pids(run->engine, &pids);
	uprobes_anchor(&run->attachments.uprobes, &pids);
}

static int follow(struct run *run)
{
	while (!run->maps.control->exited && !engine_done(run->engine)) {
		u64 wait;

		run->renderer.patience = STACK_PATIENCE;

		int error = run_interval(run, &wait) ?: handle_events(run);

		if (error && error != BATCH_FULL)
			return error;
		error = engine_poll(run->engine, howmany(wait, MILLISECOND));
		if (error < 0)
			return error;
		uprobes_remove_if_written(&run->attachments.uprobes);
		if (run->attachments.uprobes.needs_anchors)
			anchor_uprobes(run);
	}
	return 0;
}

/* The first probe that watches the target, or else the first of all. */
static const char *first_event(const struct script *script)
{
	for (const struct block *block = script->blocks; block; block = block->next) {
		enum probe_kind kind = block->probes->type->kind;

		if (kind != PROBE_BEGIN && kind != PROBE_END && kind != PROBE_INTERVAL)
			return block->probes->text;
	}
	return script->blocks->probes->text;
}

static void write_flame(struct run *run)
{
	struct profile_info *info = profile_info(run->actions.flame);

	*info = *profile_info(engine_profile(run->engine));
	snprintf(info->event, sizeof(info->event), "%s", first_event(run->script));
	snprintf(info->unit, sizeof(info->unit), "count");
	run->options->export->write(destination_begin(run->destination), run->actions.flame,
				    &run->options->names);
}

static int finish(struct run *run)
{
	run->maps.control->active = false;
	engine_stop(run->engine);
	run->renderer.patience = 0;

	int error = handle_all_events(run) ?: run_own_sites(run, PROBE_END);

	error = error ?: handle_all_events(run) ?: actions_finish(&run->actions);
	if (error)
		return error;
	if (run->actions.flame)
		write_flame(run);
	fflush(run->actions.out);
	error = destination_finish(run->destination, 0);
	children_warn(engine_profile(run->engine));
	losses_report(run->script, run->maps.control);
	if (run->renderer.lost_stacks)
		log_warning("some stacks found no room, and are shown as [lost stack]");
	return error;
}

/* Returns whether the script's options have asked for their own description. */
static bool describe_options(const struct script *script)
{
	bool asked = false;

	for (u32 i = 0; i < script->source.option_count; i++)
		asked |= !strcmp(script->source.options[i], "--help");
	vec_for_each(option, &script->options) {
		if (asked)
			printf("--%-14s %s\n", option->name, option->description);
	}
	return asked;
}

int trace_run(const struct trace_options *options)
{
	CLEANUP(run_deinit)
	struct run run = {
		.options = options,
		.scope = *options->scope,
		.probes.tracefs = -1,
	};

	if (compile(&run))
		return EXIT_FAILURE;
	if (describe_options(run.script) || options->check_only)
		return EXIT_SUCCESS;
	if (destination_open(options->output, &run.destination) || load(&run) || attach(&run) ||
	    open_output(&run) || begin(&run) || follow(&run) || finish(&run))
		return EXIT_FAILURE;

	int status = engine_exit_status(run.engine);

	return run.maps.control->exited ? (u8)run.maps.control->exit_status : status;
}
