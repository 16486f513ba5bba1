/* Which of a process's files is its program. */
#pragma once

#include "target/process.h"

/* That file's name without its folder, which the caller frees. NULL for a kernel thread. */
char *process_executable_name(const struct process *process);
