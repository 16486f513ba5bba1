#include "arch/probe_points.h"

#include <capstone/capstone.h>

const char arch_library_folders[] =
	"/usr/local/lib:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";

const size_t arch_longest_instruction = 15;

bool arch_starts_instruction(const u8 *code, size_t size, u64 offset)
{
	uint64_t address = 0;
	csh decoder;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
		return false;

	cs_insn *instruction = cs_malloc(decoder);

	while (address < offset && cs_disasm_iter(decoder, &code, &size, &address, instruction))
		continue;
	cs_free(instruction, 1);
	cs_close(&decoder);
	return address == offset;
}
