/* The sequences of arm64 instructions by which parts of HotSpot's generated code are known. */
#include "runtime/hotspot/machine.h"

void machine_decode(const u8 *code, u32 offset, u32 end, struct instruction *in)
{
	instruction_decode_into(code + offset, end - offset, offset, in);
}

enum entry_kind machine_safepoint_entry(const u8 *code UNUSED, size_t size UNUSED)
{
	return ENTRY_LOST;
}

u32 machine_find_unpack_entry(const u8 *code UNUSED, u32 size UNUSED)
{
	return 0;
}

bool machine_read_thaw_stubs(const u8 *code UNUSED, u32 size UNUSED, u64 address UNUSED,
			     struct hotspot_continuations *out UNUSED)
{
	return false;
}

u32 machine_find_unmount(const u8 *code UNUSED, u32 size UNUSED, u16 thread_entry UNUSED,
			 u32 *frame_words UNUSED)
{
	return 0;
}

bool machine_read_enter(const u8 *code UNUSED, u32 size UNUSED, u64 address UNUSED,
			u32 frame_words UNUSED, struct hotspot_continuations *out UNUSED)
{
	return false;
}
