/* What the parts of the type checker share. */
#pragma once

#include "script/ast.h"

/*
 * A map may be read above the line that gives it a type, and strings grow to the longest that is
 * stored in them. So the checker walks the script until nothing changes, and then once more with
 * `final` set, when an unknown type is an error.
 */
struct checker {
	struct script *script;
	struct block *block;
	bool changed;
	bool final;
	struct node *outer_loop; /* around the place that has been reached, or NULL */
	u32 loop_depth;
	bool can_break;
};

/* Checks a node and returns its type, which may be void. */
struct type check_node(struct checker *c, struct node *node);

/* The same for a node that must give something that can be stored or printed. */
struct type check_value(struct checker *c, struct node *node);

/* The same for an integer or pointer. */
struct type check_number(struct checker *c, struct node *node);

/* The same for a string, and for anything that can be true or false. */
struct type check_string(struct checker *c, struct node *node);
void check_condition(struct checker *c, struct node *node);

/* Fails, saying what was expected in place of a node that has been checked. */
struct type check_fail(struct checker *c, const struct node *node, const char *expected);

/* check_constant.c. `what` names the value in the error. */
s64 check_constant(struct checker *c, struct node *node, s64 min, s64 max, const char *what);
const char *check_literal(struct checker *c, struct node *node, const char *what);
/* Whether a node that has been checked has a value that is known now. */
bool node_constant(const struct node *node, u64 *value);
/* The same for a text; NULL if it is not known. */
const char *node_literal(const struct node *node);
/* Makes the node a constant, and returns `type`. */
struct type node_set_constant(struct node *node, u64 value, struct type type);
/* A name that is no builtin. */
struct type check_named_constant(struct checker *c, struct node *node);

/* check_statement.c: a node whose value, if it has one, nobody uses. */
void check_statement(struct checker *c, struct node *node);
struct type check_block_value(struct checker *c, struct node *node);
struct type check_variable(struct checker *c, struct node *node);
struct type check_assignment(struct checker *c, struct node *node);

/* check_memory.c */
struct type check_index(struct checker *c, struct node *node);
struct type check_member(struct checker *c, struct node *node);
struct type check_address(struct checker *c, struct node *node);
struct type check_measure(struct checker *c, struct node *node);
struct type check_cast(struct checker *c, struct node *node);
/* Whether a cast of a wide value to a number takes its bytes, and not its address. */
bool cast_takes_bytes(const struct node *cast);
/* Arithmetic on a pointer and reading through it need the size of what it points to. */
struct type check_target(struct checker *c, struct node *pointer);
/* Reads all that printing a struct will need. */
void check_copyable(struct checker *c, const struct node *node);
/* Whether the node is a place in the traced program's memory, as opposed to a value of ours. */
bool node_is_in_memory(const struct node *node);

/* Widens the type of a variable, key or map to hold `type` too. False if they do not mix. */
bool check_merge(struct checker *c, struct type *into, const struct type *type);

/* Resolves the map that a node names, without looking at its keys. */
struct map *check_map_name(struct checker *c, struct node *node);

/* Resolves the map and checks the keys. */
struct map *check_map_element(struct checker *c, struct node *node);

struct type check_map_read(struct checker *c, struct node *node);
struct type check_map_assignment(struct checker *c, struct node *node);
struct type check_argument(struct checker *c, struct node *node);
/* Turns `args` into a tuple of all the named arguments. */
void check_expand_arguments(struct checker *c, struct node *node);
/* The type of what a `for` over this map gives: its key and its value. */
struct type check_map_entry(struct checker *c, struct node *node);

/* The type of `left op right` for two numbers. */
struct type check_arithmetic(enum op_kind op, const struct type *left, const struct type *right);
