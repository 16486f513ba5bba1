#include "unwind/host.h"

#include "unwind/real_return.h"
#include "unwind/walk_loop.h"

static struct host_walk *host_of(struct walk *w)
{
	return (struct host_walk *)w;
}

bool env_read(struct walk *w, u64 address, void *out, size_t size)
{
	const struct host_walk *host = host_of(w);
	struct memory patched =
		patched_memory_reader(&(struct patched_memory){ host->memory, host->heap });

	address = arch_untagged(address);
	/* Where a copy has the address, it is the truth and the process is not. */
	if (host->stack && pieces_source((void *)host->stack, address, out, size) == 0)
		return true;
	if (memory_read(host->heap ? &patched : host->memory, address, out, size) == 0)
		return true;
	memset(out, 0, size);
	return false;
}

bool env_read_stack(struct walk *w, u64 address, void *out, size_t size)
{
	const struct host_walk *host = host_of(w);

	address = arch_untagged(address);
	/* A runtime may keep a part of the stack on its heap. */
	if (host->stack)
		return pieces_source((void *)host->stack, address, out, size) == 0 ||
		       (host->heap && pieces_source((void *)host->heap, address, out, size) == 0);
	return memory_read(host->memory, address, out, size) == 0;
}

bool env_read_now(struct walk *w, u64 address, void *out, size_t size)
{
	return memory_read(host_of(w)->memory, address, out, size) == 0;
}

bool env_is_of_sample(struct walk *w, u64 address, size_t size)
{
	const struct host_walk *host = host_of(w);

	address = arch_untagged(address);
	return !host->stack || pieces_find(host->stack, address, size) ||
	       (host->heap && pieces_find(host->heap, address, size));
}

const void *env_table(struct walk *w, table_ref ref, size_t size)
{
	struct host_walk *host = host_of(w);

	if (!ref)
		return NULL;
	if (!host->store)
		return host->tables ? pieces_find(host->tables, ref, size) : NULL;
	if (!store_holds(host->store, ref, size))
		return NULL;
	if (host->tables)
		pieces_add(host->tables, ref, store_at(host->store, ref), size);
	return store_at(host->store, ref);
}

static void add_note(struct host_walk *host, struct slot_note note)
{
	note.depth = host->step_depth;
	if (host->describe)
		vec_push(&host->notes, note);
}

void env_note(struct walk *w, u64 address, const char *meaning)
{
	add_note(host_of(w), (struct slot_note){ .address = address, .meaning = meaning });
}

void env_note_relative(struct walk *w, u64 address, const char *meaning, u64 real)
{
	add_note(host_of(w), (struct slot_note){ 0, address, meaning, true, real });
}

void env_begin_step(struct walk *w)
{
	host_of(w)->step_depth = w->at.depth;
}

bool env_may_hurry(struct walk *w)
{
	return !host_of(w)->describe;
}

/* Only the kernel knows what its uprobes replaced. It may have sent that with the stack. */
u64 env_real_pc(struct walk *w)
{
	const struct pieces *stack = host_of(w)->stack;
	struct real_return note;

	if (!stack ||
	    pieces_source((void *)stack, REAL_RETURN_ADDRESS(walk_sp(w)), &note, sizeof(note)) ||
	    note.trampoline != w->at.pc)
		return w->at.pc;
	w->at.exact = false;
	return note.address;
}

bool env_heap_is_later(struct walk *w)
{
	return host_of(w)->heap_is_later;
}

bool env_hands_over(struct walk *w)
{
	return host_of(w)->hands_over;
}

/*
 * A perf event copies nothing below sp. A rule that points there is an epilogue's, which has popped
 * the register already: compilers do not tell of that.
 */
static bool find_popped_register(const struct host_walk *host, u64 reg, u64 *value)
{
	s64 depth = (s64)(host->leaf.r[REG_SP] - host->walk.at.regs[reg]);

	*value = host->leaf.r[reg];
	return host->heap_is_later && depth > 0 && depth <= ARCH_RED_ZONE;
}

/*
 * No frame so far has saved the frame pointer, so it is still the leaf's. If the current function
 * set it, its instructions tell the value.
 */
static bool find_leaf_frame_pointer(struct host_walk *host, u64 reg, u64 *value)
{
	struct walk *w = &host->walk;
	s64 size;

	if (!host->frame_sizes || reg != REG_FP || !(host->leaf.unknown >> REG_FP & 1))
		return false;
	size = frame_sizes_find(host->frame_sizes, w->at.pc - !w->at.exact);
	if (size < 0)
		return false;
	host->leaf.r[REG_FP] = *value = walk_sp(w) + size;
	host->leaf.unknown &= ~(1ULL << REG_FP);
	walk_set_register(w, REG_FP, *value);
	return true;
}

/* Of the words above the caller's sp, exactly one must lead to a function that calls the leaf. */
static struct leaf_return search_for_leaf_caller(struct host_walk *host, u64 caller_sp)
{
	struct leaf_return found = { 0 };
	struct walk *w = &host->walk;
	u64 word;

	for (u64 distance = 0;
	     distance < LEAF_CALLER_FRAME_LIMIT && walk_stack(w, caller_sp + distance, &word);
	     distance += sizeof(word)) {
		struct leaf_return other = leaf_callers_try(host->leaf_callers, w->at.pc,
							    walk_plain_address(w, word), distance);

		if (other.address && found.address)
			return (struct leaf_return){ 0 };
		if (other.address)
			found = other;
	}
	return found;
}

static bool find_leaf_link_register(struct host_walk *host, u64 reg, u64 *value)
{
	struct walk *w = &host->walk;
	const struct cfi_rule *rule = &walk_here(w)->rule;
	struct leaf_return found;

	if (ARCH_ENTRY_HEIGHT || !host->leaf_callers || w->at.pc != host->leaf.pc || !w->at.exact ||
	    rule->kind != CFI_OFFSET || rule->cfa_register != REG_SP ||
	    arch_return_register(rule) != (int)reg)
		return false;
	found = search_for_leaf_caller(host, walk_sp(w) + rule->offset);
	if (!found.address)
		return false;
	if (found.is_one_of_several)
		walk_mark_incomplete(w, STOP_LOST_REGISTER);
	host->leaf.r[reg] = *value = found.address;
	host->leaf.unknown &= ~(1U << reg);
	walk_set_register(w, reg, *value);
	return true;
}

bool env_find_register(struct walk *w, u64 reg, u64 *value)
{
	if (w->at.known >> reg & 1)
		return find_popped_register(host_of(w), reg, value);
	return find_leaf_frame_pointer(host_of(w), reg, value) ||
	       find_leaf_link_register(host_of(w), reg, value);
}

struct host_walk *host_walk_create(void)
{
	struct host_walk *host = aligned_alloc(__alignof__(*host), sizeof(*host));

	if (!host)
		abort();
	return memset(host, 0, sizeof(*host));
}

void host_walk_destroy(struct host_walk *host)
{
	vec_free(&host->notes);
	free(host);
}

void host_walk_forget(struct host_walk *host)
{
	memset(host->walk.cache, 0, sizeof(host->walk.cache));
	memset(host->walk.pages, 0, sizeof(host->walk.pages));
	host->walk.last_range = (struct code_range){ 0 };
}

void host_walk_start(struct host_walk *host, const struct registers *registers, pid_t inner_tid)
{
	host->walk.at = (struct walk_state){
		.pc = registers->pc,
		.known = REG_ALL & ~registers->unknown,
		.tls = registers->tls,
		.inner_tid = inner_tid,
		.exact = true,
		.unused_address_bits = registers->unused_address_bits,
	};
	memcpy(host->walk.at.regs, registers->r, sizeof(registers->r));
	host->walk.at.regs[REG_SP] = arch_untagged(registers->r[REG_SP]);
	host->leaf = *registers;
	host->notes.count = 0;
}

void host_walk_run(struct host_walk *host, const struct process_tables *tables)
{
	struct walk *w = &host->walk;

	w->tables = *tables;
	w->at.stop = STOP_NONE;
	w->at.deferred = false;
	w->at.late = host->stack != NULL;
	walk_run(w);
}

const char *stop_reason_text(enum stop_reason reason)
{
	static const char *const texts[] = {
#define X(name, text) text,
		STOP_REASONS(X)
#undef X
	};

	return reason < ARRAY_SIZE(texts) ? texts[reason] : "unknown";
}
