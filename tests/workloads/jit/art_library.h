/* Loads the real libart with no VM, and has it list one dex file. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The start of art::DexFile. */
static struct {
	void *vtable;
	const char *begin;
	size_t size;
	char rest[256];
} dex;

/* Gives the library's handle, or NULL. */
static inline void *load_art(const char *library, const char *dex_path)
{
	int fd = open(dex_path, O_RDONLY);

	if (fd < 0)
		return NULL;
	dex.size = lseek(fd, 0, SEEK_END);
	dex.begin = mmap(NULL, dex.size, PROT_READ, MAP_PRIVATE, fd, 0);
	return dlopen(library, RTLD_LAZY);
}

static inline void list_dex(void *art, int loaded)
{
	void (*change)(void *thread, void *file) = dlsym(
		art, loaded ? "_ZN3art24AddNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE"
			    : "_ZN3art27RemoveNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE");

	change(NULL, &dex);
	dprintf(1, "%s %p\n", loaded ? "loaded" : "unloaded", dex.begin);
}
