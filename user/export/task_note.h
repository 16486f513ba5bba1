/* Tells the user of parked tasks that a run left out, or read only in part. */
#pragma once

#include "profile/profile.h"

/* Logs one sentence, if there is something to tell. */
void task_note_log(const struct task_note *note);
