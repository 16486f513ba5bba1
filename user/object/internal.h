/* The inside of an object, shared by the files of this folder. */
#pragma once

#include <pthread.h>

#include "object/elf_file.h"
#include "object/object.h"

struct object {
	pthread_mutex_t lock;
	char *path;
	struct elf_file *file;
	struct elf_file *debug;	       /* the separate debug file, or NULL */
	struct elf_file *shared_debug; /* what dwz took out of its DWARF, or NULL */
	int root_fd; /* the target's, if split DWARF may have to be found there; or -1 */
	bool asked_debuginfod;
	bool silent, warned, told_of_lines;

	/* All that follows is read when first needed, and freed by object_trim(). */
	struct elf_file *mini; /* the image in .gnu_debugdata */
	struct symbols *symbols;
	struct lines *lines;
	struct golang *golang;
	VEC(struct address_range) functions; /* the FDEs, sorted */
	VEC(struct address_range) derived;   /* the functions found in code without FDEs, sorted */
	bool tried_mini, tried_lines, tried_golang, tried_functions, tried_derived;
};

/* The image in .gnu_debugdata, or NULL. */
struct elf_file *object_mini_file(struct object *object);

/* Go's table of functions, or NULL. */
struct golang *object_golang(struct object *object);

/* The start of the first FDE after an address, or ~0. */
u64 object_next_function(struct object *object, u64 address);
/* As object_function_bounds(), for code that has no FDE. */
bool object_derived_bounds(struct object *object, u64 address, struct address_range *bounds);
