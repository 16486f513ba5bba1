/* Any bytes as a symbol's name. */
#include "base/cleanup.h"
#include "base/symbol.h"
#include "object/demangle.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *name = xdup(data, size), *plain = demangle(name);

	if (strlen(plain) > SYMBOL_NAME_LIMIT)
		abort();
	return 0;
}
