/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Pushes one Python frame, with the identity of its code. Only cpython.c includes this. */
#pragma once

#include "unwind/cpython_absent.h"

#define MODULE_NAME 0x3e656c75646f6d3cULL /* the bytes of "<module>", the first one lowest */

_Static_assert(FIELD_SIZE(struct walk, scratch) >= CPYTHON_VIEW_SIZE, "a view is in scratch");
_Static_assert(WALK_VIEW_SIZE >= CPYTHON_VIEW_SIZE, "or in the heap's copy");

/* A short string may end just before a page that was never touched. */
STEP int cpython_ends_in_page(struct walk *w, u64 name)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	u64 rest = READ_BLOCK_SIZE - (name & (READ_BLOCK_SIZE - 1));

	return layout && rest > layout->at.string_ascii_data && read_view(w, name, rest) &&
	       cpython_string_state(&layout->at, w->scratch) & CPYTHON_STRING_ASCII &&
	       cpython_word(w->scratch, layout->at.string_length) <=
		       rest - layout->at.string_ascii_data;
}

INLINE const u64 *view_name(struct walk *w, u64 name)
{
	if (!is_of_sample(w, name, sizeof(u64)))
		return NULL;
	return walk_heap(w, name, CPYTHON_NAME_VIEW)
		       ?: (cpython_ends_in_page(w, name) ? w->scratch : NULL);
}

INLINE bool name_is_module(const struct cpython_layout *layout, const u64 *name)
{
	return cpython_word(name, layout->at.string_ascii_data) == MODULE_NAME &&
	       cpython_word(name, layout->at.string_length) == 8 &&
	       cpython_string_state(&layout->at, name) & CPYTHON_STRING_ASCII;
}

STEP int cpython_note_module(struct walk *w, u64 file)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	const u64 *name = layout ? view_name(w, file) : NULL;

	if (name) {
		side_of(w)->last.kind =
			CPYTHON_MODULE_KIND(cpython_hash_name(&layout->at, name, 0));
		side_of(w)->last.data = file;
	}
	return 0;
}

/* Describes a code object in `side->last`. Returns its file if it is a module's code, or else 0. */
STEP u64 cpython_read_code(struct walk *w, u64 address)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	const u64 *code, *name;
	struct side *side;
	u64 hash, file;

	if (!layout)
		return 0;
	side = side_of(w);
	side->last = (struct frame){ .address = address, .kind = CPYTHON_UNREAD };
	code = walk_heap(w, address, layout->code_size);
	if (!code || !is_of_sample(w, address, layout->code_size))
		return 0;
	side->last_copies = cpython_word(code, layout->at.code_copies);
	side->last.kind = CPYTHON_CODE_ONLY;
	file = cpython_word(code, layout->at.code_file);
	hash = cpython_hash_code(&layout->at, code);
	side->last.identity = cpython_identity(hash);
	name = view_name(w, cpython_word(code, layout->at.code_name));
	if (!name)
		return 0;
	file = name_is_module(layout, name) ? file : 0;
	side->last.kind = CPYTHON_CODE_AND_NAME;
	side->last.identity = cpython_identity(cpython_hash_name(&layout->at, name, hash));
	return file;
}

/* What a code object was when a function of this version ran it. */
struct code_memo {
	u64 version; /* with the pid above it; 0 if nothing is known */
	u32 identity;
};

_Static_assert(sizeof(struct code_memo) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "it must fit a memo");

/*
 * A function that is called often has a version, which no other has had and which is lost with its
 * code. That is one object to read, and nothing to hash. Returns 0 if there is none.
 */
INLINE u64 version_of(struct walk *w, const struct cpython_layout *layout, u64 function, u64 code)
{
	const u64 *view = walk_heap(w, function, layout->at.function_version + 8);
	u32 version = view ? cpython_word(view, layout->at.function_version) : 0;

	if (!version || cpython_word(view, layout->at.function_code) != code)
		return 0;
	return (u64)w->pid << 32 | version;
}

INLINE void recall_code(struct walk *w, const struct cpython_layout *layout, u64 function, u64 code)
{
	u64 version = layout->at.function_version && !w->at.late
			      ? version_of(w, layout, function, code)
			      : 0;
	struct code_memo *memo = version ? (struct code_memo *)walk_memo(w, code) : NULL;
	struct side *side = side_of(w);
	u64 file;

	side->last_bytecode = code + layout->at.code_bytecode;
	if (memo && memo->version == version) {
		side->last = (struct frame){ .address = code,
					     .identity = memo->identity,
					     .kind = CPYTHON_CODE_AND_NAME };
		return;
	}
	file = cpython_read_code(w, code);
	if (file)
		cpython_note_module(w, file);
	if (memo && side->last.kind == CPYTHON_CODE_AND_NAME)
		*memo = (struct code_memo){ version, side->last.identity };
}

INLINE void push_frame(struct walk *w, const struct cpython_layout *layout, u64 address,
		       const u64 *frame)
{
	struct side *side = side_of(w);
	u64 code = CPYTHON_UNTAG(cpython_word(frame, layout->at.frame_code));
	u64 instruction = cpython_word(frame, layout->at.frame_instruction);
	u64 copy = layout->at.frame_copy ? cpython_part(frame, layout->at.frame_copy) : 0;
	u64 globals = layout->at.frame_globals ? cpython_word(frame, layout->at.frame_globals) : 0;

	if (code != side->last.address)
		recall_code(w, layout, cpython_word(frame, layout->at.frame_function), code);
	if (layout->linkage == CPYTHON_ONE_EACH)
		instruction >>= (layout->at.frame_instruction & 7) * 8;
	else if (copy) /* A free-threaded build runs copies, listed behind their count. */
		instruction -= walk_read_word(w, side->last_copies + 8 + copy * 8);
	else
		instruction -= side->last_bytecode;
	/* It is negative in a frame that has not begun. */
	instruction = (s32)instruction < 0 ? 0 : (u32)instruction;
	if (instruction > CPYTHON_NO_INSTRUCTION || (copy && side->last.kind == CPYTHON_UNREAD))
		instruction = CPYTHON_NO_INSTRUCTION;
	if (side->last.kind == CPYTHON_UNREAD) {
		side->last.data = address;
		side->last.identity = CPYTHON_DATA_REST(address);
	}
	walk_push(w, OWNER_CPYTHON, side->last.kind, code,
		  CPYTHON_DATA(side->last.data ?: globals, instruction), side->last.identity);
}
