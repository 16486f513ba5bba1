/* Tells the user of the target's children that a run left out. */
#pragma once

#include "profile/profile.h"

/* For a run that still goes on. It fits a line of a terminal. The caller frees it. */
char *children_note_so_far(const struct unsampled_children *children);
/* Logs a warning, if the run left out children that are worth telling of. */
void children_warn(const struct profile *profile);
