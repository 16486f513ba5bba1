// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Samples the calls of native allocators; include/allocator_place.h says where they are seen. */
#include "allocator_place.h"
#include "arch/calls.h"
#include "hooks/held.h"
#include "hooks/hook.h"
#include "loops.h"
#include "mappings.h"

/* From the kernel's uapi/asm-generic/mman-common.h. */
#define PROT_NONE 0
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAP_GROWSDOWN 0x100
#define MAP_NORESERVE 0x4000
#define MAP_STACK 0x20000

#define LAST_ERRNO 4095
#define TEXT_PIECE_SIZE 128
#define TEXT_PIECE_LIMIT 128 /* the rest of a longer text does not count */

ASSERT_SHORT_LOOP(INNER_CALLER_LIMIT);
ASSERT_SHORT_LOOP(TEXT_PIECE_LIMIT);

/*
 * A signal handler's calls have other frames, and a forked child has another thread. An announced
 * call has an empty note, with its return address for a frame.
 */
struct allocator_call {
	u64 thread, frame;
};

struct allocator_note {
	u64 return_address; /* tells a note that an exception or a longjmp has left behind */
	u64 size, weight;   /* the weight is 0 unless the call is sampled */
	u64 out;	    /* see struct allocator_signature; or 0 */
	u64 block;	    /* the result, once it is known */
	/* What the entry took out of the table of held blocks, and its number there. */
	u64 old, old_size, old_number;
	u64 saved[SAVED_COUNT]; /* the caller's registers, from which the stack is walked */
	u8 is_mapping, is_handed_over;
	u8 is_only_room; /* a stack, or a runtime's heap that grows, which is no leak */
};

/* A call that is not seen to end leaves its note behind, so the oldest notes must make room. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct allocator_call);
	__type(value, struct allocator_note);
} allocator_notes SEC(".maps");

INLINE const struct allocator_place *place_at(u64 key)
{
	const struct hook *hook = hook_at(key);

	return hook ? (const void *)hook->data : NULL;
}

STEP u64 read_probed_register(u64 reg)
{
	struct pt_regs copy;

	return arch_register(arch_probed_registers(current_task(), &copy), reg);
}

/* 0 for what is no register. */
INLINE u64 probed_register(u64 reg)
{
	return reg < REG_COUNT ? read_probed_register(reg) : 0;
}

STEP u64 probed_address(void)
{
	struct pt_regs copy;

	return arch_probed_address(arch_probed_registers(current_task(), &copy));
}

STEP u64 probed_branch_is_taken(u64 condition)
{
	struct pt_regs copy;

	return arch_branch_is_taken(arch_probed_registers(current_task(), &copy), condition);
}

INLINE struct allocator_call call_with(u64 frame)
{
	return (struct allocator_call){ bpf_get_current_pid_tgid(), frame };
}

INLINE u64 frame_at(const struct allocator_place *place)
{
	return probed_register(place->call.frame_register) + place->call.frame_offset;
}

/* Of the call with this frame, at the hook with this key. */
INLINE u64 return_address_at(u64 key, u64 frame)
{
	const struct allocator_place *place;

	if (ARCH_ENTRY_HEIGHT) /* a call pushes it */
		return read_user_word(frame - ARCH_ENTRY_HEIGHT);
	place = place_at(key);
	if (!place)
		return 0;
	return plain_code_address(place->call.return_register == PLACE_NOTHING
					  ? read_user_word(frame + place->call.return_offset)
					  : read_probed_register(place->call.return_register));
}

INLINE struct allocator_note *note_of(u64 key, const struct allocator_call *call)
{
	struct allocator_note *note = bpf_map_lookup_elem(&allocator_notes, call);

	return note && note->return_address == return_address_at(key, call->frame) ? note : NULL;
}

/* Returns the call's new note, which says nothing yet. */
INLINE struct allocator_note *add_note(u64 key, const struct allocator_call *call)
{
	static const struct allocator_note empty;
	struct allocator_note *note;

	bpf_map_update_elem(&allocator_notes, call, &empty, BPF_ANY);
	note = bpf_map_lookup_elem(&allocator_notes, call);
	if (note)
		note->return_address = return_address_at(key, call->frame);
	return note;
}

/* Whether the function was jumped to by another, whose call it only carries on. */
STEP int takes_over_call(u64 key, u64 frame)
{
	struct allocator_call call = call_with(frame);
	struct allocator_note *note = note_of(key, &call);
	bool is_handed_over = note && note->is_handed_over;

	if (!note)
		return false;
	note->is_handed_over = false;
	if (!is_handed_over || !(note->weight | note->old_number))
		bpf_map_delete_elem(&allocator_notes, &call);
	return is_handed_over;
}

/* It keeps a note that the call has already. */
STEP int ensure_note(u64 key, u64 frame, u64 is_handed_over)
{
	struct allocator_call call = call_with(frame);
	struct allocator_note *note = note_of(key, &call) ?: add_note(key, &call);

	if (note)
		note->is_handed_over = is_handed_over;
	return 0;
}

STEP int is_allocators_own_call(u64 key, u64 frame)
{
	const struct allocator_place *place = place_at(key);
	struct allocator_call announced = call_with(return_address_at(key, frame));
	u64 distance, is_listed = 0;

	if (!place)
		return false;
	distance = announced.frame - probed_address();
	for (u64 i = 0; i < INNER_CALLER_LIMIT && !is_listed; i++)
		is_listed = (u64)(s64)place->inner_callers[i] == distance;
	return is_listed || bpf_map_lookup_elem(&allocator_notes, &announced);
}

STEP int is_anonymous_mapping(u64 address)
{
	struct kernel_mapping mapping = { 0 };

	return !find_mapping(address, &mapping) || !mapping.key;
}

/* What a copy of up to `limit` characters takes. */
STEP u64 size_of_text(u64 address, u64 limit)
{
	char piece[TEXT_PIECE_SIZE];
	long size = sizeof(piece);
	u64 length = 0;

	for (u64 i = 0; i < TEXT_PIECE_LIMIT && size == sizeof(piece); i++) {
		length = i * (sizeof(piece) - 1);
		size = bpf_probe_read_user_str(piece, sizeof(piece), (void *)(address + length));
	}
	length += size > 0 ? size - 1 : 0;
	return address ? (length < limit ? length : limit) + 1 : 0;
}

/* The bytes that the call asks for, or 0 if they do not count. */
INLINE u64 requested_size(const struct allocator_place *place)
{
	u64 size = probed_register(place->signature.size), count;

	if (place->signature.action == ACTION_MAP &&
	    ((u32)probed_register(CALL_ARGUMENT(2)) == PROT_NONE ||
	     !(probed_register(CALL_ARGUMENT(3)) & MAP_ANONYMOUS)))
		return 0;
	if (place->signature.action == ACTION_REMAP &&
	    !is_anonymous_mapping(probed_register(CALL_ARGUMENT(0))))
		return 0;
	count = probed_register(place->signature.count);
	if (place->signature.action == ACTION_COPY_TEXT)
		return size_of_text(size, place->signature.count == PLACE_NOTHING ? -1ULL : count);
	if (place->signature.count == PLACE_NOTHING)
		return size <= place->size_limit ? size : 0;
	return count && size <= place->size_limit / count ? size * count : 0;
}

/* Each byte has the same chance. Returns the bytes that the sample stands for, or 0 for none. */
INLINE u64 draw_weight(u64 size)
{
	u64 distance = held_sample_distance(), lot;

	if (size >= distance)
		return size;
	lot = (u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
	return lot % distance < size ? distance : 0;
}

/* Takes what the call gives up out of the table. Returns its number if a failure brings it back. */
STEP u64 give_up_old(u64 action, u64 old)
{
	switch (action) {
	case ACTION_ALLOCATE:
		return held_take(old);
	case ACTION_REPLACE:
	case ACTION_FREE:
		held_free(old);
		return 0;
	case ACTION_MAP:
		if (!(probed_register(CALL_ARGUMENT(3)) & MAP_FIXED))
			return 0;
		return held_unmap(old, probed_register(CALL_ARGUMENT(1)));
	default:
		return held_unmap(old, probed_register(CALL_ARGUMENT(1)));
	}
}

INLINE bool is_only_room(u64 replaced_number)
{
	u64 flags = probed_register(CALL_ARGUMENT(3));

	return flags & (MAP_STACK | MAP_GROWSDOWN | MAP_NORESERVE) ||
	       (flags & MAP_FIXED && !replaced_number);
}

STEP int note_call(u64 key, u64 frame, u64 size, u64 weight, u64 old_number)
{
	const struct allocator_place *place = place_at(key);
	struct allocator_call call = call_with(frame);
	struct allocator_note *note = place ? add_note(key, &call) : NULL;

	if (!note)
		return 0;
	note->size = size;
	note->weight = weight;
	note->out = probed_register(place->signature.out);
	note->is_mapping = place->signature.action >= ACTION_MAP;
	note->old = probed_register(place->signature.block);
	note->old_size = probed_register(CALL_ARGUMENT(1));
	note->old_number = old_number;
	note->is_only_room = place->signature.action == ACTION_MAP && is_only_room(old_number);
#pragma unroll
	for (int i = 0; i < SAVED_COUNT; i++)
		note->saved[i] = probed_register(SAVED_REGISTER(i));
	return 0;
}

/* This and see_end() return the weight of a sample that is to be taken now, or 0. */
INLINE u64 see_entry(u64 key, const struct allocator_place *place)
{
	u64 old = probed_register(place->signature.block), old_number = 0, frame, size, weight;

	if (place->signature.size == PLACE_NOTHING) {
		if (old)
			give_up_old(place->signature.action, old);
		return 0;
	}
	frame = frame_at(place);
	if (takes_over_call(key, frame))
		return 0;
	if (old)
		old_number = give_up_old(place->signature.action, old);
	size = requested_size(place);
	weight = draw_weight(size);
	if (weight && is_allocators_own_call(key, frame))
		weight = 0;
	if (!place->awaits_end)
		return weight;
	/* realloc(block, 0) frees the block, even if it gives NULL. */
	if (place->signature.action == ACTION_ALLOCATE &&
	    (!probed_register(place->signature.size) ||
	     (place->signature.count != PLACE_NOTHING && !probed_register(place->signature.count))))
		return 0;
	if (weight | old_number)
		note_call(key, frame, size, weight, old_number);
	return 0;
}

/* 0 if the call has failed. */
INLINE u64 block_of(const struct allocator_note *note, u64 result)
{
	if (note->out)
		return (u32)result ? 0 : read_user_word(note->out);
	return result >= (u64)-LAST_ERRNO ? 0 : result;
}

INLINE bool wants_every_block(void)
{
	const struct control *control = the_control();

	return control && control->hooked_events >> HOOKED_MALLOC & 1;
}

STEP u64 see_end(u64 key, u64 frame, u64 result_register)
{
	struct allocator_call call = call_with(frame);
	struct allocator_note *note = note_of(key, &call);

	if (!note)
		return 0;
	note->block = block_of(note, probed_register(result_register));
	if (note->block && note->weight && (!note->is_only_room || wants_every_block()))
		return note->weight;
	if (!note->block && note->old_number) {
		if (note->is_mapping)
			held_map_back(note->old, note->old_size, note->old_number);
		else
			held_put_back(note->old, note->old_number);
	}
	bpf_map_delete_elem(&allocator_notes, &call);
	return 0;
}

STEP u64 allocator_sees_call(u64 key)
{
	const struct hook *hook = hook_at(key);
	const struct allocator_place *place;
	u64 weight, is_taken, result;

	if (!hook)
		return 0;
	place = (const void *)hook->data;
	weight = hook->kind & ROLE_ENTRY ? see_entry(key, place) : 0;
	if (hook->kind == ROLE_ENTRY)
		return weight;
	if (hook->kind & ROLE_ANNOUNCEMENT)
		ensure_note(key, probed_address() + place->announced, false);
	is_taken = place->is_branch && probed_branch_is_taken(place->condition);
	if (hook->kind & ROLE_HANDOVER && is_taken == place->is_branch) {
		ensure_note(key, frame_at(place), true);
		return weight;
	}
	result = is_taken ? place->result[1] : place->result[0];
	return weight || result == PLACE_NOTHING ? weight : see_end(key, frame_at(place), result);
}

/* At an entry the caller's registers are still in place. */
STEP int allocator_hook(struct slot *slot, u64 key)
{
	const struct allocator_place *place = place_at(key);
	struct allocator_call call;
	const struct allocator_note *note;

	if (!slot || !place)
		return false;
	call = call_with(frame_at(place));
	slot->sample.weight = slot->sample.size;
	slot->walk.at.pc = return_address_at(key, call.frame);
	slot->walk.at.regs[REG_SP] = call.frame;
	slot->walk.at.exact = false;
	note = note_of(key, &call);
	if (!note || !note->block) {
		slot->sample.size = requested_size(place);
		return true;
	}
	slot->sample.size = note->size;
	if (!note->is_only_room)
		slot->sample.block = held_add(note->block, note->size, note->is_mapping);
#pragma unroll
	for (int i = 0; i < SAVED_COUNT; i++)
		slot->walk.at.regs[SAVED_REGISTER(i)] = note->saved[i];
	bpf_map_delete_elem(&allocator_notes, &call);
	return true;
}
