/*
 * A library that puts a copy of another object's code in the place of its mapping, as programs do
 * to get huge pages. Preloaded, it does so at once: MOVE_TEXT="HOW PART NAME".
 *
 * HOW is the way:
 *   mremap    an anonymous copy is moved there, of which the kernel writes no record
 *   mmap      writable code is mapped there, filled, and then protected
 *   rwx       the same, but it is filled slowly and stays writable
 *   memfd     a file in memory is filled and mapped there
 *   hugetlb   the same in huge pages, which the object's segments must be aligned for
 * PART is "code", the first "half" of that, or "all" segments.
 * NAME is a part of the object's path, or "-" for the program.
 */
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)

struct request {
	const char *how, *part, *name;
};

static void *map(void *at, size_t size, int access, int flags, int fd)
{
	void *result = mmap(at, size, access, flags | (at ? MAP_FIXED : 0), fd, 0);

	if (result == MAP_FAILED)
		err(1, "mmap");
	return result;
}

/* Puts `size` bytes from `from` at `at`. */
void place_code(const char *how, char *at, const char *from, size_t size, int access)
{
	int huge = !strcmp(how, "hugetlb"), is_file = huge || !strcmp(how, "memfd");
	int fd = is_file ? memfd_create("text", huge ? MFD_HUGETLB : 0) : -1;
	size_t room = huge ? (size + HUGE_PAGE - 1) & -HUGE_PAGE : size;
	int private = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy;

	if (is_file && ftruncate(fd, (off_t)room))
		err(1, "memfd");
	copy = map(NULL, room, PROT_READ | PROT_WRITE, is_file ? MAP_SHARED : private, fd);
	memcpy(copy, from, size);
	if (!strcmp(how, "mremap")) {
		mprotect(copy, size, access);
		if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, at) != at)
			err(1, "mremap");
		return;
	}
	if (is_file) {
		map(at, room, access, MAP_PRIVATE, fd);
	} else {
		map(at, size, access | PROT_WRITE, private, -1);
		if (!strcmp(how, "rwx"))
			usleep(100000);
		memcpy(at, copy, size);
		if (!strcmp(how, "mmap"))
			mprotect(at, size, access);
	}
	munmap(copy, room);
}

static int move_object(struct dl_phdr_info *object, size_t size, void *arg)
{
	const struct request *request = arg;

	(void)size;
	if (strcmp(request->name, "-") != 0 && !strstr(object->dlpi_name, request->name))
		return 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) segment = object->dlpi_phdr[i];
		size_t start = (object->dlpi_addr + segment.p_vaddr) & -PAGE;
		size_t end = object->dlpi_addr + segment.p_vaddr + segment.p_memsz;
		size_t pages = (end - start + PAGE - 1) / PAGE;
		int access = PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0) |
			     (segment.p_flags & PF_W ? PROT_WRITE : 0);

		if (!strcmp(request->part, "half"))
			pages = (pages + 1) / 2;
		if (segment.p_type == PT_LOAD &&
		    (access & PROT_EXEC || !strcmp(request->part, "all")))
			place_code(request->how, (char *)start, (char *)start, pages * PAGE,
				   access);
	}
	return 1;
}

void move_text(const char *how, const char *part, const char *name)
{
	if (!dl_iterate_phdr(move_object, &(struct request){ how, part, name }))
		errx(1, "%s is not loaded", name);
}

__attribute__((constructor)) static void move_at_start(void)
{
	char how[16], part[16], name[64];

	if (sscanf(getenv("MOVE_TEXT") ?: "", "%15s %15s %63s", how, part, name) == 3)
		move_text(how, part, name);
}
