/*
 * What the parts of the code generator share.
 *
 * A number is computed into r0. A string is computed into the frame. Whatever must outlive a call
 * waits in the frame too, where the verifier does not track it: so the paths of a script merge
 * again after every branch, and verification takes time in proportion to the script's length.
 */
#pragma once

#include "script/asm.h"

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R_CONTEXT,
	R_FRAME,
	R_CONTROL,
	R_SAVED, /* survives helper calls, but not the evaluation of another node */
	R_STACK,
};

#define CONTROL(member) ((int)offsetof(struct script_control, member))

struct generator {
	struct script *script;
	const struct block *block;
	enum bpf_prog_type program_type;
	struct assembler *as;
	int frame_used;
	label_t leave;
	const struct node *statement; /* the innermost one, whose value nobody uses */
};

/* Takes room in the frame. Setting frame_used back to the result gives it back. */
int gen_reserve(struct generator *g, u32 size);

/* Saves r0 in a new temporary. */
int gen_spill(struct generator *g);

void gen_zero(struct generator *g, int offset, u32 size);

/* Copies a string from `base` + `from` to `size` bytes of the frame, which are at least as many. */
void gen_copy(struct generator *g, int offset, u32 size, int base, int from,
	      const struct type *type);

/* Adds one to a counter of the control block. */
void gen_count(struct generator *g, int counter);

/*
 * Takes the lock at `base` + `offset` and jumps to `taken`, or goes on without it. The lock is free
 * while its word is 0. This changes r0 and r3, and gen_unlock() only r3.
 */
void gen_try_lock(struct generator *g, int base, int offset, label_t taken);
void gen_unlock(struct generator *g, int base, int offset);

/* r0 = the current site's row. */
void gen_site_row(struct generator *g);

/* r1 = the probe's cookie, with the flags of call_guard.h; 0 in programs that cannot have those. */
void gen_cookie(struct generator *g);

/* r0 = any value but a string. */
void gen_number(struct generator *g, const struct node *node);

/* Evaluates any value into `size` bytes of the frame. */
void gen_into(struct generator *g, const struct node *node, int offset, u32 size);

/* Evaluates any value into a new temporary. */
int gen_temporary(struct generator *g, const struct node *node);

/* Jumps to `label` if the node's truth is `when`. */
void gen_branch(struct generator *g, const struct node *node, bool when, label_t label);

/* r0 = r0 op r1 */
void gen_arithmetic(struct generator *g, enum op_kind op, bool is_signed);

/* r0 = zero if the strings agree in their first `length` bytes, and something else if not. */
void gen_string_difference(struct generator *g, const struct node *left, const struct node *right,
			   u32 length);

/* Strings: gen_string.c. */
void gen_string(struct generator *g, const struct node *node, int offset, u32 size);

/* The traced program's memory and arguments: gen_memory.c. */
void gen_read_string(struct generator *g, int offset, u32 size, u32 length, int limit);
void gen_address(struct generator *g, const struct node *node);
void gen_memory_number(struct generator *g, const struct node *node);
void gen_argument(struct generator *g, const struct argument *argument);

/* Maps: gen_map.c. */
void gen_map_lookup(struct generator *g, const struct node *element);
void gen_map_number(struct generator *g, const struct node *element);
void gen_map_assignment(struct generator *g, const struct node *node);
void gen_map_delete(struct generator *g, const struct node *element);

/* Builtins that give a number or nothing: gen_builtin.c. */
void gen_builtin(struct generator *g, const struct node *node);
