/*
 * Rules for Go on arm64. Go's table gives the height of the stack. At height 0 the return address
 * is in the link register, and one instruction both makes the frame and has the address in it:
 *
 *   CFA       the caller's sp
 *   ...       local variables, and the arguments of callees
 *   sp        return address
 *   sp - 8    the caller's x29; this function's x29 points here
 *
 * x28 always holds a goroutine of the thread. The few functions that switch stacks are decoded.
 */
#include "arch/arm64/encoding.h"
#include "arch/rule.h"
#include "object/golang_rules.h"

#define SAVED_GOROUTINE 10	 /* its place in `cfi_rule.saved` */
#define MORESTACK_LINK REG_X(3)	 /* where morestack's caller has put its own return address */
#define PREEMPT_RETURN REG_X(27) /* through which asyncPreempt returns */
#define INJECTED_SIZE 16	 /* what the signal handler pushes to keep the link register */
#define SINGLE_ADD_LIMIT 0xffff	 /* a larger frame may be removed by two instructions */

/* Whole instructions. */
#define POINT_FP 0xd10023fd	    /* sub x29, sp, #8 */
#define LOAD_FP 0xf85f83fd	    /* ldur x29, [sp, #-8] */
#define LOAD_FP_AND_LR 0xa97ffbfd   /* ldp x29, x30, [sp, #-8] */
#define OPEN_LARGE_FRAME 0x9100029f /* mov sp, x20 */

/* Kinds of instruction: a mask, and what the bits under it are. */
#define PUSH_LR 0xffe00fff, 0xf8000ffe		 /* str x30, [sp, #-N]! */
#define POP_LR 0xffe00fff, 0xf84007fe		 /* ldr x30, [sp], #N */
#define ADD_SP 0xffc003ff, 0x910003ff		 /* add sp, sp, #N */
#define COPY_LR 0xffffffe0, 0xaa1e03e0		 /* mov xN, x30 */
#define COPY_TO_GOROUTINE 0xffe0ffff, 0xaa0003fc /* mov x28, xN */
#define LOAD_GOROUTINE 0xffc0001f, 0xf940001c	 /* ldr x28, [xN, #N] */
#define STORE_LINK 0xffc003ff, 0xf9000383	 /* str x3, [x28, #N] */

#define immediate(word) ((s32)a64_bits(word, 10, 12))

static bool is(u32 word, u32 mask, u32 bits)
{
	return (word & mask) == bits;
}

static u32 word_at(const struct golang *golang, u64 address)
{
	u32 word;

	return elf_file_read_at(golang_file(golang), address, &word, sizeof(word)) ? word : 0;
}

static void add(struct cfi_builder *builder, u64 address, struct cfi_rule rule)
{
	cfi_builder_add(builder, &builder->lower, address, rule);
}

/* The offset of the first load or store of a kind, or 0. */
static s32 find_offset(const u8 *code, size_t size, u32 mask, u32 bits)
{
	for (size_t at = 0; at < size; at += A64_SIZE) {
		u32 word = uint_at(code, size, at, A64_SIZE);

		if (is(word, mask, bits))
			return immediate(word) * 8;
	}
	return 0;
}

s32 golang_current_goroutine(const u8 *code, size_t size)
{
	return find_offset(code, size, LOAD_GOROUTINE);
}

s32 golang_saved_link(const u8 *code, size_t size)
{
	return find_offset(code, size, STORE_LINK);
}

static struct cfi_rule rule_in_register(s32 height, enum arch_register return_register)
{
	struct cfi_rule rule = { .kind = CFI_OFFSET,
				 .cfa_register = REG_SP,
				 .offset = height,
				 .ra_register = 1 + return_register };

	memset(rule.saved, CFI_LOST, sizeof(rule.saved));
	rule.saved[0] = rule.saved[SAVED_GOROUTINE] = CFI_SAME;
	return rule;
}

/* Assembly may lower sp further, so `height` may be more than the size of the frame. */
static struct cfi_rule rule_in_frame(s32 height, s32 frame, bool saved_fp)
{
	struct cfi_rule rule = rule_in_register(height, REG_LR);

	if (!height)
		return rule;
	if (frame <= 0 || height < frame || height > INT32_MAX / 2)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	rule.ra_register = 0;
	rule.return_at = rule.saved_at = -frame;
	rule.saved[0] = saved_fp ? -1 : CFI_SAME;
	return rule;
}

/* bpf/unwind/arch/arm64/injected_call.h says what these rules mean. */
static struct cfi_rule injected_rule(struct cfi_rule rule, s32 height)
{
	if (height == -INJECTED_SIZE) {
		rule = rule_in_register(height, PREEMPT_RETURN);
		rule.other_register = REG_LR;
	}
	if (rule.kind != CFI_OFFSET)
		return rule;
	rule.kind = CFI_INJECTED;
	rule.offset += INJECTED_SIZE;
	rule.return_at -= INJECTED_SIZE;
	rule.saved_at -= INJECTED_SIZE;
	rule.addend = -INJECTED_SIZE;
	return rule;
}

/* Assembly can do without the usual prologue, and then has its return address elsewhere. */
static bool opens_frame(const struct golang *golang, const struct go_function *function,
			u64 address)
{
	u32 word;

	if (!(function->flags & GO_ASSEMBLY) || golang_is_injected(function))
		return true;
	word = word_at(golang, address);
	return is(word, PUSH_LR) || word == OPEN_LARGE_FRAME;
}

/* The table takes the two additions that remove a very large frame for one instruction. */
static void add_half_removed(const struct golang *golang, const struct go_values *heights,
			     struct cfi_builder *builder)
{
	u32 first = word_at(golang, heights->end - 2 * A64_SIZE);

	if (is(first, ADD_SP))
		add(builder, heights->end - A64_SIZE,
		    rule_in_register(heights->value - immediate(first), REG_LR));
}

static void add_by_table(const struct golang *golang, const struct go_function *function,
			 struct cfi_builder *builder)
{
	struct go_values heights = golang_values(golang, function, function->heights);
	bool is_injected = golang_is_injected(function);
	s32 frame = 0;

	while (go_values_next(&heights)) {
		s32 height = heights.value;
		u64 at = heights.start;
		struct cfi_rule rule;

		/* A small frame is made first, and x29 is stored next. */
		if (height && !frame) {
			frame = opens_frame(golang, function, at - A64_SIZE) ? height : -1;
			rule = rule_in_frame(height, frame, false);
			add(builder, at, is_injected ? injected_rule(rule, height) : rule);
			at += A64_SIZE;
		}
		rule = rule_in_frame(height, frame, true);
		add(builder, at, is_injected ? injected_rule(rule, height) : rule);
		if (height > SINGLE_ADD_LIMIT && height == frame)
			add_half_removed(golang, &heights, builder);
	}
	add(builder, heights.end, cfi_rule_of_kind(CFI_NONE));
}

/* A function that is read from top to bottom, which will do since none of them loops. */
struct reading {
	const struct go_function *function;
	struct go_values heights;
	u8 code[SWITCHER_SIZE_LIMIT];
	size_t size;
	struct instruction in;
	u32 word; /* of `in` */
};

static bool read_next(struct reading *r)
{
	u64 start = r->function->range.start,
	    at = r->in.size ? r->in.address + A64_SIZE - start : 0;

	if (at >= r->size)
		return false;
	r->in = instruction_decode(r->code + at, r->size - at, start + at);
	r->word = a64_word(r->code, r->size, at / A64_SIZE);
	return r->in.address < r->heights.end || go_values_next(&r->heights);
}

static void note_saved(struct cfi_rule *rule, u32 reg, s32 from_cfa)
{
	if (reg == REG_LR) {
		rule->ra_register = 0;
		rule->return_at = from_cfa;
	}
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (reg == (u32)SAVED_REGISTER(i))
			rule->saved[i] = cfi_slot_at(from_cfa);
	}
}

/* crosscall2 is called by C, and keeps all of that code's registers. */
static void add_crosscall(struct reading *r, struct cfi_builder *builder)
{
	struct cfi_rule rule = { 0 };

	while (read_next(r)) {
		if (r->in.address == r->heights.start) {
			rule = rule_in_register(r->heights.value, REG_LR);
			memset(rule.saved, CFI_SAME, sizeof(rule.saved));
		}
		add(builder, r->in.address, rule);
		if (r->in.operation != OP_STORE || r->in.to != REG_SP)
			continue;
		note_saved(&rule, r->in.from, r->in.offset - rule.offset);
		if (r->in.is_pair)
			note_saved(&rule, r->in.second, r->in.offset + 8 - rule.offset);
	}
}

/* cgoSigtramp has no frame. It may begin by copying its return address, so that it can call. */
static void add_signal_entry(struct reading *r, struct cfi_builder *builder)
{
	if (!read_next(r))
		return;
	add(builder, r->in.address, rule_in_register(0, REG_LR));
	if (is(r->word, COPY_LR))
		add(builder, r->in.address + A64_SIZE, rule_in_register(0, A64_RD(r->word)));
}

/* These have no frame. They are roots once they give up the link register, or are a new thread. */
static void add_leaver(struct reading *r, struct cfi_builder *builder)
{
	add(builder, r->function->range.start, rule_in_register(0, REG_LR));
	while (read_next(r)) {
		if (r->in.operation == OP_CALL || is(r->word, COPY_TO_GOROUTINE) ||
		    r->in.operation == OP_RETURN) {
			add(builder, r->in.address + (r->in.operation == OP_RETURN ? A64_SIZE : 0),
			    cfi_rule_of_kind(CFI_ROOT));
			return;
		}
	}
}

/*
 * morestack's caller has no frame yet, and will go on as if it had been interrupted. Its state is
 * in registers until the goroutine is given up, and then in that goroutine.
 */
static void add_morestack(struct reading *r, s32 current_goroutine, struct cfi_builder *builder)
{
	struct cfi_rule before = rule_in_register(0, REG_LR),
			after = cfi_rule_of_kind(CFI_GOROUTINE);

	before.kind = CFI_INJECTED;
	before.other_register = MORESTACK_LINK;
	after.offset = current_goroutine;
	after.addend = -golang_saved_link(r->code, r->size);
	add(builder, r->function->range.start, before);
	while (read_next(r)) {
		if (is(r->word, LOAD_GOROUTINE))
			add(builder, r->in.address,
			    after.offset && after.addend ? after
							 : cfi_rule_of_kind(CFI_UNSUPPORTED));
	}
}

/* How a function that has a frame is led back to it. */
enum way_back {
	BY_SP,		  /* it is on its own stack */
	BY_FRAME_POINTER, /* until its epilogue */
	BY_GOROUTINE,	  /* the frame may move meanwhile, and the goroutine has its sp */
	BY_LINK_REGISTER, /* it has removed the frame for a tail call, unknown to the table */
};

struct switcher {
	enum way_back way;
	s32 frame;
	s32 current_goroutine; /* 0 for a function that does not save its sp in the goroutine */
	bool saved_fp, has_fp;
	bool changed_goroutine;
	bool has_called; /* on the other stack */
	u32 stores;	 /* to that stack */
};

static struct cfi_rule switcher_rule(const struct switcher *s, s32 height)
{
	struct cfi_rule rule = rule_in_frame(height, s->frame, s->saved_fp);

	switch (s->way) {
	case BY_SP:
		return rule;
	case BY_FRAME_POINTER:
		if (!s->has_fp || s->frame <= 0)
			return cfi_rule_of_kind(CFI_UNSUPPORTED);
		rule = rule_in_frame(s->frame, s->frame, true);
		rule.cfa_register = REG_FP;
		rule.offset += 8;
		rule.flags = CFI_OTHER_STACK;
		return rule;
	case BY_GOROUTINE:
		/* asmcgocall notes the goroutine and then its depth. No other stores any. */
		rule = cfi_rule_of_kind(s->stores == 2 ? CFI_CGO_CALL : CFI_GOROUTINE);
		rule.offset = s->stores == 2 ? 0 : s->current_goroutine;
		rule.addend = s->frame;
		return rule;
	default:
		return rule_in_register(0, REG_LR);
	}
}

/* The table follows only the addition of a constant. */
static bool sets_sp(const struct instruction *in)
{
	return instruction_written_registers(in) >> REG_SP & 1 &&
	       !(in->operation == OP_SUM && in->from == REG_SP);
}

static void switch_stack(struct switcher *s)
{
	if (s->way == BY_SP)
		s->way = s->changed_goroutine && s->current_goroutine ? BY_GOROUTINE
								      : BY_FRAME_POINTER;
	else if (s->way == BY_GOROUTINE && s->has_called)
		s->way = BY_SP;
	s->changed_goroutine = s->has_called = false;
	s->stores = 0;
}

static void switcher_step(struct switcher *s, const struct instruction *in, u32 word)
{
	if (word == POINT_FP && s->way == BY_SP) {
		s->saved_fp = s->has_fp = true;
	} else if (word == LOAD_FP || word == LOAD_FP_AND_LR) {
		/* An epilogue. Any code after it was branched to, and has its x29 as before. */
		s->way = BY_SP;
		s->has_fp = s->saved_fp;
	} else if (is(word, POP_LR)) {
		s->way = BY_LINK_REGISTER;
	} else if (s->way == BY_LINK_REGISTER) {
		s->way = instruction_falls_through(in) ? s->way : BY_SP;
	} else if (sets_sp(in)) {
		switch_stack(s);
	} else if (in->operation == OP_CALL) {
		s->has_called = true;
	} else {
		s->stores += in->operation == OP_STORE && in->to == REG_SP;
		s->changed_goroutine |= is(word, COPY_TO_GOROUTINE);
		s->has_fp &= !(instruction_written_registers(in) >> REG_FP & 1);
	}
}

static void add_switcher(struct reading *r, s32 current_goroutine, struct cfi_builder *builder)
{
	struct switcher s = { .current_goroutine = current_goroutine };
	u32 before = 0;

	for (; read_next(r); before = r->word) {
		if (r->heights.value && !s.frame) {
			s.frame = is(before, PUSH_LR) || before == OPEN_LARGE_FRAME
					  ? r->heights.value
					  : -1;
			s.way = BY_SP;
		}
		add(builder, r->in.address, switcher_rule(&s, r->heights.value));
		switcher_step(&s, &r->in, r->word);
	}
}

static void add_by_decoding(const struct golang *golang, u32 index,
			    const struct go_function *function, struct cfi_builder *builder)
{
	struct reading r = { .function = function,
			     .heights = golang_values(golang, function, function->heights) };
	const char *name = function->name;

	r.size = golang_read_code(golang, function, r.code);
	add(builder, function->range.start, cfi_rule_of_kind(CFI_UNSUPPORTED));
	if (!strcmp(name, "crosscall2"))
		add_crosscall(&r, builder);
	else if (!strcmp(name, "runtime.cgoSigtramp"))
		add_signal_entry(&r, builder);
	else if (golang_leaves_for_good(function))
		add_leaver(&r, builder);
	else if (starts_with(name, "runtime.morestack"))
		add_morestack(&r, golang_find_current_goroutine(golang, index), builder);
	else if (!strcmp(name, "runtime.systemstack") || !strcmp(name, "runtime.asmcgocall"))
		add_switcher(&r, golang_find_current_goroutine(golang, index), builder);
	else
		add_switcher(&r, 0, builder);
	add(builder, function->range.end, cfi_rule_of_kind(CFI_NONE));
}

static bool needs_decoding(const struct go_function *function)
{
	const char *name = function->name;

	return function->flags & GO_WRITES_SP ||
	       (function->flags & GO_ASSEMBLY &&
		(!strcmp(name, "crosscall2") || !strcmp(name, "runtime.cgoSigtramp") ||
		 !strcmp(name, "runtime.morestack_noctxt") || golang_leaves_for_good(function)));
}

void golang_add_rules(const struct golang *golang, u32 index, struct cfi_builder *builder)
{
	struct go_function function;

	if (!golang_function(golang, index, &function))
		return;
	if (golang_is_root(&function))
		golang_add_whole(builder, function.range.start, function.range.end, CFI_ROOT);
	else if (needs_decoding(&function))
		add_by_decoding(golang, index, &function, builder);
	else
		add_by_table(golang, &function, builder);
}
