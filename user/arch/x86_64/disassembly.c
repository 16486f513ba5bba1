#include "arch/disassembly.h"

#include <stdlib.h>
#include <string.h>

#include "arch.h"

bool arch_open_disassembler(csh *out)
{
	return cs_open(CS_ARCH_X86, CS_MODE_64, out) == CS_ERR_OK;
}

/* The line is `subq rsp, #32  # Create frame`, and follows the push of rbp. */
u32 arch_opto_frame_size(const char *line)
{
	static const char operands[] = "rsp, #";
	const char *found = strstr(line, "# Create frame") ? strstr(line, operands) : NULL;

	return found ? strtoul(found + strlen(operands), NULL, 10) + FRAME_RECORD_SIZE : 0;
}
