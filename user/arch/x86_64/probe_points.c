#include "arch/probe_points.h"

#include "arch/instruction.h"

const char arch_library_folders[] =
	"/usr/local/lib:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";

const size_t arch_longest_instruction = 15;

bool arch_starts_instruction(const u8 *code, size_t size, u64 offset)
{
	u64 at = 0;

	while (at < offset && at < size) {
		struct instruction in = instruction_decode(code + at, size - at, at);

		if (in.operation == OP_INVALID)
			return false;
		at += in.size;
	}
	return at == offset;
}
