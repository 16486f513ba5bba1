/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of the HotSpot step share. */
#pragma once

#include "hotspot.h"
#include "unwind/step.h"

/* The frame record, in the words that rules count. */
#define RECORD_WORDS (FRAME_RECORD_SIZE / 8)
#define RETURN_WORD (FRAME_RECORD_RETURN / 8)

/* The slots of an interpreter frame. */
#define METHOD_AT(fp) ((fp) + HOTSPOT_METHOD_SLOT * 8LL)
#define CALLER_SP_AT(fp) ((fp) + HOTSPOT_CALLER_SP_SLOT * 8LL)

#define SITE_EXACT 0x10	   /* it was learnt for a running instruction */
#define SITE_STANDARD 0x20 /* a whole compiled frame: its size is words[HOTSPOT_CALLER_SP] */
#define SITE_UNRULED 0x40  /* that is taken for granted, since the blob has no layout yet */
#define SITE_BUILT 0x80	   /* a whole interpreter frame */

_Static_assert(!((SITE_EXACT | SITE_STANDARD | SITE_UNRULED | SITE_BUILT) & HOTSPOT_ROW_FLAGS),
	       "a site keeps its row's flags beside its own");

/* No address in user space has a bit from this one up, even with five levels of page tables. */
#define BEYOND_USER_SPACE 56
/* A block of the code cache has at least this many bytes. */
#define SMALLEST_BLOCK 128
/* The verifier is shown that an offset in `w->scratch` is below this. */
#define SCRATCH_REACH 512

_Static_assert(SMALLEST_BLOCK <= HOTSPOT_BLOCK_BYTES &&
		       HOTSPOT_BLOCK_BYTES + 8 <= FIELD_SIZE(struct walk, scratch) &&
		       HOTSPOT_CONST_METHOD_BYTES + 8 <= FIELD_SIZE(struct walk, scratch) &&
		       HOTSPOT_CLASS_BYTES + 8 <= FIELD_SIZE(struct walk, scratch),
	       "a word at any offset in these structures must lie in scratch");
_Static_assert(IS_POWER_OF_TWO(SCRATCH_REACH) && SCRATCH_REACH >= FIELD_SIZE(struct walk, scratch),
	       "the mask must change no offset in scratch");

/* What is known about one pc. It lives in the memo of the walk's cache. */
struct hotspot_site {
	u64 blob;
	u32 identity;
	u32 epoch; /* in which the blob was last found alive */
	/* In a deoptimisation handler, this is 1 + the word of the frame that has the real pc. */
	u16 original_pc;
	struct hotspot_rule rule;
	u8 kind;  /* 0 if nothing is known */
	u8 flags; /* SITE_* and HOTSPOT_ROW_* */
};

_Static_assert(sizeof(struct hotspot_site) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "a site must fit a memo");

#define hotspot_tables_of(w) walk_runtime_data(w, OWNER_HOTSPOT, struct hotspot_tables)
#define hotspot_cursor_of(w) walk_side(w, OWNER_HOTSPOT, struct hotspot_cursor)
#define hotspot_site_of(w) ((struct hotspot_site *)walk_here(w)->memo)

/* Only the host walks a virtual thread that is on no carrier. */
#ifdef __bpf__
#define hotspot_is_unmounted(w) false
#else
#define hotspot_is_unmounted(w) (hotspot_cursor_of(w)->is_unmounted)
#endif

/* Fills the current pc's site, or stops the walk and returns false. */
int hotspot_learn(struct walk *w);
/* Sets the rule of a running method that has no layout. False if only the host can tell. */
int hotspot_match_running(struct walk *w);
/* Pushes the interpreted frame of `method`; where the frame is not built, `fp` is 0 and `bci`
 * counts. */
int hotspot_push_interpreted(struct walk *w, u64 method, u64 fp, s64 bci);
/* Pushes a frame that deoptimisation is rebuilding. False if it is whole by now. */
int hotspot_push_unpacking(struct walk *w, u64 caller_sp);
/* The fingerprint of a pool's class in `w->value`, 0 if it is never unloaded. */
int hotspot_fingerprint_class(struct walk *w, u64 pool);
/* Takes the interpreted callers that need no read, with no step for each. fp must be spilled. */
int hotspot_run_interpreted(struct walk *w);
/* The current thread's JavaThread, or 0. */
u64 hotspot_thread(struct walk *w);

/* The step in the stubs that thaw continuations. */
int hotspot_step_thaw(struct walk *w);
/* The step in an interpreted frame of a chunk. */
int hotspot_step_frozen_interpreted(struct walk *w);
/* And in any frame of a chunk that runs no bytecodes. */
int hotspot_skip_frozen_stub(struct walk *w);
/* Goes on in the caller of a frozen frame, which may be in the next chunk or on the carrier. */
int hotspot_return_frozen(struct walk *w, u64 slot, u64 sp);
/* As a walk stops, reads what a late one would need of the mounted virtual thread. */
int hotspot_note_continuation(struct walk *w);
/* Labels the walk with the id of the mounted virtual thread. False if that cannot be known. */
int hotspot_read_label(struct walk *w);

/* The word at `address`; 0 where it cannot be read. */
INLINE u64 hotspot_word(struct walk *w, u64 address)
{
	env_read(w, address, &w->value, sizeof(w->value));
	return w->value;
}

/* The object of a field, or 0 if the collector may have moved it. */
INLINE u64 hotspot_read_reference(struct walk *w, const struct hotspot_tables *vm, u64 field)
{
	u64 stored = hotspot_word(w, field);

	if (vm->heap.bad_colours && stored & hotspot_word(w, vm->heap.bad_colours))
		return 0;
	return hotspot_decode_reference(&vm->heap, stored);
}

/* Reads a return address from the stack, and takes its signature off. */
INLINE bool hotspot_read_return(struct walk *w, u64 slot, u64 *pc)
{
	if (!walk_stack(w, slot, pc))
		return false;
	*pc = walk_plain_address(w, *pc);
	return true;
}

/* Where the walk goes on above an interpreter's frame that ends at `end` and has this caller's sp.
 */
INLINE u64 hotspot_sp_above(u64 end, u64 caller_sp)
{
	return HOTSPOT_FRAMES_OVERLAP && caller_sp < end ? end : caller_sp;
}

INLINE bool hotspot_is_code(const struct hotspot_tables *vm, u64 address)
{
	return address - vm->code_start < vm->code_end - vm->code_start;
}

/* BPF would load an unaligned word a byte at a time, though the machine needs no alignment. */
#ifdef __bpf__
typedef u64 loose_u64;
#else
typedef u64 loose_u64 __attribute__((aligned(1)));
#endif

/* Eight bytes of what was read into `w->scratch`. */
INLINE u64 hotspot_scratch(const struct walk *w, u64 offset)
{
	OPAQUE(offset);
	/* The loader has checked the offsets. The mask is for the verifier. */
	return *(const loose_u64 *)((const u8 *)w + offsetof(struct walk, scratch) +
				    (offset & (SCRATCH_REACH - 1)));
}

/* Reads the header of a live block of the code cache into `w->scratch`. */
INLINE bool hotspot_read_block(struct walk *w, const struct hotspot_tables *vm, u64 blob)
{
	u64 block = blob - vm->blob.block_size;

	/* A small stub can be the last thing in the committed memory. */
	if (!env_read(w, block, w->scratch, HOTSPOT_BLOCK_BYTES) &&
	    !env_read(w, block, w->scratch, SMALLEST_BLOCK))
		return false;
	return (u8)hotspot_scratch(w, vm->blob.block_used) == 1;
}

#define hotspot_blob_field(w, vm, field)                                                           \
	hotspot_scratch(w, (vm)->blob.block_size + (vm)->blob.field)

INLINE bool hotspot_block_is_nmethod(const struct walk *w, const struct hotspot_tables *vm)
{
	return (u16)hotspot_blob_field(w, vm, header_size) == vm->blob.nmethod_size;
}

INLINE u32 hotspot_block_identity(const struct walk *w, const struct hotspot_tables *vm)
{
	if (hotspot_block_is_nmethod(w, vm))
		return hotspot_blob_field(w, vm, compile_id);
	return hotspot_stub_identity(hotspot_blob_field(w, vm, name),
				     hotspot_blob_field(w, vm, frame_words));
}

/* A frame of `words` words, which ends in its frame record. */
INLINE void hotspot_set_frame(struct hotspot_site *site, s16 words)
{
	site->rule = (struct hotspot_rule){
		.how[HOTSPOT_RETURN_ADDRESS] = HOTSPOT_AT | REG_SP,
		.words[HOTSPOT_RETURN_ADDRESS] = (s16)(words - RECORD_WORDS + RETURN_WORD),
		.how[HOTSPOT_CALLER_SP] = HOTSPOT_IS | REG_SP,
		.words[HOTSPOT_CALLER_SP] = words,
		.how[HOTSPOT_CALLER_FP] = HOTSPOT_AT | REG_SP,
		.words[HOTSPOT_CALLER_FP] = (s16)(words - RECORD_WORDS),
	};
}

INLINE u64 hotspot_blob_address(const struct hotspot_tables *vm, u64 blob, u64 field)
{
	return vm->blob.holds_addresses ? field : blob + (u32)field;
}

/* Call it before the first frame that runs bytecodes is pushed. */
INLINE void hotspot_note_top(struct walk *w)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	if (!cursor->top_depth)
		cursor->top_depth = w->at.depth + 1;
}
