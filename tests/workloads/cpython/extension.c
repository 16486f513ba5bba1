/* Native frames between Python ones. It uses no header, so one build serves every release. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../native/spin.h"

void *PyObject_CallNoArgs(void *callable);
void Py_DecRef(void *object);
void *PyThreadState_Swap(void *thread);
void *PyThreadState_Get(void);
void *Py_NewInterpreter(void);
int PyRun_SimpleStringFlags(const char *source, void *flags);

FRAME static void native_inner(void *callable)
{
	Py_DecRef(PyObject_CallNoArgs(callable));
}

FRAME void native_outer(void *callable, int times)
{
	while (times--)
		native_inner(callable);
}

FRAME void native_spin(int milliseconds)
{
	spin(milliseconds);
}

FRAME static void *native_thread(void *callback)
{
	for (;;)
		((void (*)(void))callback)();
	return NULL;
}

/* A thread that Python did not start: it has a new thread state for every call. */
void start_native_thread(void *callback)
{
	pthread_t thread;

	pthread_create(&thread, NULL, native_thread, callback);
}

FRAME void native_subinterpreter(const char *source)
{
	void *first = PyThreadState_Get();

	Py_NewInterpreter();
	PyRun_SimpleStringFlags(source, NULL);
	PyThreadState_Swap(first);
}

/* As swapping would: shared memory keeps its bytes when it is taken out of the page tables. */
int page_out(char *address)
{
	size_t size = getpagesize();
	char *page = address - (size_t)address % size;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return copy == MAP_FAILED ||
	       mremap(memcpy(copy, page, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page) !=
		       page ||
	       madvise(page, size, MADV_DONTNEED);
}
