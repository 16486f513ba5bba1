// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * OpenJ9: compiled frames. They are found in the VM's own tables (util/jitlook.c), so a method can
 * be walked from the moment that it is compiled. A frame has one size, but for the edges that
 * X86PrivateLinkage.cpp and AMD64JNILinkage.cpp give it.
 */
#include "unwind/openj9_step.h"

#define TREE_DEPTH 16
#define BUCKET_LENGTH 32
#define DECOMPILATIONS 16
#define GLUE_SLOTS 40	   /* the most that the glue pushes */
#define PROLOGUE_BYTES 192 /* from a method's start to where it makes its frame */
#define SNIPPET_BYTES 96
#define CALL_OUT_BYTES 512 /* from a JNI call's pushes to the pc that they hold */

#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define PUSH_NUMBER 0x68
#define LOAD_EDI 0xbf
#define RETURN 0xc3

/* The memo of a pc. */
struct site {
	u64 bucket, first, body;
};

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

#define prologue_of(w) ((u8 *)&(w)->scratch[OPENJ9_BODY_BYTES / sizeof(u64)])

/* Leaves the position after `sub rsp, size` in `value`. */
ENV_LOOP_BODY(find_allocation, w, index)
{
	u64 at = index, size = w->scratch[47];
	const u8 *code;

	OPAQUE(at);
	code = prologue_of(w) + (u8)at;
	if (at >= PROLOGUE_BYTES - 7 || code[0] != 0x48 || code[2] != 0xec || code[3] != (u8)size)
		return 0;
	if (code[1] == 0x83)
		w->value = at + 4;
	else if (code[1] == 0x81)
		w->value = at + 7;
	return w->value != 0;
}

/* The first instruction that has the frame, or 0. */
STEP u64 openj9_prologue_end(struct walk *w, u64 start, u64 size)
{
	if (!w || !env_read(w, start, prologue_of(w), PROLOGUE_BYTES))
		return 0;
	w->value = 0;
	w->scratch[47] = size;
	env_loop(w, PROLOGUE_BYTES, find_allocation);
	return w->value ? start + w->value : 0;
}

/* The stack check's slow path is `mov edi, size; call helper; jmp` back into the prologue. */
STEP int openj9_in_stack_check(struct walk *w, u64 pc, u64 start, u64 prologue_end)
{
	u64 code;

	if (!w)
		return false;
	code = openj9_word(w, pc);
	if ((u8)code == LOAD_EDI)
		code = openj9_word(w, pc += 5);
	if ((u8)code == CALL)
		code = openj9_word(w, pc += 5);
	if ((u8)code == JUMP)
		pc += 5 + (s32)(code >> 8);
	else if ((u8)code == SHORT_JUMP)
		pc += 2 + (s8)(code >> 8);
	else
		return false;
	return pc >= start && pc < prologue_end;
}

/* The slots of a JNI call's frame that are on the stack: a tag, 0, a pc, flags and the method. */
STEP u64 openj9_call_out_pushes(struct walk *w, u64 pc, u64 sp)
{
	u64 before;

	if (!w)
		return 0;
	for (u64 i = 0; i < 3; i++) {
		u64 at = sp + i * SLOT;

		if (openj9_word(w, at) - pc + CALL_OUT_BYTES <= 2 * CALL_OUT_BYTES &&
		    openj9_word(w, at + 2 * SLOT) <= J9SF_A0_INVISIBLE_TAG &&
		    (i ? openj9_word(w, at - SLOT) >> 28 ==
				     J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME >> 28
		       : (u8)openj9_word(w, pc) == PUSH_NUMBER))
			return 3 + i;
	}
	/* `push tag; push 0; mov reg, pc; push reg` */
	if ((openj9_word(w, pc) & 0xffffffffffULL) == PUSH_NUMBER)
		return (u8)openj9_word(w, pc - 5) == PUSH_NUMBER;
	if (openj9_word(w, sp) || openj9_word(w, sp + SLOT) > J9SF_A0_INVISIBLE_TAG)
		return 0;
	before = (openj9_word(w, pc - 5) & 0xffffffffffULL) == PUSH_NUMBER ? pc - 5 : pc - 15;
	return (openj9_word(w, before) & 0xffffffffffULL) == PUSH_NUMBER &&
			       (u8)openj9_word(w, before - 5) == PUSH_NUMBER
		       ? 2
		       : 0;
}

/* A snippet is called from its own method, on the way to the interpreter or to the linker. */
STEP int openj9_in_snippet(struct walk *w, u64 pc, u64 back, u64 start)
{
	u64 call, target;

	if (!w || back <= start)
		return false;
	call = openj9_word(w, back - 5);
	target = back + (s32)(call >> 8);
	return (u8)call == CALL && target > back && pc - target < SNIPPET_BYTES;
}

/* The bytes between sp and the return address, where the frame may not be whole. */
STEP u64 openj9_edge_size(struct walk *w, u64 start, u64 size)
{
	const struct openj9_cursor *c;
	u64 prologue_end, back;

	if (!w)
		return 0;
	c = openj9_cursor_of(w);
	if (c->state == AT_LEAF && (u8)openj9_word(w, c->pc) == RETURN)
		return 0;
	prologue_end = size ? openj9_prologue_end(w, start, size) : 0;
	if ((c->pc >= start && c->pc < prologue_end) ||
	    openj9_in_stack_check(w, c->pc, start, prologue_end))
		return 0;
	if (c->state != AT_LEAF)
		return size;
	back = openj9_slot(w, c->sp);
	if (back < c->pc && openj9_in_snippet(w, c->pc, back, start))
		return -1ULL;
	return size + openj9_call_out_pushes(w, c->pc, c->sp) * SLOT;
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

/* A saved register may point into code too, but not just after a call. */
STEP int openj9_follows_call(struct walk *w, u64 pc)
{
	u64 code;

	if (!w)
		return false;
	code = openj9_word(w, pc - 8);
	return (u8)(code >> 24) == CALL || (code >> 48 & 0x38ff) == 0x10ff ||
	       (code >> 40 & 0x38ff) == 0x10ff || (code >> 32 & 0x38ff) == 0x10ff ||
	       (code >> 16 & 0x38ff) == 0x10ff || (code >> 8 & 0x38ff) == 0x10ff;
}

STEP int openj9_glue_step(struct walk *w)
{
	u64 sp, pc;

	if (!w)
		return 0;
	sp = openj9_cursor_of(w)->sp;
	for (u64 i = 0; i < GLUE_SLOTS; i++) {
		pc = openj9_slot(w, sp);
		sp += SLOT;
		if (openj9_is_return(w, pc) && (openj9_is_i2j(w, pc) || openj9_follows_call(w, pc)))
			return openj9_go_compiled(w, AT_EDGE, pc, sp);
	}
	return openj9_lose(w);
}

INLINE void push_body(struct walk *w, const struct openj9_tables *vm, u64 body)
{
	const struct openj9_cursor *c = openj9_cursor_of(w);
	u32 print = openj9_print_class(w, body_field(w, vm->at.body_pool));

	w->at.exact = c->state == AT_LEAF;
	walk_push(w, OWNER_OPENJ9, OPENJ9_COMPILED, c->pc, body,
		  openj9_body_identity(print, body_field(w, vm->at.body_method),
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
	env_note(w, c->sp + size, "return address");
	return openj9_go_compiled(w, AT_COMPILED, openj9_slot(w, c->sp + size),
				  c->sp + size + SLOT);
}
