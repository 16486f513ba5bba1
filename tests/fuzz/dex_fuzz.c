#include "runtime/art/dex.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(dex) struct dex *dex = NULL;
	const struct dex_method *methods;
	struct dex_position first;
	size_t count;

	if (dex_open(xdup(data, size), size, &dex))
		return 0;
	methods = dex_methods(dex, &count);
	for (size_t i = 0; i < count; i++) {
		free(dex_method_name(dex, methods[i].index));
		dex_find(dex, methods[i].start);
		if (methods[i].start + methods[i].size > size ||
		    strlen(dex_position_at(dex, &methods[i], methods[i].size, &first).file) > size)
			abort();
	}
	return 0;
}
