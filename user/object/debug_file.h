/* Finds the debug information that was split off from an object. All return NULL for none. */
#pragma once

#include "object/elf_file.h"

/* By build id, then by .gnu_debuglink, under one root (-1 for ours). */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, int root_fd);
/* From the servers in DEBUGINFOD_URLS, if that is set. */
struct elf_file *debug_file_download(const char *build_id);
/* The file in which dwz put what several debug files share, by `file`'s .gnu_debugaltlink. */
struct elf_file *debug_file_find_shared(const struct elf_file *file, int root_fd);
/* The XZ-compressed image in .gnu_debugdata. */
struct elf_file *debug_file_unpack(const struct elf_file *file);

/* The path that `file` gives for its dwz file, which the caller frees; NULL if it has none. */
char *debug_file_shared_name(const struct elf_file *file);
struct elf_file *debug_file_download_shared(const struct elf_file *file);

/* These two search under `root_fd`, unless that is negative, and then under our own root. */
/* The .dwp package of the object at `path`, or NULL. */
struct elf_file *debug_file_find_package(const char *path, int root_fd);
/* Offers `take` each file that may be the .dwo file `name` of that object, until it is true. */
void debug_file_find_split(const char *path, int root_fd, const char *build_folder,
			   const char *name, bool (*take)(void *arg, const struct elf_file *file),
			   void *arg);
