/*
 * Each thread waits two seconds in one system call, again and again until a line comes. After each
 * wait it prints the call's name, its result, errno, the seconds that it took, and how many of
 * those were spent in line for a CPU.
 */
#include <err.h>
#include <errno.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The kernel rounds the timeouts of sockets up, but one of this length by less than 5%. */
#define SECONDS 2
#define LARGE (1 << 20)

/* What one wait uses. Its descriptors are closed afterwards. */
struct wait {
	int near, far;
	char bytes[8];
	struct iovec vector;
	struct mmsghdr message;
	struct sockaddr_in address;
	int queued;
};

static const struct timespec timeout = { SECONDS, 0 };
static char large[LARGE], drained[LARGE];
static atomic_bool finishing;

static void set_timeouts(int fd)
{
	struct timeval time = { SECONDS, 0 };

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)))
		err(1, "setsockopt");
}

static void open_pair(struct wait *wait)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		err(1, "socketpair");
	wait->near = ends[0];
	wait->far = ends[1];
}

static void open_empty(struct wait *wait)
{
	open_pair(wait);
	set_timeouts(wait->near);
}

static void open_full(struct wait *wait)
{
	open_empty(wait);
	while (send(wait->near, large, 1024, MSG_DONTWAIT) > 0)
		;
}

static void open_half_sent(struct wait *wait)
{
	open_pair(wait);
	send(wait->far, large, sizeof(wait->bytes) / 2, 0);
}

static void open_pipe(struct wait *wait)
{
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	wait->far = ends[0];
	wait->near = ends[1];
}

static void open_epoll(struct wait *wait)
{
	wait->near = epoll_create1(0);
}

/* Where io_uring is forbidden, the call fails at once, and the test leaves it out. */
static void open_ring(struct wait *wait)
{
	wait->near = syscall(SYS_io_uring_setup, 2, &(struct io_uring_params){ 0 });
}

/* One connection fills the listener's queue, so that it ignores the next. */
static void open_busy_listener(struct wait *wait)
{
	struct sockaddr *address = (struct sockaddr *)&wait->address;
	socklen_t size = sizeof(wait->address);

	wait->address.sin_family = AF_INET;
	wait->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	wait->far = socket(AF_INET, SOCK_STREAM, 0);
	wait->queued = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(wait->far, address, size) || listen(wait->far, 0) ||
	    getsockname(wait->far, address, &size) || connect(wait->queued, address, size))
		err(1, "cannot fill a listener");
	poll(&(struct pollfd){ .fd = wait->far, .events = POLLIN }, 1, -1);
	wait->near = socket(AF_INET, SOCK_STREAM, 0);
	set_timeouts(wait->near);
}

/* These two end the calls that have no timeout. */
static void *drain_later(void *wait)
{
	nanosleep(&timeout, NULL);
	while (read(((struct wait *)wait)->far, drained, LARGE) > 0)
		;
	return NULL;
}

static void *send_rest_later(void *wait)
{
	nanosleep(&timeout, NULL);
	send(((struct wait *)wait)->far, large, 4, MSG_NOSIGNAL);
	return NULL;
}

static long enter_ring(int ring)
{
	struct io_uring_getevents_arg arg = { .ts = (uintptr_t)&timeout };

	return syscall(SYS_io_uring_enter, ring, 0, 1,
		       IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &arg, sizeof(arg));
}

/* X(name, what prepares it, what ends it, the call) */
#define CALLS(X)                                                                                   \
	X(epoll_wait, open_epoll, NULL, epoll_wait(w->near, (void *)drained, 1, SECONDS * 1000))   \
	X(recv, open_empty, NULL, recv(w->near, w->bytes, sizeof(w->bytes), 0))                    \
	X(readv, open_empty, NULL, readv(w->near, &w->vector, 1))                                  \
	X(recvmmsg, open_empty, NULL, recvmmsg(w->near, &w->message, 1, 0, NULL))                  \
	X(send, open_full, NULL, send(w->near, w->bytes, sizeof(w->bytes), 0))                     \
	X(write, open_full, NULL, write(w->near, w->bytes, sizeof(w->bytes)))                      \
	X(sendmsg, open_full, NULL, sendmsg(w->near, &w->message.msg_hdr, 0))                      \
	X(connect, open_busy_listener, NULL,                                                       \
	  connect(w->near, (struct sockaddr *)&w->address, sizeof(w->address)))                    \
	X(io_uring, open_ring, NULL, enter_ring(w->near))                                          \
	X(large_write, open_pipe, drain_later, write(w->near, large, LARGE))                       \
	X(recv_all, open_half_sent, send_rest_later,                                               \
	  recv(w->near, w->bytes, sizeof(w->bytes), MSG_WAITALL))                                  \
	X(futex, NULL, NULL, syscall(SYS_futex, &w->near, FUTEX_WAIT_PRIVATE, w->near, &timeout))  \
	X(sleep, NULL, NULL, nanosleep(&timeout, NULL))                                            \
	X(poll, open_empty, NULL,                                                                  \
	  poll(&(struct pollfd){ .fd = w->near, .events = POLLIN }, 1, SECONDS * 1000))

#define X(name, prepare, end, call)                                                                \
	static long in_##name(struct wait *w __attribute__((unused)))                              \
	{                                                                                          \
		return call;                                                                       \
	}
CALLS(X)
#undef X

static const struct call {
	const char *name;
	void (*prepare)(struct wait *wait);
	void *(*end)(void *wait);
	long (*make)(struct wait *wait);
} calls[] = {
#define X(name, prepare, end, call) { #name, prepare, end, in_##name },
	CALLS(X)
#undef X
};

#define CALL_COUNT (sizeof(calls) / sizeof(calls[0]))

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* How long this thread has waited for a CPU, which is the machine's doing and not the call's. */
static double seconds_queued(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	double queued;

	if (!file || fscanf(file, "%*f %lf", &queued) != 1)
		err(1, "cannot read schedstat");
	fclose(file);
	return queued / 1e9;
}

struct ending {
	const struct call *call;
	struct wait *wait;
	double queued;
};

static void *end_call(void *arg)
{
	struct ending *ending = arg;

	ending->call->end(ending->wait);
	ending->queued = seconds_queued();
	return NULL;
}

static void wait_once(const struct call *call)
{
	struct wait wait = { .near = -1, .far = -1, .queued = -1 };
	struct ending ending = { call, &wait, 0 };
	double queued, seconds;
	pthread_t ender;
	long result;
	int error;

	wait.vector = (struct iovec){ wait.bytes, sizeof(wait.bytes) };
	wait.message.msg_hdr = (struct msghdr){ .msg_iov = &wait.vector, .msg_iovlen = 1 };
	if (call->prepare)
		call->prepare(&wait);
	queued = seconds_queued();
	seconds = seconds_now();
	if (call->end)
		pthread_create(&ender, NULL, end_call, &ending);
	result = call->make(&wait);
	error = result < 0 ? errno : 0;
	seconds = seconds_now() - seconds;
	queued = seconds_queued() - queued;
	close(wait.near);
	if (call->end)
		pthread_join(ender, NULL);
	close(wait.far);
	close(wait.queued);
	printf("%s %ld %s %.4f %.4f\n", call->name, result, error ? strerrorname_np(error) : "-",
	       seconds, queued + ending.queued);
	if (error == EBADF || error == ENOSYS || error == EPERM)
		pthread_exit(NULL);
}

static void *repeat(void *call)
{
	pthread_setname_np(pthread_self(), ((struct call *)call)->name);
	do
		wait_once(call);
	while (!finishing);
	return NULL;
}

int main(void)
{
	pthread_t threads[CALL_COUNT];

	for (size_t i = 0; i < CALL_COUNT; i++)
		pthread_create(&threads[i], NULL, repeat, (void *)&calls[i]);
	fputs("ready\n", stderr);
	getchar();
	finishing = 1;
	for (size_t i = 0; i < CALL_COUNT; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
