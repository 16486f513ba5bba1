/*
 * A JIT that describes far more code than it has, and then runs the one function that it described
 * last, `hot`. An earlier description of that address, `stale`, must never name a sample.
 *
 *   flood perf-map|jitdump|gdb COUNT FOLDER
 *
 * Holes, and jitdump records of the largest size, bring each file close to the limit of 4 GiB.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "formats.h"

#define FILE_LIMIT (4LL << 30)
#define RECORD_LIMIT (64 << 20)
#define ELSEWHERE 0x200000000000ULL /* where the rest of the code is said to be */

volatile struct gdb_descriptor __jit_debug_descriptor = { .version = 1 };
static FILE *out;

static void write_line(const char *name, uint64_t start)
{
	fprintf(out, "%lx %zx %s\n", start, sizeof(with_pointer) - 1, name);
}

static void write_records(const char *name, uint64_t start)
{
	size_t size = sizeof(without_pointer) - 1;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	dump_lines(out, start, "flood.src", 10, start, start + 4);
	dump_unwinding(out, size, FRAME);
	dump_load(out, now.tv_sec * 1000000000ULL + now.tv_nsec, name, start, without_pointer,
		  size);
}

static void list_symfile(const char *name, uint64_t start)
{
	struct {
		struct gdb_entry entry;
		struct symfile file;
	} *both = malloc(sizeof(*both));

	make_symfile(&both->file, name, start, sizeof(without_pointer) - 1, FRAME);
	both->entry = (struct gdb_entry){ __jit_debug_descriptor.first, NULL, &both->file,
					  sizeof(both->file) };
	if (both->entry.next)
		both->entry.next->previous = &both->entry;
	__sync_synchronize();
	__jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &both->entry;
	__jit_debug_descriptor.action = 1;
}

/* Lines and loads in turn, whose bodies are holes. */
static void write_largest_records(void)
{
	for (int i = 0; ftell(out) + RECORD_LIMIT < FILE_LIMIT - 4096; i++) {
		long end = ftell(out) + RECORD_LIMIT;

		dump_record(out, i % 2 ? 0 : 2, RECORD_LIMIT - 16, 0);
		PUT(out, uint64_t, 0, 0, ELSEWHERE / 2, RECORD_LIMIT - 64, 0);
		fseek(out, end, SEEK_SET);
	}
	/* This one takes the last lines, if no load has. */
	write_records("filler", ELSEWHERE);
}

static bool open_file(bool jitdump, const char *folder)
{
	char path[4096];

	if (jitdump)
		snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());
	else
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	out = fopen(path, "w+");
	if (!out || !jitdump)
		return out;
	dump_header(out, 0);
	fflush(out);
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
	bool map = argc == 4 && !strcmp(argv[1], "perf-map");
	bool jitdump = argc == 4 && !strcmp(argv[1], "jitdump");
	void (*describe)(const char *, uint64_t) = map	     ? write_line
						   : jitdump ? write_records
							     : list_symfile;
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char name[256];

	if (argc != 4 || ((map || jitdump) && !open_file(jitdump, argv[3])))
		return 2;
	memcpy(code, map ? with_pointer : without_pointer,
	       map ? sizeof(with_pointer) : sizeof(without_pointer));
	__builtin___clear_cache(code,
				(char *)code + sizeof(with_pointer) + sizeof(without_pointer));
	describe("stale", (uintptr_t)code);
	for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++) {
		snprintf(name, sizeof(name), "%-*ld.", map ? 200 : 50, i);
		describe(name, ELSEWHERE + i * 512);
	}
	if (map)
		fseek(out, FILE_LIMIT - 4096, SEEK_SET);
	else if (jitdump)
		write_largest_records();
	describe("hot", (uintptr_t)code);
	fflush(out);
	dprintf(1, "ready\n");
	for (;;)
		((void (*)(void))code)();
}
