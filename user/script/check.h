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
};

/* Checks a node and returns its type, which may be void. */
struct type check_node(struct checker *c, struct node *node);

/* The same for a node that must give something that can be stored or printed. */
struct type check_value(struct checker *c, struct node *node);

/* The same for an integer or pointer. */
struct type check_number(struct checker *c, struct node *node);

/* The value of an integer literal within bounds. `what` names it in the error. */
s64 check_constant(struct checker *c, struct node *node, s64 min, s64 max, const char *what);

/* Widens the type of a variable, key or map to hold `type` too. False if they do not mix. */
bool check_merge(struct checker *c, struct type *into, const struct type *type);

/* Resolves the map that a node names, without looking at its keys. */
struct map *check_map_name(struct checker *c, struct node *node);

/* Resolves the map and checks the keys. */
struct map *check_map_element(struct checker *c, struct node *node);

struct type check_map_read(struct checker *c, struct node *node);
struct type check_map_assignment(struct checker *c, struct node *node);
struct type check_argument(struct checker *c, struct node *node);

/* The type of `left op right` for two numbers. */
struct type check_arithmetic(enum op_kind op, const struct type *left, const struct type *right);
