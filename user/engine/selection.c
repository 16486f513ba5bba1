#include "engine/selection.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"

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

static int add_process(struct selection *selection, pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0)
		return log_failure(-errno,
				   "no such process: %d (%m); `ps -e` lists the running ones", pid);
	vec_push(&selection->pids, pid);
	vec_push(&selection->pidfds, pidfd);
	return 0;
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
	vec_for_each(given, &scope->pids) {
		pid_t pid;
		int err = subject_check_pid(*given, &pid) ?: add_process(selection, pid);

		if (err)
			return err;
	}
	return 0;
}

static void target_cgroups(const struct selection *selection)
{
	kernel_target_cgroups(selection->services->kernel, selection->cgroups.subsystem,
			      selection->cgroups.ids.items, selection->cgroups.ids.count);
}

int selection_apply(struct selection *selection, struct tracker *tracker, int epoll_fd)
{
	struct kernel *kernel = selection->services->kernel;
	struct control *control = kernel_control(kernel);

	if (!is_by_pid(selection->scope)) {
		control->filter = is_by_cgroup(selection->scope) ? FILTER_CGROUPS : FILTER_ALL;
		target_cgroups(selection);
		return tracker_follow(tracker, 0);
	}
	control->launched_pid = selection->launch.pid;
	vec_for_each(pidfd, &selection->pidfds)
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, *pidfd,
			  &(struct epoll_event){ .events = EPOLLIN });
	vec_for_each(pid, &selection->pids) {
		int err = tracker_follow(tracker, *pid);

		if (err)
			return err;
		if (!selection->launch.pid)
			kernel_target_pid(kernel, *pid);
	}
	return 0;
}

void selection_deinit(struct selection *selection)
{
	launch_finish(&selection->launch);
	vec_for_each(pidfd, &selection->pidfds)
		close(*pidfd);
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
	vec_for_each(pidfd, &selection->pidfds) {
		if (poll(&(struct pollfd){ .fd = *pidfd, .events = POLLIN }, 1, 0) > 0)
			close(*pidfd);
		else
			selection->pidfds.items[kept++] = *pidfd;
	}
	selection->pidfds.count = kept;
}

bool selection_has_ended(const struct selection *selection)
{
	return is_by_pid(selection->scope) && !selection->pidfds.count;
}
