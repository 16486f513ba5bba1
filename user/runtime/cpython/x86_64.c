/* The x86-64 instructions that the CPython runtime looks for. */
#include <string.h>

#include "arch/instruction.h"
#include "runtime/cpython/machine.h"

/* The ABI has the word at the thread pointer point to itself. */
bool cpython_is_thread_id(struct reader *reader, u64 id)
{
	return id && reader_u64(reader, id) == id;
}

/* That of 3.12. The later ones keep a frame pointer, and need no claim. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES])
{
	static const u8 trampoline[] = {
		0x48, 0x83, 0xec, 0x08, /* sub rsp, 8 */
		0xff, 0xd1,		/* call rcx */
		0x48, 0x83, 0xc4, 0x08, /* add rsp, 8 */
		0xc3,			/* ret */
	};

	return memmem(code, CPYTHON_TRAMPOLINE_BYTES, trampoline, sizeof(trampoline));
}

/* Every stub saves these, since the operations keep none of them (ghccc, or preserve_none). */
#define STUB_SAVES (SAVED_MASK & ~(1U << REG_FP))

/* How far an instruction lowers the stack pointer. */
static s32 growth_of(const struct instruction *in)
{
	if (in->operation == OP_PUSH || in->operation == OP_POP)
		return in->operation == OP_PUSH ? 8 : -8;
	return in->operation == OP_SUM && in->to == REG_SP && in->from == REG_SP ? -in->offset : 0;
}

/* The stub differs with the release and the compiler. Its first call is of what follows it. */
bool cpython_read_jit_stub(const u8 code[CPYTHON_STUB_LIMIT], struct cpython_jit *jit)
{
	struct cpython_jit found = { .text_start = jit->text_start, .text_size = jit->text_size };
	struct instruction in = { 0 };
	u64 callee = 0, at = 0;
	s64 height = 8;
	u32 saved = 0;

	for (; instruction_falls_through(&in); at += in.size, height += growth_of(&in)) {
		if (at >= CPYTHON_STUB_LIMIT || height < 8 || height > 0xff)
			return false;
		in = instruction_decode(code + at, CPYTHON_STUB_LIMIT - at, at);
		found.heights[at] = height;
		if (in.operation == OP_PUSH && in.from != NO_REGISTER && !callee) {
			saved |= 1U << in.from;
			if (in.from == REG_FP)
				found.frame_pointer_depth = height + 8;
		} else if (in.operation == OP_CALL && !found.return_offset) {
			callee = in.target;
			found.return_offset = at + in.size;
		}
	}
	if (in.operation != OP_RETURN || height != 8 || (saved & STUB_SAVES) != STUB_SAVES ||
	    callee < at || callee > CPYTHON_STUB_LIMIT)
		return false;
	found.stub_size = at;
	memcpy(&found.first_bytes, code, sizeof(found.first_bytes));
	*jit = found;
	return true;
}
