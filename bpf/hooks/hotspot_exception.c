// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Counts each Java exception once. Optimized code throws to a handler in the same compiled method
 * by a plain jump, so an exception is counted where its stack trace is filled in, which all code
 * leaves to the VM.
 *
 * An exception that has no trace, or is thrown again and again, shows only when the VM looks for a
 * handler. That happens once in each frame that it passes, so the thread's latest exceptions are
 * kept to tell a new throw from one that is on its way out.
 */
#include "hooks/hotspot_hook.h"

#define RECENT_COUNT 8 /* a handler may throw and catch others before it passes its own on */
#define BYTECODE_ATHROW 0xbf
/* C1's stub saves all registers for a throw in its caller, and none for one from a callee. */
#define SMALL_STUB_SIZE 64

struct exception {
	u64 object, class;
	u64 frame; /* an address within the last frame that it was seen in, or 0 before the first */
	u64 place; /* the instruction or bytecode there */
	u8 kind;   /* of the hook that saw it last */
	bool has_fresh_trace; /* it has been counted only where that was filled in */
};

struct recent {
	struct exception exceptions[RECENT_COUNT];
	u64 count; /* of all that were ever added */
};

/* By the task's id. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, struct recent);
} hotspot_throws SEC(".maps");

struct hit {
	struct exception seen;
	struct object_format format;
	bool is_from_callee;
};

_Static_assert(sizeof(struct hit) <= FIELD_SIZE(struct walk, scratch), "it lies in the scratch");
ASSERT_SHORT_LOOP(RECENT_COUNT);

INLINE struct hit *hit_of(struct slot *slot)
{
	return (struct hit *)slot->walk.scratch;
}

INLINE void read_search_for_handler(struct slot *slot, const struct hook *hook)
{
	u64 thread = hook_argument(slot, 0);
	u64 anchor = field_address(slot, hook, thread, HOTSPOT_FIELD_THREAD_ANCHOR);
	u64 sp = field_word(slot, hook, anchor, HOTSPOT_FIELD_ANCHOR_SP);
	u64 fp = field_word(slot, hook, anchor, HOTSPOT_FIELD_ANCHOR_FP);
	struct hit *hit = hit_of(slot);

	if (hook->kind == HOTSPOT_CATCH_INTERPRETED) {
		hit->seen.object = hook_argument(slot, 1);
		hit->seen.frame = fp;
		hit->seen.place = slot->walk.at.regs[HOTSPOT_BCP_REGISTER];
		hit->is_from_callee = (u8)read_user_word(hit->seen.place) != BYTECODE_ATHROW;
	} else {
		hit->seen.object = field_word(slot, hook, thread, HOTSPOT_FIELD_THREAD_EXCEPTION);
		/* The anchor is a stub's, whose frame record lies right below the method's frame.
		 */
		hit->seen.frame = (hook->kind == HOTSPOT_CATCH_C1 ? fp : sp) + 2 * sizeof(u64);
		hit->seen.place = field_word(slot, hook, thread, HOTSPOT_FIELD_THREAD_EXCEPTION_PC);
		hit->is_from_callee = hook->kind == HOTSPOT_CATCH_C2 || fp - sp <= SMALL_STUB_SIZE;
	}
}

INLINE struct recent *recent_of(struct slot *slot)
{
	u64 task = slot->last_task;
	struct recent *recent = bpf_map_lookup_elem(&hotspot_throws, &task);

	if (recent)
		return recent;
	/* Linux 6.1 takes a new value from a map, but not from the argument of a global function.
	 */
	slot = slot_at_index(slot->walk.slot);
	if (!slot)
		return NULL;
	__builtin_memset(slot->page.bytes, 0, sizeof(*recent));
	bpf_map_update_elem(&hotspot_throws, &task, slot->page.bytes, BPF_ANY);
	return bpf_map_lookup_elem(&hotspot_throws, &task);
}

INLINE struct exception *recent_at(struct recent *recent, u64 index)
{
	OPAQUE(index);
	return &recent->exceptions[index % RECENT_COUNT];
}

/*
 * A collection may have moved the object. So it is also taken for the latest of its class that had
 * its trace filled in: another one of that class would have shown there too.
 */
INLINE struct exception *find_recent(struct recent *recent, const struct exception *seen)
{
	struct exception *moved = NULL;

	for (u64 age = 1; age <= RECENT_COUNT; age++) {
		struct exception *known = recent_at(recent, recent->count - age);

		if (known->class != seen->class)
			continue;
		if (known->object == seen->object)
			return known;
		if (!moved && known->has_fresh_trace)
			moved = known;
	}
	return moved;
}

/* An exception on its way out reaches only frames further out, whose addresses are higher. */
INLINE bool is_thrown_anew(const struct exception *known, const struct hit *hit)
{
	const struct exception *seen = &hit->seen;

	if (seen->frame != known->frame)
		return seen->frame < known->frame;
	/* A handler that passes it on, as `finally` does, lies at another place. */
	return hit->is_from_callee || seen->place == known->place;
}

/* Deoptimisation has the interpreter look for the handler again, in frames of its own. */
INLINE bool may_be_deoptimised(const struct exception *known, const struct exception *seen)
{
	return known->has_fresh_trace && known->kind == HOTSPOT_CATCH_C2 &&
	       seen->kind == HOTSPOT_CATCH_INTERPRETED;
}

/* Remembers the hit's exception. True if it is to be counted. */
STEP int hotspot_note_exception(struct slot *slot)
{
	struct recent *recent = slot ? recent_of(slot) : NULL;
	struct exception *known;
	struct hit *hit;
	bool is_new;

	if (!slot || !recent)
		return false;
	hit = hit_of(slot);
	known = hit->seen.has_fresh_trace ? NULL : find_recent(recent, &hit->seen);
	is_new = !known || is_thrown_anew(known, hit);
	if (!known)
		known = recent_at(recent, recent->count++);
	else if (!is_new)
		hit->seen.has_fresh_trace = known->has_fresh_trace;
	else if (may_be_deoptimised(known, &hit->seen))
		is_new = false;
	*known = hit->seen;
	return is_new;
}

STEP int hotspot_sample_exception(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	struct hit *hit;

	if (!slot || !hook)
		return false;
	hit = hit_of(slot);
	*hit = (struct hit){ .seen = { .kind = hook->kind,
				       .has_fresh_trace = hook->kind == HOTSPOT_FILL_TRACE } };
	if (hook->kind == HOTSPOT_FILL_TRACE)
		hit->seen.object = read_user_word(hook_argument(slot, 1));
	else
		read_search_for_handler(slot, hook);
	read_object_format(slot, hook, &hit->format);
	hit->seen.class = hotspot_decode_class(&hit->format, read_user_word(hit->seen.object),
					       read_user_word(hit->seen.object + sizeof(u64)));
	if (!hotspot_note_exception(slot))
		return false;
	slot->sample.weight = 1;
	slot->sample.block = hit->is_from_callee ? HOTSPOT_THROWER_IS_GONE : 0;
	hotspot_set_class(slot, key, hit->seen.class);
	return true;
}
