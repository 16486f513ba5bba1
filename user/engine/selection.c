#include "engine/selection.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"
#include "os/process_list.h"

/* Only a family that forks faster than it can be listed uses these up. */
#define DESCENDANT_ROUNDS 32

static bool is_by_cgroup(const struct scope *scope)
{
	return scope->kind >= SCOPE_CGROUP && scope->kind <= SCOPE_POD;
}

static int match_cgroups(struct selection *selection, bool quiet)
{
	enum container_selector selector = SELECT_CGROUP + (selection->scope->kind - SCOPE_CGROUP);
	LOCKED(&selection->services->containers_lock);

	return containers_select(selection->services->containers, selector, selection->scope->name,
				 quiet, &selection->cgroups);
}

static int watch_process(struct selection *selection, pid_t pid)
{
	struct exit_watch watch;
	int err = exit_watch_init(&watch, pid);

	if (err)
		return err;
	vec_push(&selection->pids, pid);
	vec_push(&selection->running, watch);
	vec_push(&selection->exits, { .fd = watch.fd, .events = POLLIN });
	return 0;
}

static int add_process(struct selection *selection, pid_t pid)
{
	int err = watch_process(selection, pid);

	if (err)
		log_error("no such process: %d (%s); `ps -e` lists the running ones", pid,
			  strerror(-err));
	return err;
}

static int add_running_processes(struct selection *selection)
{
	const struct scope *scope = selection->scope;

	vec_for_each(given, &scope->pids) {
		pid_t pid;
		int err;

		if (scope_has_lost(scope, *given))
			continue;
		err = subject_check_pid(*given, &pid);
		if (!err && !pid_list_has(&selection->pids, pid))
			err = add_process(selection, pid);
		if (err)
			return err;
	}
	return selection->pids.count ? 0 : log_failure(-ESRCH, "the target has ended");
}

int selection_init(struct selection *selection, const struct scope *scope,
		   struct services *services, enum launch_streams streams)
{
	*selection = (struct selection){ .scope = scope,
					 .services = services,
					 .matched_at = clock_now() };
	if (is_by_cgroup(scope))
		return match_cgroups(selection, false);
	if (scope->kind == SCOPE_COMMAND)
		return launch_init(&selection->launch, scope->command, streams)
			       ?: add_process(selection, selection->launch.pid);
	return scope->kind == SCOPE_PIDS ? add_running_processes(selection) : 0;
}

static int target_cgroups(const struct selection *selection)
{
	struct services *services = selection->services;

	return walker_target_cgroups(&services->walker, services->containers, &selection->cgroups);
}

static int target_pid(const struct selection *selection, struct tracker *tracker, pid_t pid)
{
	return tracker_follow(tracker, pid)
		       ?: walker_target_pid(&selection->services->walker, pid,
					    selection->launch.pid);
}

/*
 * The kernel follows the forks of a process from the moment that it is a target. One that is not
 * yet may fork after it was listed, so the list is read until it has nothing new.
 */
static int add_descendants(struct selection *selection, struct tracker *tracker)
{
	size_t known = 0;

	for (int round = 0; round < DESCENDANT_ROUNDS && known != selection->pids.count; round++) {
		AUTO_VEC process_list descendants = { 0 };

		known = selection->pids.count;
		process_list_descendants(&selection->pids, &descendants);
		vec_for_each(process, &descendants) {
			int err;

			if (walker_targets_pid(&selection->services->walker, process->pid))
				continue;
			err = watch_process(selection, process->pid);
			if (err == -EMFILE)
				return log_failure(
					err, "cannot watch all children: %s; raise `ulimit -n`",
					strerror(-err));
			if (err)
				continue;
			err = target_pid(selection, tracker, process->pid);
			if (err)
				return err;
		}
	}
	return 0;
}

int selection_apply(struct selection *selection, struct tracker *tracker, int epoll_fd)
{
	int err = 0;

	if (is_by_cgroup(selection->scope))
		return target_cgroups(selection) ?: tracker_follow(tracker, 0);
	if (!scope_is_by_pid(selection->scope))
		return walker_target_machine(&selection->services->walker)
			       ?: tracker_follow(tracker, 0);
	vec_for_each(pid, &selection->pids) {
		err = target_pid(selection, tracker, *pid);
		if (err)
			return err;
	}
	if (selection->scope->children && !selection->launch.pid)
		err = add_descendants(selection, tracker);
	vec_for_each(watch, &selection->running)
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watch->fd,
			  &(struct epoll_event){ .events = EPOLLIN });
	return err;
}

void selection_deinit(struct selection *selection)
{
	launch_finish(&selection->launch);
	vec_for_each(watch, &selection->running)
		exit_watch_deinit(watch);
	vec_free(&selection->running);
	vec_free(&selection->exits);
	vec_free(&selection->pids);
	vec_free(&selection->cgroups.ids);
}

static bool match_again(struct job *job)
{
	struct selection *selection = ((struct match_job *)job)->selection;

	if (match_cgroups(selection, true) == 0)
		target_cgroups(selection);
	return true;
}

static void finish_match(struct job *job)
{
	((struct match_job *)job)->posted = false;
}

static void forget_ended(struct selection *selection)
{
	struct pollfd *exits = selection->exits.items;
	size_t kept = 0;

	if (!selection->exits.count || poll(exits, selection->exits.count, 0) < 0)
		return;
	for (size_t i = 0; i < selection->running.count; i++) {
		struct exit_watch *watch = &selection->running.items[i];

		if (watch->fd < 0 ? exit_watch_ends_within(watch, 0) : exits[i].revents) {
			exit_watch_deinit(watch);
			continue;
		}
		exits[kept] = exits[i];
		selection->running.items[kept++] = *watch;
	}
	selection->running.count = selection->exits.count = kept;
}

void selection_update(struct selection *selection, u64 now)
{
	struct match_job *match = &selection->match;

	if (is_by_cgroup(selection->scope) && now > selection->matched_at + SECOND &&
	    !match->posted) {
		selection->matched_at = now;
		*match = (struct match_job){ { .run = match_again, .finish = finish_match },
					     selection,
					     true };
		loader_post(selection->services->loader, LANE_PROCESSES, match, &match->job);
	}
	forget_ended(selection);
}

bool selection_has_ended(const struct selection *selection)
{
	return scope_is_by_pid(selection->scope) && !selection->running.count;
}
