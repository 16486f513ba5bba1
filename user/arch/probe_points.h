/* What the search for a uprobe's place must know about the architecture. */
#pragma once

#include "arch/instruction.h"

/* The folders that hold this architecture's libraries, separated by colons. */
extern const char arch_library_folders[];

/* The most bytes that one instruction takes, on any architecture. */
#define INSTRUCTION_SIZE_LIMIT 16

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

/* To try that: two vector instructions of our own, and whether a run of them copies its data. */
extern const u8 arch_trial_load[], arch_trial_store[];
bool arch_trial_copies(void);

/* The fixed address that the instruction's memory operand names or counts from, or 0. */
u64 arch_operand_address(const u8 *code, size_t size, u64 address);

/* Whether bytes that decode as an instruction are far more likely to be numbers in a table. */
bool arch_looks_like_data(const u8 *code, size_t size);

/* Whether code with this rule has no frame: its stack is as it was at the function's entry. */
struct cfi_rule;
bool arch_rule_is_frameless(const struct cfi_rule *rule);
