#include "engine/selection.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"
#include "os/process_list.h"

/* Only a family that forks faster than it can be listed uses these up. */
#define DESCENDANT_ROUNDS 32

static bool is_by_pid(const struct scope *scope)
{
	return scope->kind == SCOPE_PIDS || scope->kind == SCOPE_COMMAND;
}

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

static void watch_process(struct selection *selection, pid_t pid, int pidfd)
{
	vec_push(&selection->pids, pid);
	vec_push(&selection->pidfds, { .fd = pidfd, .events = POLLIN });
}

static int add_process(struct selection *selection, pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0)
		return log_failure(-errno,
				   "no such process: %d (%m); `ps -e` lists the running ones", pid);
	watch_process(selection, pid, pidfd);
	return 0;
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

static void target_cgroups(const struct selection *selection)
{
	kernel_target_cgroups(selection->services->kernel, selection->cgroups.subsystem,
			      selection->cgroups.ids.items, selection->cgroups.ids.count);
}

/*
 * The kernel follows the forks of a process from the moment that it is a target. One that is not
 * yet may fork after it was listed, so the list is read until it has nothing new.
 */
static int add_descendants(struct selection *selection, struct tracker *tracker)
{
	struct kernel *kernel = selection->services->kernel;
	size_t known = 0;

	for (int round = 0; round < DESCENDANT_ROUNDS && known != selection->pids.count; round++) {
		AUTO_VEC process_list descendants = { 0 };

		known = selection->pids.count;
		process_list_descendants(&selection->pids, &descendants);
		vec_for_each(process, &descendants) {
			int pidfd, err;

			if (kernel_targets_pid(kernel, process->pid))
				continue;
			pidfd = pidfd_open(process->pid, 0);
			if (pidfd < 0 && errno == EMFILE)
				return log_failure(
					-errno, "cannot watch all children: %m; raise `ulimit -n`");
			if (pidfd < 0)
				continue;
			watch_process(selection, process->pid, pidfd);
			err = tracker_follow(tracker, process->pid);
			if (err)
				return err;
			kernel_target_pid(kernel, process->pid);
		}
	}
	return 0;
}

int selection_apply(struct selection *selection, struct tracker *tracker, int epoll_fd)
{
	struct kernel *kernel = selection->services->kernel;
	struct control *control = kernel_control(kernel);
	int err = 0;

	if (!is_by_pid(selection->scope)) {
		control->filter = is_by_cgroup(selection->scope) ? FILTER_CGROUPS : FILTER_ALL;
		target_cgroups(selection);
		return tracker_follow(tracker, 0);
	}
	control->launched_pid = selection->launch.pid;
	vec_for_each(pid, &selection->pids) {
		err = tracker_follow(tracker, *pid);
		if (err)
			return err;
		if (!selection->launch.pid)
			kernel_target_pid(kernel, *pid);
	}
	if (selection->scope->children && !selection->launch.pid)
		err = add_descendants(selection, tracker);
	vec_for_each(pidfd, &selection->pidfds)
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pidfd->fd,
			  &(struct epoll_event){ .events = EPOLLIN });
	return err;
}

void selection_deinit(struct selection *selection)
{
	launch_finish(&selection->launch);
	vec_for_each(pidfd, &selection->pidfds)
		close(pidfd->fd);
	vec_free(&selection->pidfds);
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

void selection_update(struct selection *selection, u64 now)
{
	struct match_job *match = &selection->match;
	size_t kept = 0;

	if (is_by_cgroup(selection->scope) && now > selection->matched_at + SECOND &&
	    !match->posted) {
		selection->matched_at = now;
		*match = (struct match_job){ { .run = match_again, .finish = finish_match },
					     selection,
					     true };
		loader_post(selection->services->loader, LANE_PROCESSES, match, &match->job);
	}
	if (!selection->pidfds.count ||
	    poll(selection->pidfds.items, selection->pidfds.count, 0) <= 0)
		return;
	vec_for_each(pidfd, &selection->pidfds) {
		if (pidfd->revents)
			close(pidfd->fd);
		else
			selection->pidfds.items[kept++] = *pidfd;
	}
	selection->pidfds.count = kept;
}

bool selection_has_ended(const struct selection *selection)
{
	return is_by_pid(selection->scope) && !selection->pidfds.count;
}
