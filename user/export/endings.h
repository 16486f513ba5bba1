/* What the ending of a file's name says about its format. Letter case does not matter. */
#pragma once

#include "export/export.h"

/* Each ending that selects a format in turn, and NULL after the last. */
const char *export_ending_at(size_t index);
/* The format that the ending selects, or NULL. */
const struct export_format *export_format_of_path(const char *path);

/*
 * Warns if `path` is about to get something else than its ending promises, as with "x.png". A
 * `format` of NULL stands for a recording.
 */
void export_check_ending(const char *path, const struct export_format *format);
