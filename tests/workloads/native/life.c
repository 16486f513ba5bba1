/*
 * life STEP...: does one thing after another that changes a process, and spins after each.
 *
 *   spin MS             in this thread
 *   threads MS          in each of three new threads
 *   orphan MS           in a new thread, after the main thread has exited
 *   fork MS             in a child, which does not exec
 *   load LIBRARY        dlopen
 *   call MS             in each library that is loaded
 *   unload              dlclose them all
 *   rename FROM TO
 *   name NAME           gives the process that name
 *   storm               maps and unmaps code, more often than a ring of perf records can hold
 *   wait                print "ready" and read a line
 *   exec PROGRAM ARG...
 *   spawn N PROGRAM ARG...    N times, one after another
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static void *libraries[8];
static int library_count;

FRAME static void *in_thread(void *milliseconds)
{
	pthread_setname_np(pthread_self(), "worker");
	spin(atol(milliseconds));
	return NULL;
}

FRAME static void run_threads(char *milliseconds)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, in_thread, milliseconds);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

FRAME static void leave_orphan(char *milliseconds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, milliseconds);
	pthread_exit(NULL);
}

FRAME static void in_child(long milliseconds)
{
	if (fork() == 0) {
		spin(milliseconds);
		_exit(0);
	}
	wait(NULL);
}

FRAME static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	libraries[library_count++] = library;
}

FRAME static void call_libraries(long milliseconds)
{
	for (int i = 0; i < library_count; i++)
		((void (*)(long))dlsym(libraries[i], "plugin_entry"))(milliseconds);
}

FRAME static void unload(void)
{
	while (library_count)
		dlclose(libraries[--library_count]);
}

FRAME static void storm(void)
{
	for (int i = 0; i < 8000; i++)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

FRAME static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

FRAME static void become(char **command)
{
	execv(command[0], command);
	err(1, "%s", command[0]);
}

FRAME static _Noreturn void spawn(int count, char **command)
{
	while (count--) {
		if (fork() == 0)
			become(command);
		wait(NULL);
	}
	exit(0);
}

int main(int argc, char **argv)
{
	for (char **word = argv + 1; word < argv + argc;) {
		const char *step = *word++;

		if (!strcmp(step, "spin"))
			spin(atol(*word++));
		else if (!strcmp(step, "threads"))
			run_threads(*word++);
		else if (!strcmp(step, "orphan"))
			leave_orphan(*word++);
		else if (!strcmp(step, "fork"))
			in_child(atol(*word++));
		else if (!strcmp(step, "load"))
			load(*word++);
		else if (!strcmp(step, "call"))
			call_libraries(atol(*word++));
		else if (!strcmp(step, "unload"))
			unload();
		else if (!strcmp(step, "rename") && rename(word[0], word[1]) == 0)
			word += 2;
		else if (!strcmp(step, "name"))
			pthread_setname_np(pthread_self(), *word++);
		else if (!strcmp(step, "storm"))
			storm();
		else if (!strcmp(step, "wait"))
			await_line();
		else if (!strcmp(step, "exec"))
			become(word);
		else if (!strcmp(step, "spawn"))
			spawn(atoi(word[0]), word + 1);
		else
			errx(2, "cannot %s", step);
	}
	return 0;
}
