#include "object/system_libc.h"

#include <limits.h>

#include "arch/probe_points.h"
#include "object/elf_file.h"
#include "os/files.h"

char *system_libc_path(void)
{
	AUTO_FREE char *folders = xdup_string(arch_library_folders), *linker = system_linker_path();

	if (linker && strstr(linker, "/ld-musl-"))
		return TAKE(linker);
	for (char *rest = folders, *folder; (folder = strtok_r(NULL, ":", &rest));) {
		AUTO_FREE char *path = xformat("%s/libc.so.6", folder);

		if (access(path, R_OK) == 0)
			return TAKE(path);
	}
	return NULL;
}

/* Every system has a shell, and that names its dynamic linker. */
char *system_linker_path(void)
{
	AUTO(elf_file) struct elf_file *shell = NULL;
	int fd = file_open_regular("/bin/sh");
	const Elf64_Phdr *name;

	if (fd < 0 || elf_file_open(fd, &shell))
		return NULL;
	name = elf_file_segment(shell, PT_INTERP);
	if (!name)
		return NULL;
	return (char *)elf_file_load(shell, name->p_offset, MIN(name->p_filesz, PATH_MAX)).data;
}
