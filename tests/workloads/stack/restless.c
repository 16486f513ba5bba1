/*
 * Threads that go in and out of blocking calls all the time, so that a pause is likely to meet one.
 * Each result that an undisturbed run cannot have is printed. A line on stdin ends it.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../native/spin.h"

#define LARGE (1 << 20)

static int ends[2];

static void expect(const char *call, long result, long expected)
{
	if (result != expected)
		dprintf(STDOUT_FILENO, "%s gave %ld, errno %d\n", call, result, errno);
}

FRAME static void *poller(void *unused)
{
	int epoll = epoll_create1(0);

	for (struct epoll_event event;; spin(1))
		expect("epoll_wait", epoll_wait(epoll, &event, 1, 1), 0);
	return unused;
}

FRAME static void *writer(void *unused)
{
	static char bytes[LARGE];

	for (;; spin(1))
		expect("write", write(ends[0], bytes, LARGE), LARGE);
	return unused;
}

FRAME static void *reader(void *unused)
{
	static char bytes[LARGE];

	for (;;)
		expect("recv", recv(ends[1], bytes, LARGE, MSG_WAITALL), LARGE);
	return unused;
}

int main(void)
{
	pthread_t thread;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	pthread_create(&thread, NULL, poller, NULL);
	pthread_create(&thread, NULL, writer, NULL);
	pthread_create(&thread, NULL, reader, NULL);
	fputs("ready\n", stderr);
	getchar();
	return 0;
}
