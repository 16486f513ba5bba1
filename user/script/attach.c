#include "script/attach.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "os/perf.h"

#define MANY_TRACEPOINTS 16

struct bpf_program *site_program(const struct script *script, const struct block *block,
				 const struct site *site, struct bpf_object *object)
{
	const struct program *program = script->programs;

	while (program->block != block || program->type != site->probe->type->program_type)
		program = program->next;
	return bpf_object__find_program_by_name(object, program->name);
}

static int keep_link(link_list *links, struct bpf_link *link)
{
	if (!link)
		return -errno;
	vec_push(links, link);
	return 0;
}

/* The link takes over `event`, which may be a negative errno. */
static int link_event(link_list *links, const struct bpf_program *program, const struct site *site,
		      int event)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = site->index);

	if (event < 0)
		return event;

	int error = keep_link(links, bpf_program__attach_perf_event_opts(program, event, &options));

	if (error)
		close(event);
	return error;
}

static int attach_counter(struct attachments *a, const struct bpf_program *program,
			  const struct site *site)
{
	struct perf_event_attr attr = { .type = site->event_type,
					.config = site->config,
					.sample_period = site->period,
					.disabled = true };
	size_t before = a->links.count;

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		int error = link_event(&a->links, program, site, perf_open(&attr, -1, cpu));

		if (error && error != -ENODEV)
			return error;
	}
	return a->links.count > before ? 0 : -ENODEV;
}

/* A tracepoint runs its programs for every task, whichever event they were attached through. */
static int attach_tracepoint(struct attachments *a, const struct bpf_program *program,
			     const struct site *site)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = site->config };

	return link_event(&a->tracepoints, program, site, perf_open(&attr, 0, -1));
}

static int attach_uprobe(struct attachments *a, const struct bpf_program *program,
			 const struct site *site)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = site->index,
		    .ref_ctr_offset = site->semaphore_offset,
		    .retprobe = site->probe->type->kind == PROBE_URETPROBE);

	if (a->uprobes.threads.count)
		return link_event(&a->links, program, site, uprobe_events_add(&a->uprobes, site));
	return keep_link(&a->links, bpf_program__attach_uprobe_opts(program, -1, site->path,
								    site->offset, &options));
}

static int attach_kprobe(struct attachments *a, const struct bpf_program *program,
			 const struct site *site)
{
	LIBBPF_OPTS(bpf_kprobe_opts, options, .bpf_cookie = site->index, .offset = site->offset,
		    .retprobe = site->probe->type->kind == PROBE_KRETPROBE);

	return keep_link(&a->links,
			 bpf_program__attach_kprobe_opts(program, site->function, &options));
}

static int attach_site(struct attachments *a, const struct bpf_program *program,
		       const struct site *site)
{
	const struct probe_type *type = site->probe->type;

	switch (type->program_type) {
	case BPF_PROG_TYPE_PERF_EVENT:
		return attach_counter(a, program, site);
	case BPF_PROG_TYPE_TRACEPOINT:
		return attach_tracepoint(a, program, site);
	case BPF_PROG_TYPE_KPROBE:
		return (type->in_file ? attach_uprobe : attach_kprobe)(a, program, site);
	default:
		return 0;
	}
}

static const char *explain(const struct site *site, int error)
{
	enum probe_kind kind = site->probe->type->kind;
	const int kernel_not_supported = 524;

	if (kind == PROBE_HARDWARE &&
	    (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV))
		return "this machine has no such hardware counter; try profile:hz:99";
	if ((kind == PROBE_KPROBE || kind == PROBE_KRETPROBE) &&
	    (error == -ENOENT || error == -EINVAL))
		return "the kernel has no such function that can be probed; -l lists them";
	if (error == -kernel_not_supported)
		return "the kernel cannot probe this instruction";
	return error == -ESRCH ? "the target has ended" : strerror(-error);
}

int attachments_add_all(struct attachments *a, const struct script *script,
			struct bpf_object *object)
{
	for (const struct block *block = script->blocks; block; block = block->next) {
		u32 before = a->count;
		int error = 0;

		for (const struct site *site = block->sites; site; site = site->next) {
			error = attach_site(a, site_program(script, block, site, object), site);
			if (!error)
				a->count++;
			else if (probe_has_wildcard(site->probe->text) && error != -EMFILE)
				log_warning("skipping %s: %s", site->name, explain(site, error));
			else
				return log_failure(error, "cannot attach %s: %s", site->name,
						   explain(site, error));
		}
		if (a->count == before)
			return log_failure(error, "cannot attach any of %s", block->probes->text);
	}
	return 0;
}

static void destroy_links(link_list *links)
{
	vec_for_each(link, links)
		bpf_link__destroy(*link);
	vec_free(links);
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
	destroy_links(&a->links);
	uprobe_events_deinit(&a->uprobes);

	int child = a->tracepoints.count > MANY_TRACEPOINTS ? leave_to_child() : -1;

	destroy_links(&a->tracepoints);
	cleanup_close(&child);
}
