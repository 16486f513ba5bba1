#include "script/attach.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/kernel.h"
#include "os/perf.h"
#include "script/machine.h"

#define MANY_TRACEPOINTS 16

static int attach_counter(struct attachments *a, const struct bpf_program *program,
			  const struct site *site, u64 cookie)
{
	struct perf_event_attr attr = { .type = site->event_type,
					.config = site->config,
					.sample_period = site->period,
					.disabled = true };
	bool is_timer = attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_CPU_CLOCK;

	if (is_timer && SECOND / site->period > perf_highest_rate())
		log_warning(
			"the kernel throttles %s to %llu Hz, so its counts are too low; lower its "
			"rate, or raise kernel.perf_event_max_sample_rate",
			site->name, perf_highest_rate());
	return cpu_events_add(&a->counters, &attr, program, cookie);
}

/* A tracepoint runs its programs for every task, whichever event they were attached through. */
static int attach_tracepoint(struct attachments *a, const struct bpf_program *program,
			     const struct site *site, u64 cookie)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = site->config };

	return links_add_event(&a->tracepoints, program, perf_open(&attr, 0, -1), cookie);
}

static int attach_kprobe(struct attachments *a, const struct bpf_program *program,
			 const struct site *site, u64 cookie)
{
	LIBBPF_OPTS(bpf_kprobe_opts, options, .bpf_cookie = cookie, .offset = site->offset,
		    .retprobe = site->probe->type->kind == PROBE_KRETPROBE);

	return links_keep(&a->links,
			  bpf_program__attach_kprobe_opts(program, site->function, &options));
}

static int attach_site(struct attachments *a, const struct bpf_program *program,
		       const struct site *site)
{
	const struct probe_type *type = site->probe->type;
	u64 cookie = site->index;
	int error;

	if (type->program_type == PROGRAM_RUN_BY_US)
		return 0;
	if (site->returns)
		return return_plan_attach(site->returns, &a->uprobes, program, site->index);
	if (type->in_file)
		return uprobes_attach(&a->uprobes, program, &site->uprobe, 1, cookie | site->guard);
	if (type->program_type == BPF_PROG_TYPE_TRACING)
		return links_keep(&a->tracepoints, bpf_program__attach_trace(program));

	error = cookies_prepare(&a->cookies, &program, &cookie);
	if (error)
		return error;
	if (type->program_type == BPF_PROG_TYPE_PERF_EVENT)
		return attach_counter(a, program, site, cookie);
	if (type->program_type == BPF_PROG_TYPE_TRACEPOINT)
		return attach_tracepoint(a, program, site, cookie);
	return attach_kprobe(a, program, site, cookie);
}

static const char *explain(struct script *script, const struct site *site, int error)
{
	enum probe_kind kind = site->probe->type->kind;

	if (kind == PROBE_HARDWARE &&
	    (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV))
		return "this machine has no such hardware counter; try profile:hz:99";
	if ((kind == PROBE_FENTRY || kind == PROBE_FEXIT) && error == -KERNEL_NOT_SUPPORTED)
		return "this kernel cannot call BPF from the start of a function, which some architectures learned only in Linux 6.4; use kprobe or kretprobe";
	/* A name that a wildcard has matched is not misspelled, and searching takes long. */
	if ((kind == PROBE_KPROBE || kind == PROBE_KRETPROBE) &&
	    (error == -ENOENT || error == -EINVAL) && !probe_has_wildcard(site->probe->text))
		return kprobe_explain(script, site->function);
	return links_explain(error);
}

struct placed_site {
	const struct site *site;
	u32 block_index;
	int error;
};

static bool replaces_link_register(const struct site *site)
{
	return site->probe->type->kind == PROBE_KRETPROBE && machine_link_offset() >= 0;
}

/*
 * What is attached last runs first. So in a function that is only a return instruction, a uprobe
 * runs before a uretprobe; and after a tail call, the inner function returns before the outer one.
 * A kprobe reads its caller from the link register before a kretprobe replaces that.
 */
static int compare_sites(const void *left, const void *right)
{
	const struct site *a = ((const struct placed_site *)left)->site;
	const struct site *b = ((const struct placed_site *)right)->site;

	return COMPARE(b->returns ? b->returns->extent : 0, a->returns ? a->returns->extent : 0)
		       ?: COMPARE(replaces_link_register(b), replaces_link_register(a)) ?: COMPARE(a->index, b->index);
}

/* A site that only a wildcard asked for may fail; one that was named is a missing probe. */
static void report_failure(struct script *script, const struct placed_site *failed, bool has_others)
{
	const struct site *site = failed->site;
	bool by_wildcard = probe_has_wildcard(site->probe->text) && has_others;

	if (script->error ||
	    (script->config.missing_probes == MISSING_IS_IGNORED && failed->error != -EMFILE))
		return;
	if (by_wildcard && failed->error != -EMFILE) {
		log_warning("skipping %s: %s", site->name, explain(script, site, failed->error));
		return;
	}

	const char *why = script_format(script, "cannot attach %s: %s", site->name,
					explain(script, site, failed->error));

	if (failed->error == -EMFILE || failed->error == -ESRCH)
		script_fail(script, site->probe->position, "%s", why);
	else
		probe_report_missing(script, site->probe, why, has_others);
}

bool attachments_add_all(struct attachments *a, struct script *script, const struct kernel *kernel)
{
	AUTO_VEC VEC(struct placed_site) sites = { 0 };
	u32 attached[SCRIPT_MAX_BLOCKS] = { 0 }, index = 0;

	a->cookies = a->uprobes.cookies = cookies_of(kernel, true);
	for (const struct block *block = script->blocks; block; block = block->next, index++) {
		for (const struct site *site = block->sites; site; site = site->next)
			vec_push(&sites, { site, index, 0 });
	}
	vec_sort(&sites, compare_sites);
	vec_for_each(each, &sites) {
		each->error = attach_site(
			a, kernel_program_named(kernel, each->site->program->name), each->site);
		attached[each->block_index] += !each->error;
		a->count += !each->error;
	}
	vec_for_each(each, &sites) {
		if (each->error)
			report_failure(script, each, attached[each->block_index]);
	}
	return !script->error;
}

/*
 * Closing a tracepoint waits for RCU under a global lock, which for syscalls:sys_enter_* adds up to
 * half a minute. The programs are inactive by now, so a child can hold the last references and do
 * the waiting as it exits. It does so when the returned descriptor is closed.
 */
static int leave_to_child(void)
{
	int ends[2];
	char unused;

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	if (fork() == 0) {
		close_range(STDIN_FILENO, STDERR_FILENO, 0);
		close(ends[1]);
		_exit(read(ends[0], &unused, 1) != 0);
	}
	close(ends[0]);
	return ends[1];
}

void attachments_deinit(struct attachments *a)
{
	cpu_events_deinit(&a->counters);
	links_destroy(&a->links);
	uprobes_deinit(&a->uprobes);

	int child = a->tracepoints.count > MANY_TRACEPOINTS ? leave_to_child() : -1;

	links_destroy(&a->tracepoints);
	cookies_deinit(&a->cookies);
	cleanup_close(&child);
}
