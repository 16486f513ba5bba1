#include "runtime/openj9/ddr.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct ddr ddr;
	u64 value;

	if (ddr_parse(&ddr, data, size))
		return 0;
	ddr_size(&ddr, "Point", &value);
	ddr_offset(&ddr, "Point", "y", &value);
	ddr_constant(&ddr, "LIMIT", &value);
	ddr_deinit(&ddr);
	return 0;
}
