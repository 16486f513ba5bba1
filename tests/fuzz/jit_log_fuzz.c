/* HotSpot's compilation log, as XML and as PrintAssembly's plain text. */
#include <stdint.h>

#include "profile/jit_log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(jit_log) struct jit_log *log = xcalloc(1, sizeof(*log));
	AUTO_FCLOSE FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;

	if (file)
		jit_log_parse(log, file);
	vec_for_each(compilation, &log->compilations)
		free(compilation_summary(*compilation));
	return 0;
}
