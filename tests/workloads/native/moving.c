/*
 * moving MOVER LIBRARY STEP...: spins in the library, and changes what lies behind its code or the
 * program's. MOVER is move_text.so, which explains HOW, PART and NAME.
 *
 *   spin MS
 *   move HOW PART NAME
 *   fork                  the child takes the remaining steps
 *   overlay HOW OTHER     the page of the library's code becomes a copy of another library's,
 *                         and the thread is named "overlaid"
 *   reserve               the mover's code makes way for empty memory, whose address is printed
 *   wait                  print "ready" and read a line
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

static void *find(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW);

	if (!handle)
		errx(1, "%s", dlerror());
	return dlsym(handle, name);
}

static char *page_of(void *code)
{
	return (char *)((unsigned long)code & -4096UL);
}

FRAME static void call_library(void (*entry)(long), long milliseconds)
{
	entry(milliseconds);
}

int main(int argc, char **argv)
{
	void (*move)(const char *, const char *, const char *) = find(argv[1], "move_text");
	void (*place)(const char *, char *, char *, size_t, int) = find(argv[1], "place_code");
	void *entry = find(argv[2], "plugin_entry");

	for (char **word = argv + 3; word < argv + argc;) {
		const char *step = *word++;

		if (!strcmp(step, "spin")) {
			call_library(entry, atol(*word++));
		} else if (!strcmp(step, "move")) {
			move(word[0], word[1], word[2]);
			word += 3;
		} else if (!strcmp(step, "overlay")) {
			place(word[0], page_of(entry), page_of(find(word[1], "plugin_entry")), 4096,
			      PROT_READ | PROT_EXEC);
			pthread_setname_np(pthread_self(), "overlaid");
			word += 2;
		} else if (!strcmp(step, "reserve")) {
			dprintf(1, "reserved %p\n",
				mmap(page_of(move), 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
		} else if (!strcmp(step, "fork") && fork()) {
			return wait(NULL) < 0;
		} else if (!strcmp(step, "wait")) {
			dprintf(1, "ready\n");
			getchar();
		}
	}
	return 0;
}
