/* The x86-64 instructions that the OpenJ9 runtime looks for. */
#include <string.h>

#include "runtime/openj9/machine.h"

static void add(range_list *ranges, u64 start, u64 end, enum openj9_code tag)
{
	if (start < end)
		vec_push(ranges, { .start = start, .end = end, .tag = tag });
}

/* A helper runs from `pop [rbp + jitReturnAddress]` to the same push (xnathelp.m4). */
void j9_split_glue(const struct openj9_offsets *at, const u8 *code, size_t size, u64 address,
		   range_list *out)
{
	const u8 pop[] = { 0x8f, 0x85, at->thread_return, at->thread_return >> 8, 0, 0 };
	const u8 push[] = { 0xff, 0xb5, at->thread_return, at->thread_return >> 8, 0, 0 };
	u64 from = address;

	for (size_t i = 0; i + sizeof(pop) <= size; i++) {
		bool pops = !memcmp(code + i, pop, sizeof(pop));

		if (!pops && memcmp(code + i, push, sizeof(push)) != 0)
			continue;
		/* Before a pop nothing is popped, even if the helper above it never came back. */
		add(out, from, address + i + !pops, pops ? OPENJ9_GLUE : OPENJ9_GLUE_POPPED);
		add(out, address + i + !pops, address + i + sizeof(pop), OPENJ9_GLUE);
		from = address + i + sizeof(pop);
	}
	add(out, from, address + size, OPENJ9_GLUE);
}
