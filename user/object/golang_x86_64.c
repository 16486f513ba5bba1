/*
 * Rules for Go on x86-64. Go's table gives the height of the stack; a frame keeps rbp just below
 * its return address, and r14 always holds a goroutine of the thread. The few functions that switch
 * stacks are decoded.
 */
#include "arch/frame_state.h"
#include "arch/rule.h"
#include "object/golang_rules.h"

#define SAVED_GOROUTINE 4 /* r14's place in `cfi_rule.saved` */

/* A function that switches stacks, read from top to bottom: none of them loops. */
struct switcher {
	struct frame_state state;
	struct value home; /* the stack pointer that it left, while it is away */
	u32 stores;	   /* to the other stack, since it went there */
	s32 first_slot;	   /* of those, from the stack pointer */
};

struct fork {
	u64 target;
	struct switcher switcher;
};

static struct cfi_rule rule_at_height(enum cfi_kind kind, s32 height, bool saved_fp)
{
	struct cfi_rule rule = { .kind = kind, .cfa_register = REG_SP };

	if (height < 0 || height > INT32_MAX - 8)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	rule.offset = height + 8;
	memset(rule.saved, CFI_LOST, sizeof(rule.saved));
	rule.saved[0] = saved_fp ? -2 : CFI_SAME;
	rule.saved[SAVED_GOROUTINE] = CFI_SAME;
	return rule;
}

static void add_by_table(const struct golang *golang, const struct go_function *function,
			 struct cfi_builder *builder)
{
	struct go_values heights = golang_values(golang, function, function->heights);
	enum cfi_kind kind = golang_is_injected(function) ? CFI_INJECTED : CFI_OFFSET;
	bool has_frame = false;

	while (go_values_next(&heights)) {
		u64 at = heights.start;

		/* Before Go 1.21, a prologue makes room first and stores rbp next. */
		if (heights.value && !has_frame)
			cfi_builder_add(builder, &builder->lower, at++,
					rule_at_height(kind, heights.value, false));
		has_frame |= heights.value != 0;
		cfi_builder_add(builder, &builder->lower, at,
				rule_at_height(kind, heights.value, heights.value));
	}
	cfi_builder_add(builder, &builder->lower, heights.end, cfi_rule_of_kind(CFI_NONE));
}

s32 golang_current_goroutine(const u8 *code, size_t size)
{
	static const u8 compare[] = { 0x48, 0x3b, 0x83 }; /* cmp m_curg(%rbx), %rax */
	const u8 *found = memmem(code, size, compare, sizeof(compare));
	struct cursor c = cursor_over(found, found ? code + size - found : 0);

	return cursor_bytes(&c, sizeof(compare)) ? (s32)cursor_u32(&c) : 0;
}

s32 golang_saved_link(const u8 *code UNUSED, size_t size UNUSED)
{
	return 0;
}

/* The rule of a function that is on another stack and has no frame pointer to lead back. */
static struct cfi_rule rule_when_away(const struct golang *golang, u32 index,
				      const struct go_function *function)
{
	const char *name = function->name;
	struct cfi_rule rule = cfi_rule_of_kind(CFI_GOROUTINE);

	if (golang_leaves_for_good(function))
		return cfi_rule_of_kind(CFI_ROOT);
	if (!strcmp(name, "runtime.systemstack") || !strcmp(name, "runtime.asmcgocall"))
		rule.addend = 8;
	else if (strcmp(name, "runtime.morestack") != 0)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	rule.offset = golang_find_current_goroutine(golang, index);
	return rule.offset ? rule : cfi_rule_of_kind(CFI_UNSUPPORTED);
}

static struct cfi_rule switcher_rule(const struct switcher *switcher, struct cfi_rule away)
{
	struct cfi_rule rule = frame_state_rule(&switcher->state);
	bool has_frame = rule.kind == CFI_OFFSET && rule.cfa_register == REG_FP;

	if (!switcher->home.symbol)
		return rule;
	/* asmcgocall notes the goroutine and then its depth. It is the only one to store any. */
	if (switcher->stores == 2 && away.addend)
		return (struct cfi_rule){ .kind = CFI_CGO_CALL,
					  .offset = switcher->first_slot,
					  .addend = -switcher->home.offset };
	return has_frame && away.kind != CFI_ROOT ? cfi_rule_of_kind(CFI_SWITCH) : away;
}

static void switcher_step(struct switcher *switcher, const struct instruction *in)
{
	struct value *sp = &switcher->state.registers[REG_SP], before = *sp;

	/* systemstack reloads rbp from the goroutine, with the value that it had. */
	if (in->operation == OP_LOAD && in->to == REG_FP && in->from != REG_SP)
		return;
	if (switcher->home.symbol && in->operation == OP_STORE && in->to == REG_SP &&
	    !switcher->stores++)
		switcher->first_slot = in->offset;
	frame_state_step(&switcher->state, in);
	if (in->to != REG_SP || in->from == REG_SP ||
	    (in->operation != OP_SUM && in->operation != OP_LOAD))
		return;
	if (switcher->home.symbol) {
		*sp = switcher->home;
		switcher->home = (struct value){ 0 };
	} else if (sp->symbol != VALUE_CALLER_SP) {
		switcher->home = before;
	}
}

static void add_by_decoding(const struct golang *golang, const struct go_function *function,
			    struct cfi_rule away, struct cfi_builder *builder)
{
	struct switcher switcher = { .state = frame_state_at_entry() };
	AUTO_VEC VEC(struct fork) forks = { 0 };
	u8 code[SWITCHER_SIZE_LIMIT];
	size_t size = golang_read_code(golang, function, code);
	bool is_led_to = true;

	cfi_builder_add(builder, &builder->lower, function->range.start,
			cfi_rule_of_kind(CFI_UNSUPPORTED));
	for (size_t at = 0; at < size;) {
		struct instruction in =
			instruction_decode(code + at, size - at, function->range.start + at);

		vec_for_each(fork, &forks) {
			if (fork->target == in.address && !is_led_to)
				switcher = fork->switcher;
		}
		cfi_builder_add(builder, &builder->lower, in.address,
				switcher_rule(&switcher, away));
		switcher_step(&switcher, &in);
		if (in.operation == OP_BRANCH || in.operation == OP_JUMP)
			vec_push(&forks, { in.target, switcher });
		is_led_to = instruction_falls_through(&in);
		at += in.size;
	}
	cfi_builder_add(builder, &builder->lower, function->range.end, cfi_rule_of_kind(CFI_NONE));
}

/* crosscall2 keeps the registers of the C code that calls back, and vfork its return address. */
static bool needs_decoding(const struct go_function *function)
{
	return function->flags & GO_WRITES_SP || !strcmp(function->name, "crosscall2") ||
	       !strcmp(function->name, "syscall.rawVforkSyscall");
}

void golang_add_rules(const struct golang *golang, u32 index, struct cfi_builder *builder)
{
	struct go_function function;
	const char *name;

	if (!golang_function(golang, index, &function))
		return;
	name = function.name;
	if (golang_is_root(&function))
		golang_add_whole(builder, function.range.start, function.range.end, CFI_ROOT);
	else if (starts_with(name, "runtime.sigreturn"))
		golang_add_whole(builder, function.range.start - 1, function.range.end, CFI_SIGNAL);
	else if (needs_decoding(&function))
		add_by_decoding(golang, &function, rule_when_away(golang, index, &function),
				builder);
	else
		add_by_table(golang, &function, builder);
}
