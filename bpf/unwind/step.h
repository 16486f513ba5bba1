/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a step is made of. The walk calls the step of whoever owns the current pc, `STEP int
 * NAME_step(struct walk *w)`, until one stops it. A step pushes the frames that it finds, usually
 * one, and then moves to the caller with walk_return(), moves its side cursor, or stops. Its result
 * is ignored; the helpers that end a step return 0 so that it can `return walk_stop(...)`.
 */
#pragma once

#include "unwind/env.h"

/* Pushes the native frame at the current pc and moves to its caller. */
int native_step(struct walk *w);
/* Takes many such steps while they are plain, and is false if it took none. */
int native_run(struct walk *w);
/* The same move, by the current pc's rule, without a frame. */
int native_unwind(struct walk *w);
/* The frame_base() of code that keeps a frame pointer, right in its prologue and epilogue too. */
u64 frame_pointer_base(struct walk *w);
/* The move by that base. */
int frame_pointer_unwind(struct walk *w, u64 base);
/* The move by a rule of the kind CFI_GOROUTINE, with its `offset` and `addend`. */
int native_resume_goroutine(struct walk *w, u64 offset, u64 addend);
/* The same for CFI_CGO_CALL. */
int native_leave_cgo_call(struct walk *w, u64 offset, u64 addend);
/* The whole step for a rule of the kind CFI_LANDING. */
int native_land(struct walk *w);
/* The same for CFI_SWAP and CFI_LEAP. */
int native_enter_context(struct walk *w);
/* Whether the last frame began a fiber, given that its return address lies in no code. */
int fiber_ends_outside_code(struct walk *w);
/* The same, given that it lies in code where no call precedes it. */
int fiber_ends_without_call(struct walk *w);
/* Whether the code shows that no call returns to `pc`, and if asked that a return precedes it. */
int code_lacks_call_before(struct walk *w, u64 pc, u64 only_after_return);

/* The index in `w->cache` of what is known about the code at `pc`, or -1 if nothing is. */
int walk_find_code(struct walk *w, u64 pc);
/* Adds that entry for a pc in this range, and gives its index. */
int walk_add_code(struct walk *w, const struct code_range *range, u64 pc);
/* Moves the stack window to `address` and leaves the word there in `w->value`. */
int walk_move_window(struct walk *w, u64 address);

INLINE int walk_stop(struct walk *w, enum stop_reason reason)
{
	if (!w->at.stop)
		w->at.stop = reason;
	return 0;
}

/*
 * Stops, and asks the host to refresh this process's tables and to run the same step again, with a
 * copy of the stack from sp up and `w->at.late` set. So call it before the step pushes or moves
 * anything. `reason` stands if the host cannot take the sample, or defers it too.
 */
INLINE int walk_defer(struct walk *w, enum stop_reason reason)
{
	if (!w->at.stop)
		w->at.deferred = true;
	return walk_stop(w, reason);
}

/* Goes on, but marks the stack: some frames are missing from it. */
INLINE void walk_mark_incomplete(struct walk *w, enum stop_reason reason)
{
	if (!w->at.incomplete_reason)
		w->at.incomplete_reason = reason;
}

/*
 * Whether the walk is late, and has no copy of the frames that this runtime keeps on its heap. It
 * also marks the stack if any such copy was made after the thread had run on.
 */
INLINE bool walk_lacks_heap_frames(struct walk *w, enum owner owner)
{
	if (env_heap_is_later(w))
		walk_mark_incomplete(w, STOP_LATE_READ);
	return w->at.late && !(w->at.copied >> owner & 1);
}

/* The frame record of a function whose frame ends in one, given its caller's sp. */
INLINE u64 frame_record_below(u64 caller_sp)
{
	return caller_sp - FRAME_RECORD_SIZE;
}

/* Where a frame record keeps the return address. */
INLINE u64 frame_return_slot(u64 record)
{
	return record + FRAME_RECORD_RETURN;
}

/* The same for the record below a caller's sp. */
INLINE u64 frame_return_slot_below(u64 caller_sp)
{
	return caller_sp - (FRAME_RECORD_SIZE - FRAME_RECORD_RETURN);
}

/* For choosing without a branch, which costs the verifier states and the CPU a wrong guess. */
INLINE u64 all_ones_if_at_most(u64 value, u64 limit)
{
	u64 sign = (limit - value) >> 63;

	OPAQUE(sign);
	return sign - 1;
}

INLINE u64 walk_window_word(const struct walk *w, u64 offset)
{
	OPAQUE(offset);
	return w->window[offset / sizeof(u64) % ARRAY_SIZE(w->window)];
}

/* A word of the native stack, through a window that costs one read for many frames. */
INLINE bool walk_stack(struct walk *w, u64 address, u64 *value)
{
	u64 offset = arch_untagged(address) - w->window_start;

	if (offset < w->window_size) {
		*value = walk_window_word(w, offset);
		if (!(address & 7))
			return true;
	}
	if (!walk_move_window(w, arch_untagged(address)))
		return false;
	*value = w->value;
	return true;
}

/* A word of target memory; 0 where it cannot be read. */
INLINE u64 walk_read_word(struct walk *w, u64 address)
{
	return env_read(w, address, &w->value, sizeof(w->value)) ? w->value : 0;
}

/* Ends a walk whose walk_stack() failed. */
INLINE int walk_stack_failed(struct walk *w)
{
	return walk_stop(w, w->at.late ? STOP_STACK_COPY : STOP_STACK_READ);
}

INLINE u64 walk_sp(const struct walk *w)
{
	return w->at.regs[REG_SP];
}

/*
 * Where a call pushes nothing, a frame record may lie anywhere in its frame. A step that leaves a
 * frame by its record alone then forgets REG_SP, and walk_sp() is only the lowest that it can be.
 */
INLINE bool walk_sp_is_exact(const struct walk *w)
{
	return ARCH_ENTRY_HEIGHT || w->at.known >> REG_SP & 1;
}

/* A register's value in the current frame. In a sample, all are known where `exact` is set. */
INLINE bool walk_register(struct walk *w, u64 reg, u64 *value)
{
	OPAQUE(reg);
	reg &= REG_COUNT - 1;
	*value = w->at.regs[reg];
	if (!(w->at.known >> reg & 1))
		return env_find_register(w, reg, value);
	return !(w->at.spilled >> reg & 1) || walk_stack(w, *value, value) ||
	       env_find_register(w, reg, value);
}

INLINE void walk_set_register(struct walk *w, enum arch_register reg, u64 value)
{
	w->at.regs[reg] = value;
	w->at.known |= 1U << reg;
	w->at.spilled &= ~(1U << reg);
}

/* The register's value is on the stack at `address`. It is read only if somebody asks. */
INLINE void walk_spill_register(struct walk *w, enum arch_register reg, u64 address)
{
	w->at.regs[reg] = address;
	w->at.known |= 1U << reg;
	w->at.spilled |= 1U << reg;
}

INLINE void walk_forget_registers(struct walk *w, u32 mask)
{
	w->at.known &= ~mask;
}

/* Notes where this frame keeps its caller's registers. None is read until it is needed. */
INLINE void walk_restore_registers(struct walk *w, const struct cfi_rule *rule, u64 base)
{
	base += arch_saved_origin(rule);
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++) {
		s64 slot = rule->saved[i];

		if (slot == CFI_SAME)
			continue;
		if (slot == CFI_LOST) {
			walk_forget_registers(w, 1U << SAVED_REGISTER(i));
		} else {
			walk_spill_register(w, SAVED_REGISTER(i), base + slot * 8);
			env_note(w, base + slot * 8, SAVED_MEANING(i));
		}
	}
}

/* A pointer to code, such as a return address, without its signature and tag. */
INLINE u64 walk_plain_address(const struct walk *w, u64 pointer)
{
	return arch_plain_address(pointer, w->at.unused_address_bits);
}

/* Goes on at a return address, on any stack. Only the callee-saved registers stay known. */
INLINE int walk_jump(struct walk *w, u64 pc, u64 sp)
{
	w->at.pc = walk_plain_address(w, pc);
	w->at.regs[REG_SP] = arch_untagged(sp);
	w->at.known &= SAVED_MASK | 1U << REG_SP;
	if (!ARCH_ENTRY_HEIGHT)
		w->at.known |= 1U << REG_SP;
	w->at.exact = false;
	return 0;
}

/*
 * Goes on in the caller, whose frame must lie above this one. Where a call pushes nothing, code
 * that was running may have no frame, and so the same sp as its caller.
 */
INLINE int walk_return(struct walk *w, u64 pc, u64 sp)
{
	u64 may_stay = ARCH_ENTRY_HEIGHT ? 0 : w->at.exact;

	return arch_untagged(sp) + may_stay > walk_sp(w) ? walk_jump(w, pc, sp)
							 : walk_stop(w, STOP_NO_PROGRESS);
}

/* The shift brings the product's well-mixed upper bits down, for the next word. */
INLINE u64 walk_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * HASH_GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

/*
 * Makes the stack's hash depend on the tables, and on the process image, since forked children
 * share tables. These are mixed first, or a small difference in them would cancel one in the first
 * caller's address, and give two stacks one hash.
 */
INLINE void walk_seed_hash(struct walk *w, u32 image)
{
	w->image = image;
	w->at.hash = walk_mix(walk_mix(0, w->tables.generation), image);
}

/* The third word of a `struct frame`. */
INLINE u64 walk_frame_tail(enum owner owner, u16 kind, u32 identity, u8 flags)
{
	return identity | (u64)owner << 32 | (u64)flags << 40 | (u64)kind << 48;
}

INLINE void walk_set_frame(struct walk *w, u64 depth, u64 address, u64 data, u64 tail)
{
	u64 *words = (u64 *)&w->frames[depth];

	words[0] = address;
	words[1] = data;
	words[2] = tail;
}

INLINE u64 walk_hash_frame(u64 hash, u64 address, u64 data, u64 tail)
{
	return walk_mix(hash, address + walk_mix(walk_mix(0, data), tail));
}

/* Adds a frame for good. At the depth limit it stops the walk instead. */
INLINE void walk_push(struct walk *w, enum owner owner, u16 kind, u64 address, u64 data,
		      u32 identity)
{
	u64 depth = w->at.depth;
	u64 tail = walk_frame_tail(owner, kind, identity, w->at.exact & FRAME_EXACT);

	OPAQUE(depth);
	if (depth >= WALK_MAX_FRAMES) {
		w->at.stop = STOP_DEPTH;
		return;
	}
	walk_set_frame(w, depth, address, data, tail);
	w->at.depth = depth + 1;
	if (depth)
		w->at.hash = walk_hash_frame(w->at.hash, address, data, tail);
}

/* What the walk knows about the current pc: its range's tag, its rule and the owner's memo. */
INLINE struct walk_cache_entry *walk_cache_at(struct walk *w, u64 index)
{
	OPAQUE(index);
	return &w->cache[index & (WALK_CACHE_SIZE - 1)];
}

#define walk_here(w) walk_cache_at(w, (w)->here)

INLINE u16 *walk_cache_index(struct walk *w, u64 key)
{
	return &w->index[key * HASH_GOLDEN_RATIO >> (64 - WALK_INDEX_BITS)];
}

INLINE bool walk_cache_holds(struct walk *w, u64 index, u64 key)
{
	const struct walk_cache_entry *entry = walk_cache_at(w, index);

	return !((entry->key ^ key) | (entry->generation ^ w->tables.generation));
}

/* The key's index, or -1. */
INLINE s64 walk_cache_find(struct walk *w, u64 key)
{
	u64 index = (w->last_used + 1) % WALK_CACHE_SIZE;

	if (!walk_cache_holds(w, index, key)) {
		index = *walk_cache_index(w, key);
		if (!walk_cache_holds(w, index, key))
			return -1;
	}
	w->last_used = index;
	return (s64)index;
}

/* A new entry, all zero but for its key. Its index is `w->last_used`. */
INLINE struct walk_cache_entry *walk_cache_add(struct walk *w, u64 key)
{
	u64 index = (w->last_added + 1) % WALK_CACHE_SIZE;
	struct walk_cache_entry *entry;

	if (index == w->here)
		index = (index + 1) % WALK_CACHE_SIZE;
	*walk_cache_index(w, key) = w->last_added = w->last_used = index;
	entry = walk_cache_at(w, index);
	*entry = (struct walk_cache_entry){ .key = key, .generation = w->tables.generation };
	return entry;
}

/* No address in user space has this bit, so such a key never meets a pc. */
#define WALK_MEMO_KEY(key) ((key) | 1ULL << 63)

/*
 * A memo for a key that is no pc, such as a method's address; zero if it is new. It lasts until the
 * next key is added.
 */
INLINE u64 *walk_memo(struct walk *w, u64 key)
{
	s64 index = walk_cache_find(w, WALK_MEMO_KEY(key));

	return (index < 0 ? walk_cache_add(w, WALK_MEMO_KEY(key)) : walk_cache_at(w, index))->memo;
}

/* The offsets that the runtime published with process_publish_data(), or NULL. */
#define walk_runtime_data(w, owner, type)                                                          \
	({                                                                                         \
		_Static_assert(sizeof(type) <= TABLE_SPAN, "runtime data too large");              \
		(const type *)env_table(w, (w)->tables.runtime[owner], sizeof(type));              \
	})

/* What to add to an address in that data, which may be a file's: see known_code.h. */
INLINE u64 walk_runtime_bias(const struct walk *w, enum owner owner)
{
	return w->found_runtime == owner ? w->found_bias : 0;
}

/* The runtime's own cursor. It holds rubbish until walk_enter() has once returned true. */
#define walk_side(w, owner, type)                                                                  \
	({                                                                                         \
		_Static_assert(sizeof(type) <= sizeof((w)->at.side[0]), "cursor too large");       \
		(type *)(w)->at.side[owner];                                                       \
	})

/* True the first time that a walk asks for this owner. */
INLINE bool walk_enter(struct walk *w, enum owner owner)
{
	bool first = !(w->at.entered >> owner & 1);

	w->at.entered |= 1U << owner;
	return first;
}
