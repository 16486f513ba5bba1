/*
 * Labels for functions that turn up one by one, as in the output of a script. A function has its
 * bare name until a namesake is added; from then on both have what tells them apart.
 */
#pragma once

#include "export/export.h"

struct roster;

struct roster *roster_create(const struct export_options *options);
void roster_destroy(struct roster *roster);

/* An id from 1, the same for all frames of one function. The options must show the frame. */
u32 roster_add(struct roster *roster, const struct symbol *frame);
/* It may hold any bytes, and lasts until the next roster_add(). */
const char *roster_label(struct roster *roster, u32 id);
