#include "object/cfi_triage.h"

#include "arch/elf_machine.h"
#include "arch/frame_state.h"

#define FUNCTION_SIZE_LIMIT (128U << 10)
/* Where calls use a link register, LLVM before 15 describes no epilogue, so all its code is
 * suspect. */
#define SUSPECT_BYTES (HAS_LINK_REGISTER ? 32U << 20 : 4U << 20)
/* In a file with little code, this much of it is audited without a cause. */
#define OTHER_BYTES (128U << 10)
#define LITTLE_CODE (1U << 20)
#define MUCH_CODE (16U << 20)

#define WINDOW_SIZE (32U << 10)
#define PROLOGUE_LENGTH 12 /* instructions */
#define NEIGHBOUR_COUNT 4
#define SMALL_FUNCTION 1024
#define SWITCHER_SIZE 32

static void add_pointer(void *arg, u64 address)
{
	struct cfi_triage *triage = arg;

	if (elf_file_code_at(triage->file, address))
		vec_push(&triage->pointed_to, address);
}

static struct blob load_code(const struct elf_file *file, u64 address, u64 size)
{
	u64 offset = 0, available = elf_file_locate(file, address, &offset);

	return elf_file_load(file, offset, MIN(size, available));
}

void cfi_triage_init(struct cfi_triage *triage, const struct elf_file *file)
{
	u64 size = 0;

	*triage = (struct cfi_triage){ .file = file, .suspect_bytes_left = SUSPECT_BYTES };
	vec_for_each(range, &file->code)
		size += MIN(range->end - range->start, MUCH_CODE);
	triage->checks_prologues = size < MUCH_CODE;
	triage->seeks_switches = size < MUCH_CODE / 4;
	if (size > LITTLE_CODE)
		return;
	triage->other_bytes_left = OTHER_BYTES;
	vec_for_each(range, &file->code) {
		AUTO_BLOB struct blob code =
			load_code(file, range->start, range->end - range->start);

		machine_each_loaded_address(code.data, code.size, range->start,
					    file->header.e_type == ET_EXEC, add_pointer, triage);
	}
	vec_sort(&triage->pointed_to, compare_leading_u64);
}

void cfi_triage_deinit(struct cfi_triage *triage)
{
	free(triage->window.data);
	vec_free(&triage->pointed_to);
}

static const u8 *code_of(struct cfi_triage *triage, struct address_range function)
{
	if (function.start < triage->window_start ||
	    function.end - triage->window_start > triage->window.size) {
		free(triage->window.data);
		triage->window_start = function.start;
		triage->window = load_code(triage->file, function.start,
					   MAX(function.end - function.start, WINDOW_SIZE));
	}
	return function.end - triage->window_start > triage->window.size
		       ? NULL
		       : triage->window.data + (function.start - triage->window_start);
}

static bool is_usual(const struct cfi_rule *rule, const struct cfi_rule *at_entry)
{
	return rule->kind == CFI_OFFSET &&
	       (!arch_returns_by_register(rule) ||
		arch_return_register(rule) == arch_return_register(at_entry)) &&
	       (rule->cfa_register == REG_SP || rule->cfa_register == REG_FP) &&
	       !memchr(rule->saved, CFI_LOST, sizeof(rule->saved));
}

/* Whether the rows have a shape that wrong CFI, a switch of stacks or a fiber's entry has. */
static bool is_suspect(const struct described_rows *described, u64 size)
{
	/* An audit of GCC's realigned frames improves only their first and last instructions. */
	vec_for_each(row, &described->rows) {
		if (size > SMALL_FUNCTION && row->rule.kind == CFI_REALIGNED &&
		    row->rule.cfa_register == REG_FP)
			return false;
	}
	vec_for_each(row, &described->rows) {
		if (!is_usual(&row->rule, &described->rows.items[0].rule) ||
		    (row->rule.cfa_register == REG_FP && size <= SWITCHER_SIZE))
			return true;
	}
	return !cfi_rows_have_epilogue(&described->rows) || described->saves_scratch;
}

/* Whether the rows follow the stack pointer through the first instructions, where most errors are.
 */
static bool has_sound_prologue(const u8 *code, struct address_range function,
			       const cfi_row_list *rows)
{
	const struct cfi_row *row = rows->items, *last = row + rows->count - 1;
	s64 height = ARCH_ENTRY_HEIGHT;
	struct instruction in;
	u64 at = function.start;

	for (int i = 0; i < PROLOGUE_LENGTH && at < function.end; i++, at += in.size) {
		while (row < last && row[1].address <= at)
			row++;
		if (row->rule.cfa_register != REG_SP)
			return true;
		if (row->rule.offset != height)
			return false;
		instruction_decode_into(code + (at - function.start), function.end - at, at, &in);
		if (in.operation == OP_CALL || !instruction_falls_through(&in))
			return true;
		if (in.operation == OP_PUSH || in.operation == OP_POP)
			height += (in.operation == OP_PUSH ? 1 : -1) * (s64)sizeof(u64);
		else if (in.operation == OP_SUM && in.to == REG_SP && in.from == REG_SP)
			height -= in.offset;
		else if (in.advance && (in.operation == OP_LOAD ? in.from : in.to) == REG_SP)
			height -= in.advance;
		else if (in.writes >> REG_SP & 1 || (in.to == REG_SP && in.operation != OP_STORE))
			height = -1;
	}
	return true;
}

/*
 * The analysis needs a state to start from, which the cold part of a function lacks. Code that
 * loads its CFA from the first instruction on may start a fiber, as Wasmtime's does.
 */
static bool has_known_start(const cfi_row_list *rows)
{
	return cfi_rule_is_entry(&rows->items[0].rule) ||
	       (rows->count == 1 && rows->items[0].rule.kind == CFI_DEREF);
}

static bool seems_ordinary(const struct cfi_triage *triage, const u8 *code,
			   struct address_range function, const cfi_row_list *rows)
{
	return has_sound_prologue(code, function, rows) &&
	       !(triage->seeks_switches &&
		 machine_may_load_sp(code, function.end - function.start));
}

static bool spend(u64 *bytes_left, u64 size)
{
	if (size > *bytes_left)
		return false;
	*bytes_left -= size;
	return true;
}

static bool is_pointed_to(const struct cfi_triage *triage, u64 address)
{
	size_t n = count_up_to(triage->pointed_to.items, triage->pointed_to.count, sizeof(u64),
			       address);

	return n && triage->pointed_to.items[n - 1] == address;
}

void cfi_triage_function(struct cfi_triage *triage, struct address_range function,
			 struct described_rows *described)
{
	u64 size = function.end - function.start;
	bool is_neighbour = triage->neighbours_left > 0, is_chosen;
	const u8 *code;

	triage->neighbours_left -= is_neighbour;
	if (!described->rows.count || !has_known_start(&described->rows) ||
	    size > FUNCTION_SIZE_LIMIT)
		return;
	is_chosen = spend(is_neighbour || is_suspect(described, size) ? &triage->suspect_bytes_left
								      : &triage->other_bytes_left,
			  size);
	code = is_chosen || triage->checks_prologues ? code_of(triage, function) : NULL;
	if (!code || (!is_chosen && (seems_ordinary(triage, code, function, &described->rows) ||
				     !spend(&triage->suspect_bytes_left, size))))
		return;
	/* Hand-written functions come in groups. */
	if (cfi_audit(code, function, is_pointed_to(triage, function.start), &described->rows))
		triage->neighbours_left = NEIGHBOUR_COUNT;
}
