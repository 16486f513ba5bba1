#include "engine/walk_choice.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "hostwalk/host_walker.h"

/* The highest kernel.perf_event_paranoid at which any user may sample their own processes. */
#define OWN_PROCESSES_PARANOIA 2

void walk_judge_host(struct requirement *out)
{
	const char *name = "perf events";
	int err = host_walker_try();
	bool is_forbidden = err == -EACCES || err == -EPERM;

	requirement_of_perf_calls(out);
	if (!out->met)
		return;
	if (!err)
		requirement_judge(out, name, true, "cpu-clock can be sampled");
	else if (err == -ENOSYS)
		requirement_judge(
			out, name, false,
			"this kernel has no perf events; boot one with CONFIG_PERF_EVENTS=y");
	else if (is_forbidden && perf_paranoia() > OWN_PROCESSES_PARANOIA)
		requirement_judge(
			out, name, false,
			"no privileges to sample without root, since kernel.perf_event_paranoid is %d; run `sudo sysctl kernel.perf_event_paranoid=%d`",
			perf_paranoia(), OWN_PROCESSES_PARANOIA);
	else if (is_forbidden)
		requirement_judge(
			out, name, false,
			"no privileges to open perf events, which a security module or a sandbox forbids; run as root (sudo) outside it");
	else
		requirement_judge(
			out, name, false,
			"this kernel's perf events cannot copy a thread's stack (%s); boot a newer one",
			strerror(-err));
}

static bool happens_only_in_kernel(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

/* What the options ask for that the host cannot give, or NULL. The caller frees it. */
static char *what_needs_kernel(const struct engine_options *options, const struct sampler *sampler)
{
	bool is_by_pid = scope_is_by_pid(options->scope);

	if (options->script)
		return xdup_string("a script");
	vec_for_each(event, &sampler->events) {
		if (event->programs & ~(1U << PROGRAM_PERF_EVENT | 1U << PROGRAM_TRACEPOINT))
			return xformat("-e %s", event->name);
	}
	if (sampler->events.count > 1)
		return xdup_string("a second -e");
	/* Handling each event would cause the next. */
	if (!is_by_pid && !sampler->ticking)
		return xformat("-e %s without -p or a command", sampler->events.items[0].name);
	return NULL;
}

static int check_privileges(const struct engine_options *options, const struct sampler *sampler)
{
	if (!scope_is_by_pid(options->scope) && !perf_may_watch_machine())
		return log_failure(
			-EPERM,
			"no privileges to sample more than your own processes; run as root (sudo), or give -p or a command");
	if (happens_only_in_kernel(&sampler->events.items[0].attr) && !host_walker_sees_kernel())
		return log_failure(
			-EPERM,
			"no privileges to sample %s, which happens in the kernel; run as root (sudo)",
			sampler->events.items[0].name);
	return 0;
}

/* `refusal` is the kernel's cause and remedy, or "" if the user asked for the host. */
static int choose_host(const struct engine_options *options, const struct sampler *sampler,
		       const char *refusal, struct walk_choice *out)
{
	AUTO_FREE char *needy = what_needs_kernel(options, sampler);
	struct requirement host;
	bool is_forbidden;

	if (needy && *refusal)
		return log_failure(-EPERM, "%s needs BPF: %s", needy, refusal);
	if (needy)
		return log_failure(-EINVAL, "%s needs BPF; leave out --walk host", needy);
	*out = (struct walk_choice){ .on_host = true };
	snprintf(out->cause, sizeof(out->cause), "%.*s", (int)strcspn(refusal, ";"), refusal);
	walk_judge_host(&host);
	/* Where the wider privileges are needed too, the command that it names would not do. */
	is_forbidden = !host.met && host_walker_try() == -EACCES;
	if ((host.met || is_forbidden) && check_privileges(options, sampler))
		return -EPERM;
	return host.met ? 0 : log_failure(-EPERM, "%s", host.text);
}

int walk_choose_host_instead(const struct engine_options *options, const struct sampler *sampler,
			     const char *refusal, struct walk_choice *out)
{
	if (options->walk == WALK_IN_KERNEL)
		return log_failure(-EPERM, "%s", refusal);
	return choose_host(options, sampler, refusal, out);
}

int walk_choose(const struct engine_options *options, const struct sampler *sampler,
		struct walk_choice *out)
{
	struct requirement unmet;

	requirement_of_proc(&unmet);
	if (!unmet.met)
		return log_failure(-EPERM, "%s", unmet.text);
	if (options->walk == WALK_ON_HOST)
		return choose_host(options, sampler, "", out);
	*out = (struct walk_choice){ 0 };
	if (requirements_of_bpf_are_met(&unmet))
		return 0;
	return walk_choose_host_instead(options, sampler, unmet.text, out);
}
