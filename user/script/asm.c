#include "script/asm.h"

#include <string.h>

#define UNREACHED UINT32_MAX

void asm_init(struct assembler *as, struct script *script)
{
	*as = (struct assembler){
		.insns = script_alloc(script, SCRIPT_MAX_INSNS * sizeof(*as->insns)),
		.labels = script_alloc(script, SCRIPT_MAX_INSNS * sizeof(*as->labels)),
	};
}

void asm_reset(struct assembler *as)
{
	*as = (struct assembler){ .insns = as->insns, .labels = as->labels };
}

void asm_emit(struct assembler *as, int code, int dst, int src, int offset, s32 imm)
{
	if (as->count == SCRIPT_MAX_INSNS) {
		as->overflowed = true;
		return;
	}
	as->insns[as->count++] = (struct bpf_insn){
		.code = code, .dst_reg = dst, .src_reg = src, .off = (s16)offset, .imm = imm
	};
}

label_t asm_label(struct assembler *as)
{
	if (as->label_count == SCRIPT_MAX_INSNS) {
		as->overflowed = true;
		return 0;
	}
	return (label_t)as->label_count++;
}

void asm_place(struct assembler *as, label_t label)
{
	as->labels[label] = as->count;
}

void asm_alu(struct assembler *as, int op, int dst, int src)
{
	asm_emit(as, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

void asm_alu_imm(struct assembler *as, int op, int dst, s32 imm)
{
	asm_emit(as, BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

void asm_move(struct assembler *as, int dst, int src)
{
	asm_alu(as, BPF_MOV, dst, src);
}

static void emit_wide(struct assembler *as, int dst, int source, u64 value)
{
	asm_emit(as, LOAD_WIDE, dst, source, 0, (s32)value);
	asm_emit(as, 0, 0, 0, 0, (s32)(value >> 32));
}

void asm_constant(struct assembler *as, int dst, u64 value)
{
	if ((s64)value == (s32)value)
		asm_alu_imm(as, BPF_MOV, dst, (s32)value);
	else
		emit_wide(as, dst, 0, value);
}

void asm_address(struct assembler *as, int dst, int base, int offset)
{
	if (dst != base)
		asm_move(as, dst, base);
	if (offset)
		asm_alu_imm(as, BPF_ADD, dst, offset);
}

void asm_extend(struct assembler *as, int reg, u32 bits, bool is_signed)
{
	if (bits >= 64)
		return;
	asm_alu_imm(as, BPF_LSH, reg, 64 - (int)bits);
	asm_alu_imm(as, is_signed ? BPF_ARSH : BPF_RSH, reg, 64 - (int)bits);
}

void asm_load_sized(struct assembler *as, u32 bytes, int dst, int base, int offset)
{
	static const u8 widths[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };

	asm_emit(as, BPF_LDX | BPF_MEM | widths[bytes], dst, base, offset, 0);
}

void asm_load(struct assembler *as, int dst, int base, int offset)
{
	asm_load_sized(as, 8, dst, base, offset);
}

void asm_store(struct assembler *as, int base, int offset, int src)
{
	asm_emit(as, BPF_STX | BPF_MEM | BPF_DW, base, src, offset, 0);
}

void asm_store_imm(struct assembler *as, int base, int offset, s32 imm)
{
	asm_emit(as, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, imm);
}

void asm_atomic(struct assembler *as, int op, int base, int offset, int src)
{
	asm_emit(as, BPF_STX | BPF_ATOMIC | BPF_DW, base, src, offset, op);
}

void asm_jump(struct assembler *as, label_t label)
{
	asm_emit(as, BPF_JMP | BPF_JA, 0, 0, label, 0);
}

void asm_branch(struct assembler *as, int op, int left, int right, label_t label)
{
	as->branches++;
	asm_emit(as, BPF_JMP | op | BPF_X, left, right, label, 0);
}

void asm_branch_imm(struct assembler *as, int op, int left, s32 imm, label_t label)
{
	as->branches++;
	asm_emit(as, BPF_JMP | op | BPF_K, left, 0, label, imm);
}

void asm_return(struct assembler *as, s32 result)
{
	asm_constant(as, BPF_REG_0, result);
	asm_emit(as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void asm_call(struct assembler *as, enum bpf_func_id helper)
{
	asm_emit(as, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm_call_external(struct assembler *as, enum external function)
{
	asm_emit(as, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, function);
}

void asm_map(struct assembler *as, int dst, int slot)
{
	emit_wide(as, dst, BPF_PSEUDO_MAP_FD, slot);
}

void asm_map_value(struct assembler *as, int dst, int slot)
{
	emit_wide(as, dst, BPF_PSEUDO_MAP_VALUE, slot);
}

void asm_function(struct assembler *as, int dst, u32 offset)
{
	emit_wide(as, dst, BPF_PSEUDO_FUNC, offset);
}

static bool is_jump(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_JMP && BPF_OP(insn->code) != BPF_CALL &&
	       BPF_OP(insn->code) != BPF_EXIT;
}

/*
 * Gives each reachable instruction its new place. One pass in order is enough: the only backward
 * jumps close loops, whose heads are reached by falling into them.
 */
static void find_places(const struct assembler *as, u32 *places)
{
	u32 next = 0;

	memset(places, 0xff, (as->count + 1) * sizeof(*places));
	places[0] = 0;
	for (u32 i = 0; i < as->count; i++) {
		const struct bpf_insn *insn = &as->insns[i];

		if (places[i] == UNREACHED)
			continue;
		places[i] = next++;
		if (is_jump(insn) && as->labels[insn->off] > i)
			places[as->labels[insn->off]] = 0;
		if (insn->code != (BPF_JMP | BPF_JA) && insn->code != (BPF_JMP | BPF_EXIT))
			places[i + 1] = 0;
	}
}

bool asm_finish(struct assembler *as)
{
	u32 places[SCRIPT_MAX_INSNS + 1];
	u32 count = 0;

	if (as->overflowed || as->branches > SCRIPT_MAX_BRANCHES)
		return false;
	find_places(as, places);
	for (u32 i = 0; i < as->count; i++) {
		struct bpf_insn insn = as->insns[i];

		if (places[i] == UNREACHED)
			continue;
		if (is_jump(&insn))
			insn.off = (s16)(places[as->labels[insn.off]] - places[i] - 1);
		as->insns[count++] = insn;
	}
	as->count = count;
	return true;
}
