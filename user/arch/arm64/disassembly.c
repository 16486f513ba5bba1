#include "arch/disassembly.h"

bool arch_open_disassembler(csh *out)
{
	return cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, out) == CS_ERR_OK;
}

u32 arch_opto_frame_size(const char *line UNUSED)
{
	return 0;
}
