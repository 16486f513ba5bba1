#include "hooks/probe_reach.h"

#include "base/clock.h"

/* A child that one listing has missed gets events of its own before it loses those it inherited. */
#define ABSENCE_LIMIT 2

static struct probed_family *add_family(struct probe_reach *reach, descriptor_list events)
{
	struct probed_family *family = xcalloc(1, sizeof(*family));

	*family = (struct probed_family){ .since = clock_now(), .events = events };
	vec_push(&reach->families, family);
	return family;
}

static void destroy_family(struct probed_family *family)
{
	vec_for_each(event, &family->events)
		close(*event);
	vec_free(&family->events);
	free(family);
}

void probe_reach_init(struct probe_reach *reach, const struct uprobes *uprobes)
{
	struct probed_family *first;

	*reach = (struct probe_reach){ 0 };
	first = add_family(reach, (descriptor_list){ 0 });
	vec_for_each(pid, &uprobes->pids)
		hashmap_put(&reach->by_pid, *pid)->pointer = first;
}

void probe_reach_deinit(struct probe_reach *reach)
{
	vec_for_each(family, &reach->families)
		destroy_family(*family);
	vec_free(&reach->families);
	hashmap_deinit(&reach->by_pid);
	*reach = (struct probe_reach){ 0 };
}

static void follow_fork(struct probe_reach *reach, const struct process_fork *fork)
{
	struct probed_family *parents = hashmap_get(&reach->by_pid, fork->parent);
	const struct probed_family *own = hashmap_get(&reach->by_pid, fork->pid);

	/* The child got its probes before the record came. */
	if (own && own->since > fork->time)
		return;
	if (parents && parents->since < fork->time)
		hashmap_put(&reach->by_pid, fork->pid)->pointer = parents;
	else
		hashmap_remove(&reach->by_pid, fork->pid);
}

static struct probed_family *family_of(struct probe_reach *reach, struct uprobes *uprobes,
				       pid_t pid)
{
	struct probed_family *family = hashmap_get(&reach->by_pid, pid);
	descriptor_list events = { 0 };

	if (family)
		return family;
	uprobes_extend(uprobes, pid, &events);
	return add_family(reach, events);
}

static void remove_absent(struct probe_reach *reach)
{
	size_t kept = 0;

	vec_for_each(family, &reach->families) {
		if ((*family)->absences < ABSENCE_LIMIT)
			reach->families.items[kept++] = *family;
		else
			destroy_family(*family);
	}
	reach->families.count = kept;
}

void probe_reach_update(struct probe_reach *reach, struct uprobes *uprobes, const pid_list *pids,
			const fork_list *forks)
{
	struct hashmap present = { 0 };

	vec_for_each(fork, forks)
		follow_fork(reach, fork);
	vec_for_each(family, &reach->families)
		(*family)->absences++;
	vec_for_each(pid, pids) {
		struct probed_family *family = family_of(reach, uprobes, *pid);

		family->absences = 0;
		hashmap_put(&present, *pid)->pointer = family;
	}
	hashmap_deinit(&reach->by_pid);
	reach->by_pid = present;
	remove_absent(reach);
}
