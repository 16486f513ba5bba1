#include "os/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "os/exit_watch.h"

#define GRACE_MS 3000

/* Before Linux 5.11, libbpf raises this limit at its first call. A command must not inherit that.
 */
static struct rlimit memlock_at_start;

__attribute__((constructor)) static void note_memlock(void)
{
	getrlimit(RLIMIT_MEMLOCK, &memlock_at_start);
}

static _Noreturn void run_child(int link, char *const *command, enum launch_streams streams)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(link, &go, 1)) != 1)
		_exit(1);
	if (streams == STREAMS_NO_STDOUT)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (streams == STREAMS_NULL) {
		int null = open("/dev/null", O_RDWR | O_CLOEXEC);

		for (int fd = 0; fd <= STDERR_FILENO && null >= 0; fd++)
			dup2(null, fd);
	}
	setrlimit(RLIMIT_MEMLOCK, &memlock_at_start);
	execvp(command[0], command);
	send(link, &errno, sizeof(errno), MSG_NOSIGNAL);
	_exit(errno == ENOENT ? 127 : 126);
}

int launch_init(struct launch *launch, char *const *command, enum launch_streams streams)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return log_failure(-errno, "cannot start %s: %m", command[0]);

	AUTO_CLOSE int ours = ends[0], theirs = ends[1];

	pid = fork();
	if (pid < 0)
		return log_failure(-errno, "cannot start %s: %m", command[0]);
	if (pid == 0) {
		close(ours);
		run_child(theirs, command, streams);
	}
	*launch = (struct launch){ .pid = pid, .link = take_fd(&ours), .program = command[0] };
	return 0;
}

int launch_release(struct launch *launch)
{
	AUTO_CLOSE int link = take_fd(&launch->link);
	int error = 0;

	send(link, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(link, &error, sizeof(error))) != sizeof(error))
		return 0;
	return log_failure(-error, "cannot run %s: %s; check its name, PATH and mode",
			   launch->program, strerror(error));
}

void launch_finish(struct launch *launch)
{
	bool asked_to_end;
	int status = 0;

	if (!launch->pid)
		return;

	CLEANUP(exit_watch_deinit) struct exit_watch watch;

	exit_watch_init(&watch, launch->pid);
	if (launch->link >= 0)
		close(take_fd(&launch->link));
	asked_to_end = !exit_watch_ends_within(&watch, 0);
	if (asked_to_end) {
		kill(launch->pid, SIGTERM);
		if (!exit_watch_ends_within(&watch, GRACE_MS))
			log_warning("%s (pid %d) goes on after SIGTERM", launch->program,
				    launch->pid);
	}
	if (waitpid(launch->pid, &status, WNOHANG) > 0 && !asked_to_end)
		launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	launch->pid = 0;
}
