/* A source file as it is now, for `annotate`. */
#pragma once

#include "base/symbol.h"

/* It has no lines if it was not found. */
struct source_file {
	char *path;	   /* at which it was found */
	VEC(char *) lines; /* with spaces for tabs, and cut if they are long */
	u64 fingerprint;   /* as source_fingerprint() gives it */
	u64 modified_at;   /* of its content, on the wall clock */
	u64 replaced_at;   /* of its inode, which nobody can set back */
};

struct source_search {
	const char *path; /* as source_path() gives it */
	const char *const *folders;
	size_t folder_count;
	u64 fingerprint; /* a file that has this one is preferred; 0 if it is not known */
};

void source_file_init(struct source_file *file, const struct source_search *search);
void source_file_deinit(struct source_file *file);

/* Lines count from 1. One that the file does not have is "". */
const char *source_file_line(const struct source_file *file, u64 line);
