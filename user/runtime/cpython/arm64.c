/* What the CPython runtime looks for on arm64. */
#include "arch/arm64/encoding.h"
#include "runtime/cpython/machine.h"

/* Both glibc's and musl's record of a thread have a pointer into it among this many bytes. */
#define THREAD_RECORD_START 1024

bool cpython_is_thread_id(struct reader *reader, u64 id)
{
	for (u64 at = 0, word; at < THREAD_RECORD_START; at += sizeof(word)) {
		if (reader_read(reader, id + at, &word, sizeof(word)))
			return false;
		if (word - id < THREAD_RECORD_START)
			return true;
	}
	return false;
}

/* A build with branch protection has one more instruction before these. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES])
{
	static const u32 trampoline[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0x910003fd, /* mov x29, sp */
		0xd63f0060, /* blr x3 */
	};

	return memmem(code, CPYTHON_TRAMPOLINE_BYTES, trampoline, sizeof(trampoline));
}

/* How far an instruction lowers the stack pointer. */
static s32 growth_of(const struct instruction *in)
{
	if (in->operation == OP_STORE || in->operation == OP_LOAD)
		return (in->operation == OP_STORE ? in->to : in->from) == REG_SP ? -in->advance : 0;
	return in->operation == OP_SUM && in->to == REG_SP && in->from == REG_SP ? -in->offset : 0;
}

/*
 * The stub of 3.14 saves the registers that the operations do not keep (preserve_none), points x29
 * at its record among them, and calls what follows it. 3.13 has none on arm64.
 */
bool cpython_read_jit_stub(const u8 code[CPYTHON_STUB_LIMIT], struct cpython_jit *jit)
{
	struct cpython_jit found = { .text_start = jit->text_start, .text_size = jit->text_size };
	struct instruction in = { 0 };
	u64 callee = 0, at = 0;
	s64 height = 0;

	for (; instruction_falls_through(&in); at += in.size, height += growth_of(&in)) {
		if (at >= CPYTHON_STUB_LIMIT || height < 0 || height > 0xff)
			return false;
		in = instruction_decode(code + at, CPYTHON_STUB_LIMIT - at, at);
		found.heights[at] = height;
		if (in.operation == OP_SUM && in.to == REG_FP && in.from == REG_SP && !callee) {
			found.frame_pointer_depth = height - in.offset;
		} else if (in.operation == OP_CALL && !found.return_offset) {
			callee = in.target;
			found.return_offset = at + in.size;
		}
	}
	if (in.operation != OP_RETURN || height || found.frame_pointer_depth < FRAME_RECORD_SIZE ||
	    callee < at || callee > CPYTHON_STUB_LIMIT)
		return false;
	found.stub_size = at;
	memcpy(&found.first_bytes, code, sizeof(found.first_bytes));
	*jit = found;
	return true;
}
