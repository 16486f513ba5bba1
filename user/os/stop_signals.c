#include "os/stop_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/stat.h>

#include "base/threads.h"
#include "os/procfs.h"

/* The watchdog counts its checks and not the time, during which the process may be stopped. */
#define CHECKS_PER_SECOND 10
/* After a stop signal, an output is given up when its reader has taken nothing for this long. */
#define STALL_CHECKS (2 * CHECKS_PER_SECOND)
/* After another, also when its reader is merely slow, and has held the writer up for this long. */
#define SLOW_CHECKS CHECKS_PER_SECOND
/* Longer than any wait that the main thread makes on purpose while a run ends. */
#define HANG_CHECKS (15 * CHECKS_PER_SECOND)
/* A signal that comes sooner after the first is the same request, as `timeout` sends it twice. */
#define REPEAT_TIME (500 * MILLISECOND)

/* A process has one set of signal handlers, and they can reach nothing else. */
static struct {
	_Atomic int count;
	_Atomic u64 first_at, last_at;
	_Atomic int last_number;
	sem_t arrived;
	bool caught;
} signals;

struct watched_thread {
	pid_t tid;
	u64 cpu_time;
	int checks;	  /* in a row, of this thread */
	int still_checks; /* in a row, in which it had used no CPU time */
};

static void on_stop(int number)
{
	signals.last_number = number;
	signals.last_at = clock_now();
	signals.first_at = signals.first_at ?: signals.last_at;
	signals.count++;
	sem_post(&signals.arrived);
}

/* It only has to interrupt a write, which then starts again on what its descriptor now is. */
static void on_interruption(int number UNUSED)
{
}

static void check_thread(struct watched_thread *thread, pid_t tid)
{
	u64 cpu_time = proc_own_thread_cpu_time(tid);

	if (thread->tid != tid)
		*thread = (struct watched_thread){ .tid = tid };
	thread->checks++;
	thread->still_checks = thread->cpu_time == cpu_time ? thread->still_checks + 1 : 0;
	thread->cpu_time = cpu_time;
}

/* Further writes fail, so data is known to be cut short. Messages just vanish. */
static void abandon_output(pid_t writer, int fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) == 0) {
		close(ends[0]);
		dup3(ends[1], fd, O_CLOEXEC);
		close(ends[1]);
	}
	tgkill(getpid(), writer, INTERRUPTING_SIGNAL);
}

static bool has_reader(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode);
}

/* A blocked write uses some CPU time whenever its reader takes something. */
static void check_writers(struct watched_thread *writer)
{
	bool repeated = signals.last_at > signals.first_at + REPEAT_TIME;
	AUTO_VEC pid_list threads = { 0 };

	proc_list_threads(getpid(), &threads);
	vec_for_each(tid, &threads) {
		int fd = proc_own_thread_blocked_write(*tid);

		if (fd < 0 || !has_reader(fd))
			continue;
		check_thread(writer, *tid);
		if (writer->still_checks >= STALL_CHECKS ||
		    (repeated && writer->checks >= SLOW_CHECKS))
			abandon_output(*tid, fd);
		return;
	}
	writer->tid = 0;
}

/* Only a fatal signal ends a wait for a file system that has hung. */
static _Noreturn void die_of_signal(void)
{
	sigset_t none;

	sigemptyset(&none);
	signal(signals.last_number, SIG_DFL);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	raise(signals.last_number);
	/* The first process of a container ignores that. */
	_exit(128 + signals.last_number);
}

static void *watch(void *arg UNUSED)
{
	struct watched_thread writer = { 0 }, main_thread = { 0 };

	TEMP_FAILURE_RETRY(sem_wait(&signals.arrived));
	while (main_thread.still_checks < HANG_CHECKS) {
		usleep(1000000 / CHECKS_PER_SECOND);
		check_thread(&main_thread, getpid());
		check_writers(&writer);
	}
	die_of_signal();
}

static void handle(int number, void (*handler)(int number))
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
		  NULL);
}

void stop_signals_add(int number)
{
	handle(number, on_stop);
}

void stop_signals_catch(void)
{
	struct sigaction hangup;
	pthread_t watchdog;

	if (signals.caught)
		return;
	signals.caught = true;
	sem_init(&signals.arrived, 0, 0);
	handle(INTERRUPTING_SIGNAL, on_interruption);
	if (thread_start(&watchdog, watch, NULL) == 0)
		pthread_detach(watchdog);
	stop_signals_add(SIGINT);
	stop_signals_add(SIGTERM);
	/* Under nohup, a hangup stays ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		stop_signals_add(SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int stop_signals_count(void)
{
	return signals.count;
}
