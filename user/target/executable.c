#include "target/executable.h"

#define DELETED " (deleted)"

static char *file_name(const char *path)
{
	const char *name = strrchr(path, '/') + 1;

	return xdup(name, strlen(name) - (ends_with(name, DELETED) ? strlen(DELETED) : 0));
}

/* NULL unless it is among the mappings, since after an exec /proc shows the next image's file. */
static char *name_from_proc(const struct process *process)
{
	AUTO_FREE char *path = process->ended_at ? NULL : proc_program_path(process->pid);
	AUTO_FREE char *name = NULL;

	if (!path || *path != '/')
		return NULL;
	name = file_name(path);
	vec_for_each(mapping, &process->mappings) {
		AUTO_FREE char *mapped = *mapping->path == '/' ? file_name(mapping->path) : NULL;

		if (mapped && !strcmp(mapped, name))
			return TAKE(name);
	}
	return NULL;
}

/* An exec maps the program first. Where that was not seen, it lies below its libraries. */
static char *name_from_mappings(const struct process *process)
{
	const struct mapping *first = NULL;

	vec_for_each(mapping, &process->mappings)
		if (*mapping->path == '/' && (!first || mapping->mapped_at < first->mapped_at))
			first = mapping;
	return first ? file_name(first->path) : NULL;
}

char *process_executable_name(const struct process *process)
{
	return name_from_proc(process) ?: name_from_mappings(process);
}
