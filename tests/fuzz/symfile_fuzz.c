#include "jit_fuzz.h"

#include "runtime/jit/symfile.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct code_map codes = { 0 };
	struct code_unit *unit;

	if (!symfile_add(&codes, data, size, size & 1 ? SOURCE_ART : SOURCE_GDB, 0, &unit))
		code_unit_release(&codes, unit);
	check_codes(&codes);
	return 0;
}
