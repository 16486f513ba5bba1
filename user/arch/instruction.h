/*
 * Decodes machine code as far as following a stack needs: an instruction's size, what it does to
 * the stack and to the flow of control, and which general registers it overwrites.
 */
#pragma once

#include "arch.h"

#define NO_REGISTER 0xff

_Static_assert(REG_COUNT <= NO_REGISTER, "no register has that number");

enum operation {
	OP_OTHER,
	OP_PADDING,
	OP_SYSTEM,     /* like OP_OTHER, but for ports and the kernel's use: no JIT emits it */
	OP_PUSH,       /* `from`, or else *(to + offset); both may be NO_REGISTER */
	OP_POP,	       /* `to`, which may be NO_REGISTER */
	OP_SUM,	       /* to = from + offset, with whole registers */
	OP_SUM_SCALED, /* to = from + second * offset */
	OP_CONSTANT,   /* to = offset */
	OP_INSERT,     /* bits 16 to 31 of `to` become those of `offset` */
	OP_LOAD,       /* to = *(from + offset); `to` may be NO_REGISTER */
	OP_STORE,      /* *(to + offset) = from, which may be NO_REGISTER */
	OP_EXCHANGE,   /* `to` and `from` */
	OP_MASK,       /* to = from & offset, as in aligning the stack */
	OP_CLEAR_FP,   /* sets the frame pointer to zero */
	OP_LEAVE,      /* takes down the frame that the frame pointer points to */
	OP_SIGRETURN,  /* loads that system call's number. Its ucontext is at sp + offset */
	OP_SYSCALL,
	OP_CALL,   /* `target`; or 0 if indirect, with a fixed slot `offset` past the call's end */
	OP_BRANCH, /* goes to `target`, or on to the next instruction */
	/* Control never passes from these to the next instruction. */
	OP_JUMP,
	OP_JUMP_INDIRECT, /* to an operand like that of OP_PUSH */
	OP_JUMP_IMPORT,	  /* through a fixed slot, as in a PLT */
	OP_RETURN,	  /* to the address in `from`, or else to one that it pops */
	OP_TRAP,
	OP_INVALID,
};

struct instruction {
	u64 address;
	u64 target; /* where it goes; else a constant that it loads and that may be an address; or 0
		     */
	s32 offset;
	u32 writes; /* a bit for each register that it changes, beyond what `operation` says */
	u8 size;
	u8 operation;
	u8 to, from;
	/* Only some architectures use these, and OP_SUM_SCALED, OP_CONSTANT and OP_INSERT. */
	bool is_pair; /* a load or store also moves `second`, from or to the next word */
	u8 second;
	s16 advance; /* a load or store then adds this to its base register */
};

/*
 * The instruction at the start of `code`, which lies at `address`. Bytes that are no instruction,
 * or only part of one, give an OP_INVALID of the smallest size that an instruction can have.
 */
struct instruction instruction_decode(const u8 *code, size_t size, u64 address);
/* The same for hot loops, where copying a result that was just written stalls the processor. */
void instruction_decode_into(const u8 *code, size_t size, u64 address, struct instruction *out);

/*
 * The same, for reading a section from top to bottom: zeros that a linker has put between functions
 * become an OP_TRAP. `after_end` says that the instruction before does not lead here.
 */
struct instruction instruction_decode_in_section(const u8 *code, size_t size, u64 address,
						 bool after_end);

/* Whether the code begins by saving the frame pointer and pointing it at the new frame. */
bool code_builds_frame(const u8 *code, size_t size);

/* Whether the code is a linker's stub that no CFI describes, such as an entry of the PLT. */
bool code_is_stub(const u8 *code, size_t size);

/* A bit for each register that it changes. What a callee or the kernel changes is left out. */
static inline u32 instruction_written_registers(const struct instruction *in)
{
	u64 written = in->writes;

	switch (in->operation) {
	case OP_STORE:
		return written | (in->advance ? 1U << in->to : 0);
	case OP_LOAD:
		written |= in->advance ? 1U << in->from : 0;
		written |= in->is_pair && in->second != NO_REGISTER ? 1U << in->second : 0;
		break;
	case OP_EXCHANGE:
		written |= 1U << in->from;
		break;
	case OP_PUSH:
		return written | 1U << REG_SP;
	case OP_POP:
		written |= 1U << REG_SP;
		break;
	case OP_LEAVE:
		return written | 1U << REG_SP | 1U << REG_FP;
	case OP_JUMP_INDIRECT:
		return written;
	default:
		break;
	}
	return written | (in->to == NO_REGISTER ? 0 : 1U << in->to);
}

static inline bool instruction_falls_through(const struct instruction *instruction)
{
	switch (instruction->operation) {
	case OP_JUMP:
	case OP_JUMP_INDIRECT:
	case OP_JUMP_IMPORT:
	case OP_RETURN:
	case OP_TRAP:
	case OP_INVALID:
		return false;
	default:
		return true;
	}
}
