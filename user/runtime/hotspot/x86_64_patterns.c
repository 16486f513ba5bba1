/* The sequences of x86-64 instructions by which parts of HotSpot's generated code are known. */
#include <stdint.h>
#include <string.h>

#include "runtime/hotspot/machine.h"

#define PUSH_RBP 0x55
#define REX_WIDE_HIGH_BASE 0x49
#define SUB_RSP_RBX "\x48\x2b\xe3"
#define MOV_RBX_RAX "\x48\x8b\xd8"
#define POP_RDX_JMP_RBX "\x5a\xff\xe3"
#define ADD_RSP_8_BITS "\x48\x83\xc4"
#define POP_RBP_RET "\x5d\xc3"
#define PUSH_AT_RCX "\xff\x31"
#define PATCH_RECORD_START "\xb8\0"
#define PATCH_RECORD_SIZE 5
#define CALL 0xe8

/*
 * C1 puts a jump over the start of an instruction that it cannot complete yet. The jump leads to a
 * call of the VM, after a record whose last byte is the instruction's size (PatchingStub::emit_code
 * in c1_CodeStubs_x86.cpp). Returns that size, or 0 for any other jump.
 */
static u8 patch_site_size(const u8 *code, u32 end, const struct instruction *jump)
{
	u64 stub = jump->target;
	u8 size;

	if (stub < jump->address + jump->size + PATCH_RECORD_SIZE || stub >= end ||
	    code[stub] != CALL ||
	    memcmp(code + stub - PATCH_RECORD_SIZE, PATCH_RECORD_START, 2) != 0)
		return 0;
	size = code[stub - 1];
	return size >= jump->size && jump->address + size <= stub - PATCH_RECORD_SIZE ? size : 0;
}

void machine_decode(const u8 *code, u32 offset, u32 end, struct instruction *in)
{
	u8 patched_size;

	instruction_decode_into(code + offset, end - offset, offset, in);
	patched_size = in->operation == OP_JUMP ? patch_site_size(code, end, in) : 0;
	/* Once the VM has put the instruction back, control goes on after it. */
	if (patched_size) {
		in->operation = OP_BRANCH;
		in->size = patched_size;
	}
	/* A call of the next instruction only pushes its address. */
	if (in->operation == OP_CALL && in->target == in->address + in->size)
		in->operation = OP_PUSH;
	/* These bytes are a table of constants. */
	if (in->operation == OP_SYSTEM)
		in->operation = OP_INVALID;
}

u8 machine_caller_sp_register(const u8 *code UNUSED, u32 size UNUSED)
{
	return REG_13;
}

enum entry_kind machine_safepoint_entry(const u8 *code, size_t size)
{
	/* One is for polls at a return. The others first make room for a return address. */
	return size && *code == PUSH_RBP ? ENTRY_CALLED : ENTRY_POLLED;
}

/* It pushes each frame with `push [rcx]; push rbp; mov rbp, rsp`, and its own last. */
u32 machine_find_unpack_entry(const u8 *code, u32 size)
{
	for (u32 at = size; at-- > strlen(PUSH_AT_RCX);) {
		const u8 *before = code + at - strlen(PUSH_AT_RCX);

		if (!memcmp(before, PUSH_AT_RCX, strlen(PUSH_AT_RCX)) &&
		    code_builds_frame(code + at, size - at))
			return at;
	}
	return 0;
}

/* The offset of the first `mov rsp, [r15 + entry]` from `at` on, or `size`. */
static u32 find_barrier(const u8 *code, u32 size, u32 at, u16 *entry)
{
	for (; at < size; at++) {
		struct instruction in;

		if (code[at] != REX_WIDE_HIGH_BASE)
			continue;
		in = instruction_decode(code + at, size - at, at);
		if (in.operation == OP_LOAD && in.to == REG_SP && in.from == REG_15) {
			*entry = in.offset;
			break;
		}
	}
	return at;
}

/* The offset of the first of these bytes from `at` on, or `size`. */
static u32 find_bytes(const u8 *code, u32 size, u32 at, const char *bytes)
{
	const u8 *found = at < size ? memmem(code + at, size - at, bytes, strlen(bytes)) : NULL;

	return found ? found - code : size;
}

/*
 * The return barrier, and then the one for exceptions, which ends in `jmp rbx`:
 *
 *   mov rsp, [r15 + entry]; call prepare_thaw; mov rbx, rax; sub rsp, rbx; call thaw; mov rbx, rax
 */
bool machine_read_thaw_stubs(const u8 *code, u32 size, u64 address,
			     struct hotspot_continuations *out)
{
	u32 barrier = find_barrier(code, size, 0, &out->thread_entry);
	u32 thawing = find_bytes(code, size, barrier, SUB_RSP_RBX);
	u32 thawed = find_bytes(code, size, thawing, MOV_RBX_RAX) + strlen(MOV_RBX_RAX);
	u32 second = find_barrier(code, size, thawed, &out->thread_entry);
	u32 end = find_bytes(code, size, second, POP_RDX_JMP_RBX) + strlen(POP_RDX_JMP_RBX);

	out->stubs = (struct hotspot_thaw_stubs){ .barrier = address + barrier,
						  .thawing = thawing - barrier,
						  .thawed = thawed - barrier,
						  .exception_barrier = second - barrier,
						  .exception_end = end - barrier };
	return end <= size && end - barrier <= UINT16_MAX;
}

/* `mov rsp, [r15 + entry]`, and later `add rsp, size; pop rbp; ret`. */
bool machine_find_unmount(const u8 *code, u32 size, u16 thread_entry, struct unmount *out)
{
	u16 loaded = 0;
	u32 move = find_barrier(code, size, 0, &loaded);
	u32 add = find_bytes(code, size, move, ADD_RSP_8_BITS) + strlen(ADD_RSP_8_BITS);

	if (loaded != thread_entry || find_bytes(code, size, add, POP_RBP_RET) != add + 1 ||
	    add + 1 >= size)
		return false;
	*out = (struct unmount){
		.start = move + instruction_decode(code + move, size - move, move).size,
		.frame_words = (code[add] + FRAME_RECORD_SIZE) / sizeof(u64),
	};
	return true;
}

/*
 * Before its first call, it builds a ContinuationEntry at rsp: the former one comes in rax, and the
 * continuation in rsi. Its last call before it returns is the one that frames are thawed for.
 */
bool machine_read_enter(const u8 *code, u32 size, u64 address, u32 frame_words,
			struct hotspot_continuations *out)
{
	struct instruction in = { .operation = OP_OTHER };
	bool has_parent = false;
	u32 after_call = 0;

	for (u32 at = 0; in.operation != OP_INVALID; at += in.size) {
		in = instruction_decode(code + at, size - at, at);
		if (in.operation == OP_CALL)
			after_call = at + in.size;
		if (in.operation == OP_RETURN && after_call)
			break;
		if (in.operation != OP_STORE || in.to != REG_SP || after_call)
			continue;
		if (in.from == REG_AX && !has_parent) {
			out->entry_parent = in.offset;
			has_parent = true;
		}
		if (in.from == REG_SI)
			out->entry_continuation = in.offset;
	}
	out->entry_size = (frame_words - 2) * sizeof(u64);
	out->enter_pc = address + after_call;
	return in.operation == OP_RETURN && has_parent && out->entry_continuation &&
	       frame_words >= 2;
}
