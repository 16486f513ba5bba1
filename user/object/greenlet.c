/*
 * All greenlets of a thread run on its one stack. A greenlet owns the part below the call that
 * started it, and a switch copies parts to the heap and back:
 *
 *   whatever another greenlet has left     return addresses here may even look true
 *   the entry, which calls `run`           the greenlet's root
 *   the greenlet's frames
 *   g_switchstack, slp_switch              the stack and the thread state change, one by one
 *
 * The entry becomes a root, and each instruction of the switch gets its switch_phase.
 *
 * These functions have had several names, and distributions strip them. So they are found by what
 * they do, which is the same from greenlet 0.4 to 3.
 */
#include "object/greenlet.h"

#include "arch/instruction.h"
#include "arch/rule.h"
#include "object/file_code.h"
#include "object/internal.h"

#define CODE_SIZE_LIMIT (1 << 20)
#define OVERRIDE_LIMIT 4096
#define CALLER_LIMIT 8

enum callee {
	CALLEE_OTHER,
	CALLEE_RUN, /* the module uses PyObject_Call for nothing else */
	CALLEE_COPY,
	CALLEE_FATAL,	 /* it does not return */
	CALLEE_GET_BACK, /* since Python 3.12, a switch first relinks the frames that it leaves */
};

struct step {
	struct instruction in;
	u64 function; /* the start of its FDE */
	enum callee callee;
	bool chosen;
};

struct module {
	struct cfi_builder *builder;
	VEC(struct step) steps; /* in the order of their addresses */
};

_Static_assert(offsetof(struct step, in.address) == 0, "steps are searched by their first word");

static void module_deinit(struct module *module)
{
	vec_free(&module->steps);
}

static enum callee callee_of(struct file_code *code, const struct instruction *call)
{
	u64 slot = call->target ? file_code_stub_slot(code, call->target)
				: call->address + call->size + call->offset;
	const char *name = slot ? file_code_pointer(code, slot).name : NULL;

	if (!name)
		return CALLEE_OTHER;
	if (!strcmp(name, "PyObject_Call"))
		return CALLEE_RUN;
	if (!strcmp(name, "memcpy"))
		return CALLEE_COPY;
	if (!strcmp(name, "PyFrame_GetBack"))
		return CALLEE_GET_BACK;
	if (strstr(name, "Py_FatalError") || !strcmp(name, "abort") ||
	    !strcmp(name, "__stack_chk_fail") || !strcmp(name, "__assert_fail"))
		return CALLEE_FATAL;
	return CALLEE_OTHER;
}

static void decode_functions(struct module *module, struct object *object)
{
	CLEANUP(file_code_deinit) struct file_code file = { .object = object };
	u64 budget = CODE_SIZE_LIMIT, start, end = 1;

	while (object_function_bounds(object, object_next_function(object, end - 1), &start,
				      &end) &&
	       end - start <= budget) {
		AUTO_FREE u8 *code = xcalloc(end - start, 1);

		budget -= end - start;
		if (object_read(object, start, code, end - start))
			return;
		for (u64 at = start; at < end;) {
			struct instruction in =
				instruction_decode(code + (at - start), end - at, at);

			vec_push(&module->steps,
				 { in, start,
				   in.operation == OP_CALL ? callee_of(&file, &in) : CALLEE_OTHER,
				   false });
			at += in.size;
		}
	}
}

/* The first such call in a function, or with 0 in any. */
static struct step *find_call(struct module *module, enum callee callee, u64 function)
{
	vec_for_each(step, &module->steps) {
		if (step->callee == callee && (!function || step->function == function))
			return step;
	}
	return NULL;
}

static bool moves_by_variable(const struct instruction *in, enum arch_register reg)
{
	if (in->operation == OP_SUM_SCALED)
		return in->to == reg && in->from == reg;
	return in->operation == OP_OTHER && in->writes == 1U << reg;
}

/* The addition that moves the stack pointer. The next one moves the frame pointer as far. */
static struct step *find_move(struct module *module)
{
	for (size_t i = 0; i + 1 < module->steps.count; i++) {
		struct step *step = &module->steps.items[i];

		if (moves_by_variable(&step[0].in, REG_SP) &&
		    moves_by_variable(&step[1].in, REG_FP))
			return step;
	}
	return NULL;
}

static struct step *step_at(struct module *module, u64 address)
{
	size_t n =
		count_up_to(module->steps.items, module->steps.count, sizeof(struct step), address);

	return n && module->steps.items[n - 1].in.address == address ? &module->steps.items[n - 1]
								     : NULL;
}

/* Chooses all that can run after `first`, and itself, before its function returns. */
static void choose_from(struct module *module, const struct step *first)
{
	AUTO_VEC VEC(u64) pending = { 0 };

	vec_push(&pending, first->in.address);
	while (pending.count) {
		struct step *step = step_at(module, pending.items[--pending.count]);

		if (!step || step->chosen || step->function != first->function)
			continue;
		step->chosen = true;
		if (step->in.operation == OP_BRANCH || step->in.operation == OP_JUMP)
			vec_push(&pending, step->in.target);
		if (instruction_falls_through(&step->in) && step->callee != CALLEE_FATAL)
			vec_push(&pending, step->in.address + step->in.size);
	}
}

static void choose_function(struct module *module, u64 function)
{
	vec_for_each(step, &module->steps)
		step->chosen |= step->function == function;
}

static bool has_return(const struct module *module, u64 function)
{
	vec_for_each(step, &module->steps) {
		if (step->function == function && step->in.operation == OP_RETURN)
			return true;
	}
	return false;
}

/* Outside a switch, only the entry gets a new rule. */
static struct cfi_rule rule_for(const struct module *module, enum switch_phase phase, u64 address)
{
	struct cfi_rule rule = cfi_builder_lower_rule(module->builder, address);

	if (phase == SWITCH_NONE)
		return cfi_rule_of_kind(CFI_ROOT);
	if (rule.kind != CFI_OFFSET)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	rule.flags |= CFI_SWITCHING;
	rule.addend = phase;
	return rule;
}

static void override_chosen(struct module *module, enum switch_phase phase)
{
	u32 budget = OVERRIDE_LIMIT;

	vec_for_each(step, &module->steps) {
		u64 start = step->in.address;

		if (step->chosen && budget) {
			budget--;
			cfi_builder_override(module->builder, start, start + step->in.size,
					     rule_for(module, phase, start));
		}
		step->chosen = false;
	}
}

static void choose_after(struct module *module, const struct step *call)
{
	const struct step *after = step_at(module, call->in.address + call->in.size);

	if (after)
		choose_from(module, after);
}

/* g_switchstack, which saves the thread state before its call of slp_switch and restores it after.
 */
static void mark_callers(struct module *module, const struct step *move)
{
	bool relinks = find_call(module, CALLEE_GET_BACK, 0);
	u32 callers = 0;

	vec_for_each(step, &module->steps) {
		if (step->in.operation != OP_CALL || step->in.target != move->function ||
		    ++callers > CALLER_LIMIT)
			continue;
		if (relinks) {
			choose_function(module, step->function);
			override_chosen(module, SWITCH_LEAVING);
		}
		choose_after(module, step);
		override_chosen(module, SWITCH_ARRIVING);
	}
}

/* After the move, slp_switch calls a function that copies the stack back, and frees the copy. */
static void mark_move(struct module *module, const struct step *move)
{
	const struct step *end = module->steps.items + module->steps.count, *call = move, *copy;

	choose_after(module, move);
	override_chosen(module, SWITCH_MOVING);
	while (call < end && call->in.operation != OP_CALL && instruction_falls_through(&call->in))
		call++;
	if (call == end || call->in.operation != OP_CALL || !call->in.target)
		return;
	copy = find_call(module, CALLEE_COPY, call->in.target);
	if (!copy)
		return;
	choose_after(module, copy);
	override_chosen(module, SWITCH_ARRIVING);
}

/* Before greenlet 2, the entry is only the second half of a function that the parent runs too. */
static void mark_entry(struct module *module, const struct step *run)
{
	if (has_return(module, run->function))
		choose_from(module, run);
	else
		choose_function(module, run->function);
	override_chosen(module, SWITCH_NONE);
}

void greenlet_override_rules(struct object *object, struct cfi_builder *builder)
{
	CLEANUP(module_deinit) struct module module = { .builder = builder };
	struct object_symbol symbol;
	const struct step *move, *run;

	if (!object_find_export(object, "PyInit__greenlet", &symbol) &&
	    !object_find_export(object, "PyInit_greenlet", &symbol))
		return;
	decode_functions(&module, object);
	move = find_move(&module);
	run = find_call(&module, CALLEE_RUN, 0);
	if (move) {
		mark_callers(&module, move);
		mark_move(&module, move);
	}
	if (run)
		mark_entry(&module, run);
}
