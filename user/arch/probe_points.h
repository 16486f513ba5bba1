/* What the search for a uprobe's place must know about the architecture. */
#pragma once

#include "arch/instruction.h"

/* The folders that hold this architecture's libraries, separated by colons. */
extern const char arch_library_folders[];

/* The most bytes that one instruction takes, on any architecture. */
#define INSTRUCTION_SIZE_LIMIT 16

/* How many arguments CALL_ARGUMENT() knows. */
#define REGISTER_ARGUMENT_COUNT 6

enum probe_fitness {
	PROBE_FITS,
	PROBE_IS_DECLINED, /* the kernel sets no breakpoint there */
	PROBE_DOES_HARM,   /* the kernel sets one, but then does not run the instruction rightly */
};

/*
 * What becomes of a uprobe on the instruction at the start of `code`. `knows_vectors` says that the
 * kernel tells vector instructions from others, which Linux 6.12 does not.
 */
enum probe_fitness arch_probe_fitness(const u8 *code, size_t size, bool knows_vectors);

/*
 * Whether the instruction that follows `code` lies in a sequence that must run without a trap, such
 * as one from an exclusive load to its store. No sequence is longer than this many bytes.
 */
#define ATOMIC_SEQUENCE_LIMIT 128
bool arch_ends_in_atomic_sequence(const u8 *code, size_t size);

/*
 * Whether every kernel emulates the instruction under a probe, which takes one trap. It runs any
 * other as a single step, which takes two and costs several times as much.
 */
bool arch_probe_is_emulated(const u8 *code, size_t size);

/*
 * To try `knows_vectors`: two vector instructions of our own, and whether a run of them copies its
 * data.
 */
extern const u8 arch_trial_load[], arch_trial_store[];
bool arch_trial_copies(void);

/*
 * The fixed address that the instruction's memory operand names or counts from, or that it computes
 * from its own; or 0. The instructions that follow in `code` may complete it.
 */
u64 arch_operand_address(const u8 *code, size_t size, u64 address);

/*
 * Where it takes several instructions to load a word from a fixed address, and the first of them
 * starts `code`: that address, or else 0. `jump` gets the address of the call or jump that then
 * goes through the word, or 0. It lies within SLOT_SEQUENCE_LIMIT bytes.
 */
#define SLOT_SEQUENCE_LIMIT 64
u64 arch_slot_sequence(const u8 *code, size_t size, u64 address, u64 *jump);

/* The offset of the next place from `from` on where code makes this constant, or `size`. */
size_t arch_find_constant(const u8 *code, size_t size, size_t from, u64 constant);

/* False if an instruction that only computes is sure to leave memory as it is. */
bool arch_may_write_memory(const u8 *code, size_t size);
/* The register that the instruction does nothing but set to zero, or NO_REGISTER. */
u8 arch_zeroed_register(const u8 *code, size_t size);
/* Of a branch that the kernel emulates, for arch_branch_is_taken() in BPF. */
u16 arch_branch_condition(const u8 *code, size_t size);

/*
 * Whether Go may run the instruction again. If a goroutine is preempted while its assembler's
 * scratch register is in use, it goes back to where that register was set.
 */
bool arch_go_may_repeat(const struct instruction *instruction);

/* Whether bytes that decode as an instruction are far more likely to be numbers in a table. */
bool arch_looks_like_data(const u8 *code, size_t size);

/* Whether code with this rule has no frame: its stack is as it was at the function's entry. */
struct cfi_rule;
bool arch_rule_is_frameless(const struct cfi_rule *rule);
