// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * ART keeps all Java frames on the native stack.
 *
 * In libart, the CFI of an interpreter names the register that points at the bytecode, and the Java
 * method goes between the interpreter's frame and its caller. Compiled code, from the JIT or an oat
 * file, is found by the header before it, and left by what its prologue shows.
 */
#include "unwind/art_step.h"

#define SEARCH_BLOCK_SIZE 256 /* bytes of code that one turn of the search for a header reads */
#define HEADERS_IN_BLOCK (SEARCH_BLOCK_SIZE / ART_CODE_ALIGNMENT)

ASSERT_SHORT_LOOP(HEADERS_IN_BLOCK);
ASSERT_SHORT_LOOP(SAVED_COUNT);
_Static_assert(SEARCH_BLOCK_SIZE <= FIELD_SIZE(struct walk, scratch), "a block must fit");

INLINE void prepare_cursor(struct walk *w, const struct art_tables *vm)
{
	struct art_cursor *cursor = art_cursor_of(w);
	u64 changes;

	if (!walk_enter(w, OWNER_ART))
		return;
	*cursor = (struct art_cursor){ 0 };
	if (!vm)
		return;
	changes = w->at.late ? 0 : (u32)walk_read_word(w, vm->dex_list_lock) / 2;
	cursor->dex_changes = (changes ?: ART_CHANGES_UNKNOWN) << ART_METHOD_BITS;
}

STEP int art_push_method(struct walk *w, u64 kind, u64 address, u64 method, u64 identity)
{
	if (w)
		walk_push(w, OWNER_ART, kind, address,
			  art_cursor_of(w)->dex_changes | art_method_of(method), identity);
	return 0;
}

/* The ArtMethod in a slot of the stack, or 0. */
STEP u64 art_method_at(struct walk *w, u64 slot)
{
	u64 method;

	if (!w)
		return 0;
	env_note(w, slot, "method");
	return walk_stack(w, slot, &method) ? method : 0;
}

/* Methods may share their bytecode, and then only this tells them apart. The host checks it. */
STEP u64 art_interpreted_method(struct walk *w)
{
	u64 registers;

	if (!w)
		return 0;
	/* Of the two interpreters in assembly, only nterp has frames of varying size. */
	if (walk_here(w)->rule.kind == CFI_DEREF)
		return art_method_at(w, walk_sp(w));
	return walk_register(w, ART_MTERP_FRAME_REGISTER, &registers)
		       ? art_method_at(w, registers - ART_SHADOW_METHOD_BELOW_REGISTERS)
		       : 0;
}

/* On its way out, an interpreter has already given the register back to its caller. */
STEP int art_is_callers_register(struct walk *w, u64 reg)
{
	for (u64 i = 0; w && i < SAVED_COUNT; i++) {
		if (reg == SAVED_REGISTER(i))
			return walk_here(w)->rule.saved[i] == CFI_SAME;
	}
	return false;
}

INLINE int step_interpreter(struct walk *w, bool is_known, u64 reg)
{
	struct art_cursor *cursor = art_cursor_of(w);
	u64 bytecode;

	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	if (cursor->was_replaced || art_is_callers_register(w, reg))
		cursor->was_replaced = false;
	else if (!walk_register(w, reg, &bytecode))
		walk_mark_incomplete(w, STOP_VM_GAP);
	else if (reg == ART_SWITCH_INTERPRETER_REGISTER)
		art_push_method(w, ART_FRAME_METHOD, bytecode, 0, 0);
	else
		art_push_method(w, ART_FRAME_BYTECODE, bytecode,
				is_known ? art_interpreted_method(w) : 0, 0);
	return native_unwind(w);
}

INLINE bool has_frame(const struct cfi_rule *rule, enum arch_register base, s32 size)
{
	return rule->kind == CFI_OFFSET && rule->cfa_register == base && rule->offset == size;
}

INLINE int step_library(struct walk *w, bool is_known)
{
	const struct cfi_rule *rule = &walk_here(w)->rule;
	struct art_cursor *cursor = art_cursor_of(w);
	u64 frame;

	if (rule->dex_register)
		return step_interpreter(w, is_known, rule->dex_register - 1);
	if (cursor->compiled_cfa == walk_sp(w) && has_frame(rule, REG_SP, ART_OSR_STUB_FRAME_SIZE))
		cursor->was_replaced = true;
	if (!is_known || !has_frame(rule, ART_GENERIC_JNI_REGISTER, ART_GENERIC_JNI_FRAME_SIZE) ||
	    !walk_register(w, ART_GENERIC_JNI_REGISTER, &frame))
		return native_step(w);
	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	art_push_method(w, ART_FRAME_GENERIC_JNI, 0, art_method_at(w, frame), 0);
	return native_unwind(w);
}

/*
 * The last place in the block in `w->scratch`, up to `limit`, that follows a likely header: it
 * covers the pc, and leads into the region's data.
 */
STEP u64 art_last_candidate(struct walk *w, u64 block, u64 limit, u64 data_end, u64 data_size)
{
	u64 instruction, found = 0;

	if (!w)
		return 0;
	instruction = w->at.pc - !w->at.exact;
	OPAQUE(instruction);
	for (u64 i = 1; i <= HEADERS_IN_BLOCK; i++) {
		u64 code = block + i * ART_CODE_ALIGNMENT;
		u64 header = w->scratch[(i * ART_CODE_ALIGNMENT - ART_HEADER_SIZE) / sizeof(u64)];
		u64 size = art_header_code_size(header), info = code - (u32)header;
		u64 fits = all_ones_if_at_most(code, limit) &
			   all_ones_if_at_most(instruction + 1, code + size) &
			   all_ones_if_at_most(size, ART_CODE_LIMIT) &
			   all_ones_if_at_most(info + 1, data_end) &
			   all_ones_if_at_most(data_end, info + data_size);

		found = (code & fits) | (found & ~fits);
	}
	return found;
}

/* Instructions often look like a header, but seldom like one that leads to a CodeInfo. */
STEP int art_has_code_info(struct walk *w, u64 code)
{
	u64 info;

	if (!w || !env_read(w, code - ART_HEADER_SIZE, w->scratch, 2 * sizeof(u64)))
		return false;
	info = walk_read_word(w, code - (u32)w->scratch[0]);
	return art_is_method_info(info) ||
	       (art_is_bare_stub_info(info) && art_begins_bare_stub(w->scratch[1]));
}

/* Looks at the block that would hold the header of code at the cursor's `at`, and moves down. */
ENV_LOOP_BODY(search_block, w, index)
{
	const struct art_tables *vm = art_tables_of(w);
	struct art_cursor *cursor = art_cursor_of(w);
	u64 block = (cursor->at - ART_HEADER_SIZE) / SEARCH_BLOCK_SIZE * SEARCH_BLOCK_SIZE;
	u64 tag = walk_here(w)->tag - 1, code;
	const struct art_region *region;

	if (!vm)
		return 1;
	OPAQUE(tag);
	region = &vm->regions[tag % ART_REGION_LIMIT];
	if (block < region->start || !env_read(w, block, w->scratch, SEARCH_BLOCK_SIZE))
		return 1;
	code = art_last_candidate(w, block, cursor->at, region->start, region->data_size);
	cursor->at = code ? code - ART_CODE_ALIGNMENT : block;
	if (!code || !art_has_code_info(w, code))
		return 0;
	art_site_of(w)->code = code;
	return 1;
}

/* The identity of the code that is now at the site. */
STEP u64 art_read_identity(struct walk *w)
{
	const struct art_site *site;

	if (!w)
		return 0;
	site = art_site_of(w);
	if (!env_read(w, site->code - ART_HEADER_SIZE, w->scratch, 2 * sizeof(u64)))
		return ~site->identity;
	return art_code_identity(w->scratch[0], w->scratch[1], site->code, w->at.pc - !w->at.exact);
}

STEP int art_learn_site(struct walk *w)
{
	struct art_site *site;

	if (!w)
		return false;
	site = art_site_of(w);
	*site = (struct art_site){ .is_exact = w->at.exact };
	art_cursor_of(w)->at = art_aligned_code(w->at.pc - !w->at.exact);
	env_loop(w, ART_CODE_LIMIT / SEARCH_BLOCK_SIZE, search_block);
	if (site->code && art_read_frame_layout(w))
		site->identity = art_read_identity(w);
	else
		site->code = 0;
	return site->code != 0;
}

/* Code that calls nothing does not store its method. The register often still has it. */
STEP u64 art_running_method(struct walk *w, u64 code)
{
	u64 method;

	if (!w || !w->at.exact || !walk_register(w, ART_METHOD_REGISTER, &method))
		return 0;
	return walk_read_word(w, method + ART_METHOD_ENTRY_POINT) == code ? method : 0;
}

INLINE int step_compiled(struct walk *w)
{
	const struct art_site *site = art_site_of(w);
	bool holds = site->code && site->is_exact == w->at.exact &&
		     art_read_identity(w) == site->identity;
	u64 cfa;

	if (!walk_sp_is_exact(w))
		return walk_stop(w, STOP_NO_RULE);
	/* The page of the CodeInfo may not be resident, and only the host can read it then. */
	if (!holds && !art_learn_site(w))
		return art_leave_trampoline(w) ? 0 : walk_defer(w, STOP_VM_STUB);
	cfa = art_cursor_of(w)->compiled_cfa = walk_sp(w) + walk_here(w)->rule.offset;
	art_push_method(w, ART_FRAME_COMPILED, w->at.pc,
			site->has_method ? art_method_at(w, cfa - site->frame_size)
					 : art_running_method(w, site->code),
			site->identity);
	return native_unwind(w);
}

STEP int art_step(struct walk *w)
{
	const struct art_tables *vm;

	if (!w)
		return 0;
	vm = art_tables_of(w);
	prepare_cursor(w, vm);
	return walk_here(w)->tag ? step_compiled(w) : step_library(w, vm && vm->is_known);
}
