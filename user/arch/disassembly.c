#include "arch/disassembly.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static const struct architecture {
	u16 machine;
	const char *name;
	cs_arch capstone;
	cs_mode mode;
	u32 alignment;
} architectures[] = {
	{ EM_X86_64, "x86-64", CS_ARCH_X86, CS_MODE_64, 1 },
	{ EM_AARCH64, "arm64", CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, 4 },
};

char *disassembler_open(u16 machine, struct disassembler *out)
{
	for (const struct architecture *a = architectures;
	     a < architectures + ARRAY_SIZE(architectures); a++) {
		if (a->machine != machine)
			continue;
		out->alignment = a->alignment;
		if (cs_open(a->capstone, a->mode, &out->capstone) == CS_ERR_OK)
			return NULL;
		return xformat(
			"the code is for %s, and this static build has a disassembler only for its own architecture; use the build for %s, or one that is not static",
			a->name, a->name);
	}
	return xformat(
		"the code is for an architecture that unspool does not know (ELF machine %u)",
		machine);
}

void disassembler_close(struct disassembler *disassembler)
{
	cs_close(&disassembler->capstone);
}

static u32 number_after(const char *line, const char *text)
{
	const char *found = strstr(line, text);

	return found ? strtoul(found + strlen(text), NULL, 10) : 0;
}

/*
 * On x86-64 the line is `subq rsp, #32  # Create frame`, after the return address and rbp have been
 * pushed. On arm64 it is the epilogue's `# pop frame 48`, since a prologue has several forms.
 */
u32 opto_frame_size(const char *line)
{
	if (strstr(line, "# Create frame") && strstr(line, "rsp, #"))
		return number_after(line, "rsp, #") + 2 * sizeof(u64);
	return number_after(line, "# pop frame ");
}
