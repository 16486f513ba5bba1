/* The one warning that the user gets about a runtime in a file. */
#pragma once

#include "target/process.h"

/*
 * Logs "pid PID: " and the message, unless there has been a warning about this runtime in this
 * file: many processes may run one file. With a NULL `file` it always does.
 */
__attribute__((format(printf, 4, 5))) void runtime_warn(const struct process *process,
							struct shared_file *file, enum owner owner,
							const char *format, ...);
