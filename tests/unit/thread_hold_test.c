/* What is left of a pause that met a system call, or that came too late. */
#include "unit.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "os/thread_hold.h"
#include "os/thread_watch.h"

static bool always(void *arg UNUSED)
{
	return true;
}

static void count_visit(void *visits, const struct registers *registers UNUSED)
{
	++*(int *)visits;
}

static struct thread_sighting look(pid_t pid)
{
	CLEANUP(thread_watch_deinit) struct thread_watch watch;
	struct thread_sighting seen;

	assert_int_equal(thread_watch_init(&watch, pid, pid), 0);
	assert_int_equal(thread_watch_look(&watch, &seen), 0);
	return seen;
}

/* Starts a child that exits with the result of `wait`, and returns once it blocks in `syscall`. */
static pid_t start_child(int (*wait)(int fd), long syscall, int *fd)
{
	struct thread_sighting seen;
	int ends[2];
	pid_t pid;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	pid = fork();
	if (!pid) {
		close(ends[1]);
		_exit(wait(ends[0]));
	}
	close(ends[0]);
	*fd = ends[1];
	while (seen = look(pid), !seen.is_blocked || seen.syscall != syscall)
		sched_yield();
	return pid;
}

static void finish_child(pid_t pid, int fd)
{
	int status;

	close(fd);
	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_int_equal(status, 0);
}

/* With a timeout, this call is one that the kernel does not restart. */
static int wait_in_readv(int fd)
{
	char byte;

	signal(SIGSYS, SIG_DFL); /* cmocka catches it */
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1000 },
		   sizeof(struct timeval));
	return readv(fd, &(struct iovec){ &byte, 1 }, 1) != 0;
}

static void require_unnoticed_pause(int (*wait)(int fd), long syscall)
{
	int fd, visits = 0;
	pid_t pid = start_child(wait, syscall, &fd);

	assert_int_equal(
		thread_hold_run(&(struct thread_hold){ pid, always, count_visit, &visits }), 0);
	assert_int_equal(visits, 1);
	while (!look(pid).is_blocked)
		sched_yield();
	finish_child(pid, fd);
}

TEST(a_call_that_was_just_entered_does_not_fail)
{
	/* There the call's first argument is lost, as docs/stacks.md says. */
	if (!strcmp(ARCH_NAME, "arm64") && strverscmp(gnu_get_libc_version(), "2.41") >= 0)
		skip();
	require_unnoticed_pause(wait_in_readv, SYS_readv);
}

static void ignore_signal(int number UNUSED)
{
}

static int wait_in_epoll_with_a_handler(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	signal(SIGUSR1, ignore_signal);
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	return epoll_pwait(epoll, &event, 1, -1, NULL) != 1;
}

TEST(a_wait_for_events_does_not_fail_in_a_process_with_handlers)
{
	require_unnoticed_pause(wait_in_epoll_with_a_handler, SYS_epoll_pwait);
}

static int wait_in_clone(int fd)
{
	if (!syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0))
		_exit(wait_in_readv(fd));
	return 0;
}

TEST(a_thread_that_does_not_stop_is_let_go)
{
	int fd, visits = 0;
	pid_t pid = start_child(wait_in_clone, SYS_clone, &fd);

	assert_int_equal(
		thread_hold_run(&(struct thread_hold){ pid, always, count_visit, &visits }),
		-ETIMEDOUT);
	assert_int_equal(visits, 0);
	/* The tracer's thread can be joined a moment before the kernel has detached it. */
	while (look(pid).is_traced)
		sched_yield();
	finish_child(pid, fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_that_was_just_entered_does_not_fail),
		cmocka_unit_test(a_wait_for_events_does_not_fail_in_a_process_with_handlers),
		cmocka_unit_test(a_thread_that_does_not_stop_is_let_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
