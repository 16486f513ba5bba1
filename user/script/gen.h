/*
 * What the parts of the code generator share.
 *
 * A value of one word is computed into r0, and a wide one into the frame. Whatever must outlive a
 * call waits in the frame too, where the verifier does not track it: so the paths of a script merge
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

/* All that generated code keeps on the BPF stack. */
enum {
	STACK_ARRAY_KEY = -8,
	STACK_TURNS = -16, /* where the kernel has no bpf_loop() */
	/* What the function of a loop's body is given. */
	STACK_CONTEXT = -24,
	STACK_FRAME = -32,
};

/* Where `continue`, `break` and `return` jump to, in the function that is being written. */
struct exits {
	label_t next_turn, end_loop, leave;
};

struct generator {
	struct script *script;
	const struct block *block;
	const struct site *site; /* the first that the program serves */
	enum bpf_prog_type program_type;
	struct assembler *as;
	struct assembler
		assemblers[1 + SCRIPT_MAX_LOOP_DEPTH]; /* for the block, and for its loops */
	int frame_used;
	struct exits exits;
	const struct node *statement; /* the innermost one, whose value nobody uses */
	u32 position;		      /* of the node that reads memory */

	struct program **last_program;
	u32 program_count;
	u32 loop_count, loop_depth; /* in this program */
	u32 loop_section_size;
	/* Where the kernel has no bpf_loop(): the turns allowed, and what one costs the verifier.
	 */
	u32 turn_limit, turn_insns, turn_branches;
};

/* Ends the function that `g->as` holds, and adds it to the script. */
const struct program *gen_add_function(struct generator *g, const char *section);
/* Whether the program that is being written runs at this site of its block. */
bool gen_serves(const struct generator *g, const struct site *site);
/* Whether it may run in a task that is not in the target. */
bool gen_runs_outside_target(const struct generator *g);
void gen_statement(struct generator *g, const struct node *node);
/* Runs a block's statements but for the last, and returns that. */
const struct node *gen_until_result(struct generator *g, const struct node *block);

/* Loops: gen_loop.c. */
void gen_loop(struct generator *g, const struct node *node);
/* Sets `turn_limit` from what the program's loops have cost. */
void gen_limit_turns(struct generator *g);

/* Takes room in the frame. Setting frame_used back to the result gives it back. */
int gen_reserve(struct generator *g, u32 size);

/* Saves r0 in a new temporary. */
int gen_spill(struct generator *g);

void gen_zero(struct generator *g, int offset, u32 size);

/* A slot in the frame, and the type that lays it out. */
struct slot {
	int offset;
	const struct type *type;
};

/* Copies the value at `base` + `from` into a slot whose type holds it. This changes only r1. */
void gen_copy(struct generator *g, struct slot to, int base, int from, const struct type *type);
/* Writes `count` bytes, and zeros up to `size`. */
void gen_bytes(struct generator *g, const void *bytes, size_t count, int offset, u32 size);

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

/* r0 = a value of one word. */
void gen_number(struct generator *g, const struct node *node);

/* Evaluates any value into a slot whose type holds it. This and the next two are in gen_wide.c. */
void gen_into(struct generator *g, const struct node *node, struct slot slot);

/* Evaluates any value into a new temporary. */
int gen_temporary(struct generator *g, const struct node *node);

/* Where the value is in the frame. It is a new temporary unless a variable holds it. */
int gen_place(struct generator *g, const struct node *node);

/* Jumps to `label` if the node's truth is `when`. */
void gen_branch(struct generator *g, const struct node *node, bool when, label_t label);

/* r0 = r0 op r1 */
void gen_arithmetic(struct generator *g, enum op_kind op, bool is_signed);

/* r0 = r0 != 0 */
void gen_truth(struct assembler *as);

/* r0 = zero if two wide values agree in their first `length` bytes, and something else if not. */
void gen_difference(struct generator *g, const struct node *left, const struct node *right,
		    u32 length);

/* The traced program's memory and arguments: gen_memory.c. A read that fails is counted. */
/* r0 = the `bytes` at the address in r0, with anything above them. */
void gen_read_word(struct generator *g, u32 bytes);
/* Reads `bytes` from the address in r0 into a slot of `size` bytes. */
void gen_read_bytes(struct generator *g, int offset, u32 size, u32 bytes);
/* The same for a string of at most `length` bytes, and no more than the temporary `limit`, if any.
 */
void gen_read_string(struct generator *g, int offset, u32 size, u32 length, int limit);
/* Reads r2 bytes from the address in r3 to that in r1. */
void gen_read_call(struct generator *g, bool is_string);
/* r2 = the number in a temporary, or `most` if it is greater, or 0 if it is negative. */
void gen_bounded_length(struct generator *g, int temporary, u32 most);
/* r0 = an address in the frame or the context, as a plain number. */
void gen_plain_address(struct generator *g, int base, int offset);
/* r0 = the address of a place in memory or of a wide value. It may leave a temporary reserved. */
void gen_address(struct generator *g, const struct node *node);
/* The same for a wide value; for any other, r0 = the value. */
void gen_pointer(struct generator *g, const struct node *node);
void gen_memory_number(struct generator *g, const struct node *node);
/* r0 = its value, or its address if it is wide. */
void gen_argument(struct generator *g, const struct argument *argument);

/* Maps: gen_map.c. */
void gen_map_lookup(struct generator *g, const struct node *element);
/* r0 = the number that the entry at r0 stands for. */
void gen_cell_number(struct generator *g, const struct map *map);
void gen_map_number(struct generator *g, const struct node *element);
void gen_map_assignment(struct generator *g, const struct node *node);
void gen_map_delete(struct generator *g, const struct node *element);
