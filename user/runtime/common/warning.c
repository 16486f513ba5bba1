#include "runtime/common/warning.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

void runtime_warn(const struct process *process, struct shared_file *file, enum owner owner,
		  const char *format, ...)
{
	char message[1024];
	va_list args;

	if (file && __atomic_fetch_or(&file->warned, 1U << owner, __ATOMIC_RELAXED) >> owner & 1)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	log_warning("pid %d: %s", process->pid, message);
}
