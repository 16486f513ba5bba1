// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * A frame's identity takes four reads, of objects that only the collector frees or moves. One that
 * is on a stack after a collection has marked the heap stays where it is until the next collection
 * begins; if it is old, until the next major one. So a memo is stamped with the count of those, and
 * holds while that count is the same. Marking frees nothing, and may be left half done for long, so
 * a memo that is made meanwhile holds until it ends. Any other memo holds for one walk.
 */
#include "unwind/ruby_identity.h"

#include "unwind/ruby_stack.h"

ASSERT_SHORT_LOOP(NESTING_LIMIT);

#define NEVER_OLD (-1U) /* no object has all of these flags */

enum stamp_kind {
	STAMP_WALK = 1,
	STAMP_MARKING,
	STAMP_YOUNG,
	STAMP_OLD,
};

/* Forked processes share the walk's cache, and count their collections alike. */
INLINE u64 stamp(const struct walk *w, enum stamp_kind kind, u64 count)
{
	return walk_mix(walk_mix(0, (u64)w->image << 32 | kind), count);
}

INLINE u64 find_objspace(struct walk *w, const struct ruby_collector *collector)
{
	u64 variable = collector->vm + walk_runtime_bias(w, OWNER_RUBY);
	u64 *memo = walk_memo(w, variable + 1); /* the variable's own key is taken */

	if (memo[0] != w->image || !memo[1]) {
		memo[0] = w->image;
		memo[1] = walk_read_word(w, walk_read_word(w, variable) + collector->objspace);
	}
	return memo[1];
}

STEP int ruby_choose_stamps(struct walk *w)
{
	const struct ruby_collections *counts;
	const struct ruby_data *data;
	struct side *side;
	u64 objspace, count;
	u8 state;

	if (!w)
		return 0;
	side = side_of(w);
	side->this_walk = side->young = side->old = stamp(w, STAMP_WALK, w->heap_round);
	side->old_flags = 0;
	data = w->image && !w->at.late ? ruby_data_of(w) : NULL;
	if (!data || !data->collector.objspace)
		return 0;
	objspace = find_objspace(w, &data->collector);
	counts = view(w, collections);
	count = objspace + data->collector.count;
	if (!read_view(w, collections, count - offsetof(struct ruby_collections, count)) ||
	    counts->minor + counts->major != counts->count)
		return 0;
	side->young = stamp(w, STAMP_YOUNG, counts->count);
	side->old = stamp(w, STAMP_OLD, counts->major);
	/* This is read last, so a collection that another thread begins meanwhile has no stamp. */
	if (!env_read(w, objspace + data->collector.flags, &state, sizeof(state)))
		return 0;
	if ((state & RUBY_COLLECTOR_MODE) == RUBY_COLLECTOR_MARKING &&
	    walk_read_word(w, count) == counts->count) {
		side->young = stamp(w, STAMP_MARKING, counts->count);
		side->old_flags = NEVER_OLD;
	}
	state &= RUBY_COLLECTOR_MODE | RUBY_COLLECTOR_RUNNING;
	if (state == RUBY_COLLECTOR_IDLE || state == RUBY_COLLECTOR_SWEEPING)
		side->old_flags = data->collector.old_flags;
	return 0;
}

/* These two give the object's flags, or 0 if something could not be read and counts as zeros. */
INLINE u64 add_iseq(struct walk *w, struct ruby_memo *memo, u64 iseq)
{
	const struct ruby_body *body = view(w, body);
	u64 flags;

	read_view(w, iseq, iseq);
	flags = read_view(w, body, view(w, iseq)->body) ? view(w, iseq)->flags : 0;
	memo->code = body->code;
	memo->size = body->size < RUBY_NO_POSITION ? body->size : RUBY_NO_POSITION;
	memo->identity += ruby_hash_body(body);
	if (!memo->entry) {
		flags = read_view(w, label, body->label) ? flags : 0;
		memo->identity += ruby_hash_label(view(w, label));
	}
	return (flags & RUBY_INTERNAL_TYPE) == RUBY_INTERNAL_ISEQ ? flags : 0;
}

INLINE u64 add_method(struct walk *w, struct ruby_memo *memo)
{
	bool is_read = read_view(w, definition, view(w, entry)->definition);

	memo->code = view(w, definition)->function;
	memo->identity += ruby_hash_method(view(w, entry), view(w, definition));
	return is_read ? view(w, entry)->flags : 0;
}

/* The entry, if there is one, is in view. Zeros give an identity that no live frame has. */
STEP int ruby_make_memo(struct walk *w, u64 iseq, u64 entry)
{
	const struct side *side;
	struct ruby_memo *memo;
	u64 flags = -1ULL;

	if (!w)
		return 0;
	side = side_of(w);
	memo = (struct ruby_memo *)walk_memo(w, ruby_memo_key(iseq, entry));
	*memo = (struct ruby_memo){ .stamp = side->this_walk, .entry = entry };
	if (entry)
		flags &= add_method(w, memo);
	if (iseq)
		flags &= add_iseq(w, memo, iseq);
	/* The newest frame may be half written, and still point to what is dead. */
	if (flags && side->old_flags && side->frame != side->top + side->frame_size)
		memo->stamp =
			(flags & side->old_flags) == side->old_flags ? side->old : side->young;
	return (int)w->last_used;
}

STEP int ruby_find_known(struct walk *w, u64 iseq, u64 entry)
{
	return w ? (int)ruby_recall(w, iseq, entry) : -1;
}

INLINE u64 type_in_view(struct walk *w)
{
	return view(w, entry)->flags & RUBY_INTERNAL_TYPE;
}

/* The index of the memo if the object is a method's entry or holds one, or else -1. */
STEP int ruby_try_entry(struct walk *w, u64 iseq, u64 entry)
{
	int index;

	if (!w)
		return -1;
	index = (int)ruby_recall(w, iseq, entry);
	if (index >= 0 || !read_view(w, entry, entry))
		return index;
	if (type_in_view(w) == RUBY_INTERNAL_SVAR) {
		entry = view(w, entry)->holder;
		index = entry ? ruby_find_known(w, iseq, entry) : -1;
		if (!entry || index >= 0 || !read_view(w, entry, entry))
			return index;
	}
	return type_in_view(w) == RUBY_INTERNAL_ENTRY ? ruby_make_memo(w, iseq, entry) : -1;
}

STEP int ruby_find_memo(struct walk *w, u64 iseq)
{
	const struct ruby_environment *environment;
	int index;

	if (!w)
		return 0;
	environment = view(w, environment);
	for (u64 level = 0; level < NESTING_LIMIT; level++) {
		index = environment->entry ? ruby_try_entry(w, iseq, environment->entry) : -1;
		if (index >= 0)
			return index;
		if (environment->flags & RUBY_ENVIRONMENT_LOCAL || !ruby_view_outer_environment(w))
			break;
	}
	index = ruby_find_known(w, iseq, 0);
	return index < 0 ? ruby_make_memo(w, iseq, 0) : index;
}
