/* Recognises the files that are most often mistaken for a recording. */
#pragma once

#include "types.h"

/* Both are phrases for a message. */
struct foreign_file {
	const char *what;   /* "an SVG picture" */
	const char *reader; /* "a browser" */
};

/* By the first bytes of a file. NULL if they are not known. */
const struct foreign_file *foreign_file_of(const void *start, size_t size);
