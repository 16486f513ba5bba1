/* A small BPF assembler: instructions, labels, and references that the ELF writer resolves. */
#pragma once

#include "script/layout.h"

/* Loads 64 bits, in two instructions. Its mode, BPF_IMM, is 0. */
#define LOAD_WIDE (BPF_LD | BPF_DW)

struct assembler {
	struct bpf_insn *insns; /* room for SCRIPT_MAX_INSNS */
	u32 count;
	u32 *labels; /* the instruction that each stands before */
	u32 label_count;
	u32 branches;
	bool overflowed;
};

/* Until asm_finish(), a jump's offset is the number of its label. */
typedef s16 label_t;

void asm_init(struct assembler *as, struct script *script);
void asm_reset(struct assembler *as);

/*
 * Resolves labels and drops what cannot be reached, which the verifier would refuse. Returns false
 * if the program is past the limits.
 */
bool asm_finish(struct assembler *as);

label_t asm_label(struct assembler *as);
void asm_place(struct assembler *as, label_t label);
void asm_emit(struct assembler *as, int code, int dst, int src, int offset, s32 imm);

/* dst = dst OP src, and dst = dst OP imm, in 64 bits. */
void asm_alu(struct assembler *as, int op, int dst, int src);
void asm_alu_imm(struct assembler *as, int op, int dst, s32 imm);
void asm_move(struct assembler *as, int dst, int src);
void asm_constant(struct assembler *as, int dst, u64 value);
/* dst = base + offset */
void asm_address(struct assembler *as, int dst, int base, int offset);
/* Keeps the low `bits` of a register, and extends them to 64. */
void asm_extend(struct assembler *as, int reg, u32 bits, bool is_signed);

void asm_load_sized(struct assembler *as, u32 bytes, int dst, int base, int offset);
void asm_load(struct assembler *as, int dst, int base, int offset);
void asm_store(struct assembler *as, int base, int offset, int src);
void asm_store_imm(struct assembler *as, int base, int offset, s32 imm);
void asm_atomic(struct assembler *as, int op, int base, int offset, int src);

void asm_jump(struct assembler *as, label_t label);
void asm_branch(struct assembler *as, int op, int left, int right, label_t label);
void asm_branch_imm(struct assembler *as, int op, int left, s32 imm, label_t label);

/* Returns `result` from the function. */
void asm_return(struct assembler *as, s32 result);
void asm_call(struct assembler *as, enum bpf_func_id helper);
void asm_call_external(struct assembler *as, enum external function);

/* dst = the map, or the address of an array's only value. The slot stands for its descriptor. */
void asm_map(struct assembler *as, int dst, int slot);
void asm_map_value(struct assembler *as, int dst, int slot);

/* dst = the function that starts `offset` bytes into LOOP_SECTION. */
void asm_function(struct assembler *as, int dst, u32 offset);

static inline bool insn_loads_function(const struct bpf_insn *insn)
{
	return insn->code == LOAD_WIDE && insn->src_reg == BPF_PSEUDO_FUNC;
}

static inline bool insn_loads_map(const struct bpf_insn *insn)
{
	return insn->code == LOAD_WIDE && insn->src_reg && !insn_loads_function(insn);
}

static inline bool insn_calls_external(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;
}
