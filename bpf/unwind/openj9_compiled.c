// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * OpenJ9: compiled frames. They are found in the VM's own tables (util/jitlook.c), so a method can
 * be walked from the moment that it is compiled. A frame has one size, except at its edges, which
 * depend on the architecture.
 */
#include "unwind/openj9_step.h"

#define TREE_DEPTH 16	  /* of the balanced tree of code caches */
#define BUCKET_LENGTH 32  /* bodies that share one bucket's piece of code */
#define DECOMPILATIONS 16 /* frames of one thread that wait to be decompiled */

ASSERT_SHORT_LOOP(TREE_DEPTH);
ASSERT_SHORT_LOOP(BUCKET_LENGTH);
ASSERT_SHORT_LOOP(DECOMPILATIONS);
ASSERT_SHORT_LOOP(J9SW_JIT_RETURN_TABLE_SIZE);

/* The memo of a pc. */
struct site {
	u64 bucket, first, body;
};

_Static_assert(sizeof(struct site) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "it must fit a memo");

STEP int openj9_is_i2j(struct walk *w, u64 pc)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;

	if (!vm || !openj9_in_glue(vm, pc))
		return false;
	for (u64 i = 0; i < ARRAY_SIZE(vm->i2j_returns); i++) {
		if (pc == vm->i2j_returns[i])
			return true;
	}
	return false;
}

STEP int openj9_is_return(struct walk *w, u64 pc)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;

	return vm && (openj9_in_code_cache(vm, pc) || openj9_is_i2j(w, pc));
}

/* A field of the body that was read last. */
INLINE u64 body_field(const struct walk *w, u64 offset)
{
	OPAQUE(offset);
	return w->scratch[offset % OPENJ9_BODY_BYTES / sizeof(u64)];
}

STEP int openj9_body_holds(struct walk *w, u64 body, u64 pc)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 cold;

	if (!vm || !env_read(w, body, w->scratch, OPENJ9_BODY_BYTES))
		return false;
	if (pc >= body_field(w, vm->at.body_start) && pc < body_field(w, vm->at.body_warm_end))
		return true;
	cold = body_field(w, vm->at.body_cold_start);
	return cold && pc >= cold && pc < body_field(w, vm->at.body_end);
}

/* Each code cache has a hash table, in a tree whose links are relative and tagged. */
STEP u64 openj9_find_bucket(struct walk *w, u64 pc)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 node, start, link;

	if (!vm)
		return 0;
	node = UNTAGGED(openj9_word(w, vm->bodies + vm->at.tree_root));
	for (u64 i = 0; i < TREE_DEPTH; i++) {
		start = openj9_word(w, node + vm->at.table_start);
		if (pc - start < openj9_word(w, node + vm->at.table_end) - start)
			return openj9_word(w, node + vm->at.table_buckets) +
			       ((pc - start) >> OPENJ9_BUCKET_SHIFT) * sizeof(u64);
		link = node + (pc < start ? vm->at.node_right : vm->at.node_left);
		node = link + UNTAGGED(openj9_word(w, link));
		if (node == link)
			break;
	}
	return 0;
}

/* A bucket is one tagged body, or points to a list that ends in one. Leaves the body read. */
STEP u64 openj9_find_body(struct walk *w, u64 pc)
{
	struct site *site;
	u64 list, item;

	if (!w)
		return 0;
	site = (struct site *)walk_memo(w, SITE_KEY(pc));
	if (!site->bucket)
		site->bucket = openj9_find_bucket(w, pc);
	list = openj9_word(w, site->bucket);
	if (!list)
		return 0;
	if (list == site->first && openj9_body_holds(w, site->body, pc))
		return site->body;
	site->first = list;
	if (list & 1)
		list = site->bucket;
	for (u64 i = 0; i < BUCKET_LENGTH; i++) {
		item = openj9_word(w, list + i * sizeof(u64));
		site->body = item & ~1ULL;
		if (openj9_body_holds(w, site->body, pc))
			return site->body;
		if (item & 1 || !item)
			break;
	}
	return 0;
}

/* The interpreter's frame is described where the run of compiled frames began. */
INLINE int return_to_interpreter(struct walk *w, const struct openj9_tables *vm,
				 struct openj9_cursor *c)
{
	u64 sp = UNTAGGED(openj9_slot(w, c->i2j + vm->at.i2j_sp));

	if (sp - c->sp > ARGUMENT_BYTES)
		return openj9_lose(w);
	c->sp = sp;
	c->a0 = openj9_slot(w, c->i2j + vm->at.i2j_a0);
	c->literals = openj9_slot(w, c->i2j + vm->at.i2j_literals);
	c->pc = openj9_slot(w, c->i2j + vm->at.i2j_pc);
	c->state = AT_INTERPRETED;
	return 0;
}

/* A pc in the JIT's library is an i2j return, a mark for decompilation, or glue with a caller. */
STEP int openj9_return_to_glue(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 record;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	if (openj9_is_i2j(w, c->pc))
		return return_to_interpreter(w, vm, c);
	record = openj9_word(w, c->thread + vm->at.thread_decompilations);
	for (u64 i = 0; i < DECOMPILATIONS && record; i++) {
		if (openj9_word(w, record + vm->at.decompilation_slot) == c->slot) {
			c->pc = openj9_word(w, record + vm->at.decompilation_pc);
			c->slot = 0;
			return 0;
		}
		record = openj9_word(w, record + vm->at.decompilation_next);
	}
	c->state = c->state == AT_EDGE ? AT_GLUE : AT_GAP;
	return 0;
}

INLINE void push_body(struct walk *w, const struct openj9_tables *vm, u64 body)
{
	const struct openj9_cursor *c = openj9_cursor_of(w);
	u32 fingerprint = openj9_fingerprint_class(w, body_field(w, vm->at.body_pool));

	w->at.exact = c->state == AT_LEAF;
	walk_push(w, OWNER_OPENJ9, OPENJ9_COMPILED, c->pc, body,
		  openj9_body_identity(fingerprint, body_field(w, vm->at.body_method),
				       body_field(w, vm->at.body_start),
				       body_field(w, vm->at.body_end)));
	w->at.exact = false;
}

STEP int openj9_compiled_step(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 body, size = -1ULL;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	if (openj9_in_glue(vm, c->pc))
		return openj9_return_to_glue(w);
	if (!openj9_in_code_cache(vm, c->pc) || !openj9_on_stack(c, c->sp))
		return openj9_lose(w);
	body = openj9_find_body(w, c->pc - (c->state != AT_LEAF));
	if (body) {
		size = body_field(w, vm->at.body_frame_slots) * SLOT;
		if (c->state != AT_COMPILED)
			size = openj9_edge_size(w, body_field(w, vm->at.body_start), size);
	} else if (c->state == AT_COMPILED) {
		return openj9_lose(w);
	}
	/* Thunks, trampolines and snippets have only their return address, and are not shown. */
	if (size == -1ULL)
		size = 0;
	else
		push_body(w, vm, body);
	return openj9_leave_compiled(w, size);
}
