/*
 * A JIT that puts new code at one address every 300 ms of CPU time. `code N` is only ever called by
 * caller_N, so a stack shows by itself whether it is named right. Only the code of `perf-map` keeps
 * a frame pointer. That of `bare-perf-map` has no layout either, and stays.
 *
 *   toy perf-map|bare-perf-map|gdb [ROUNDS]
 *   toy jitdump|jitdump-tsc FILE [ROUNDS]
 */
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "formats.h"

#define PERIOD 300000000
#define CPU CLOCK_THREAD_CPUTIME_ID

volatile struct gdb_descriptor __jit_debug_descriptor = { .version = 1 };

static void *code;
static FILE *out;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* A frame pointer here is what a walk would take for that of code which has none. */
#define CALLER(n)                                                                                  \
	__attribute__((noipa)) static void caller_##n(void)                                        \
	{                                                                                          \
		__asm__ volatile("" : : "r"(__builtin_frame_address(0)));                          \
		for (uint64_t end = now(CPU) + PERIOD; now(CPU) < end;)                            \
			((void (*)(void))code)();                                                  \
	}
CALLER(0)
CALLER(1)
CALLER(2)

/* The entry and the file stay where they were, as they do when malloc gives back what was freed. */
static void register_with_gdb(const char *name, size_t size)
{
	static struct symfile file;
	static struct gdb_entry entry = { .file = &file, .size = sizeof(file) };

	__jit_debug_descriptor.first = NULL;
	__jit_debug_descriptor.action = 2;
	__sync_synchronize();
	make_symfile(&file, name, (uintptr_t)code, size, FRAME);
	__sync_synchronize();
	__jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &entry;
	__jit_debug_descriptor.action = 1;
}

static void compile(const char *mode, int number)
{
	bool framed = !strcmp(mode, "perf-map");
	size_t size = (framed ? sizeof(with_pointer) : sizeof(without_pointer)) - 1;
	uintptr_t start = (uintptr_t)code;
	char name[16];

	snprintf(name, sizeof(name), "code %d", number);
	memcpy(code, framed ? with_pointer : without_pointer, size);
	__builtin___clear_cache(code, (char *)code + size);
	if (strstr(mode, "perf-map")) {
		fprintf(out, "%lx %zx %s\n", start, size, name);
	} else if (out) {
		dump_lines(out, start, "toy.src", 10, start, start + 4);
		dump_unwinding(out, size, FRAME);
		dump_load(out, strcmp(mode, "jitdump") ? read_cycles() : now(CLOCK_MONOTONIC), name,
			  start, code, size);
	} else {
		register_with_gdb(name, size);
	}
	fflush(out);
}

int main(int argc, char **argv)
{
	static void (*const callers[])(void) = { caller_0, caller_1, caller_2 };
	const char *mode = argc > 1 ? argv[1] : "perf-map";
	bool jitdump = !strncmp(mode, "jitdump", 7);
	long rounds = argc > 2 + jitdump ? strtol(argv[2 + jitdump], NULL, 10) : -1;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (strcmp(mode, "gdb") != 0 && !(out = fopen(jitdump ? argv[2] : path, "w+")))
		return 1;
	if (jitdump) {
		dump_header(out, strcmp(mode, "jitdump") != 0);
		fflush(out);
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) ==
		    MAP_FAILED)
			return 1;
	}
	code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	for (long round = 0; round != rounds; round++) {
		compile(mode, (int)(round % 3));
		if (!round)
			dprintf(1, "ready %d %p\n", getpid(), code);
		do
			callers[round % 3]();
		while (!strcmp(mode, "bare-perf-map"));
	}
	return 0;
}
