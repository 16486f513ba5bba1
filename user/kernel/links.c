#include "kernel/links.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/probe_text.h"

int links_keep(link_list *links, struct bpf_link *link)
{
	if (!link)
		return -errno;
	vec_push(links, link);
	return 0;
}

int links_add_event(link_list *links, const struct bpf_program *program, int event, u64 cookie)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie);

	if (event < 0)
		return event;

	int error =
		links_keep(links, bpf_program__attach_perf_event_opts(program, event, &options));

	if (error)
		close(event);
	return error;
}

void links_destroy(link_list *links)
{
	vec_for_each(link, links)
		bpf_link__destroy(*link);
	vec_free(links);
}

const char *links_explain(int error)
{
	if (error == -KERNEL_NOT_SUPPORTED)
		return "the kernel cannot probe this instruction";
	return error == -ESRCH ? "the target has ended" : strerror(-error);
}

int links_report(const char *pattern, const char *name, int error, const char *why)
{
	if (!probe_has_wildcard(pattern) || error == -EMFILE)
		return log_failure(error, "cannot attach %s: %s", name, why);
	log_warning("skipping %s: %s", name, why);
	return 0;
}
