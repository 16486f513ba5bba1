/* The names and functions that the language defines. */
#pragma once

#include "script/ast.h"

enum builtin_id {
	BUILTIN_HELPER, /* a BPF helper's result, as it is */
	BUILTIN_PID,
	BUILTIN_TID,
	BUILTIN_UID,
	BUILTIN_GID,
	BUILTIN_CPID,
	BUILTIN_ELAPSED,
	BUILTIN_COMM,
	BUILTIN_PROBE,
	BUILTIN_FUNC,
	BUILTIN_CALLID,
	BUILTIN_USTACK,
	BUILTIN_KSTACK,
	BUILTIN_STR,
	BUILTIN_STRNCMP,
	BUILTIN_SAME_BITS, /* its last argument, under another type */
	BUILTIN_HAS_KEY,
	BUILTIN_DELETE,
	BUILTIN_AGGREGATE,
	BUILTIN_ACTION,
};

struct checker;

struct builtin {
	const char *name;
	enum builtin_id id;
	const char *usage; /* NULL if it cannot be called */
	bool bare;	   /* it stands without parentheses */
	u32 min_args, max_args;
	/* Checks the arguments and gives the result's type. Without it, the type is uint64. */
	struct type (*check)(struct checker *checker, struct node *node);
	enum bpf_func_id helper;
	enum map_kind aggregate;
};

/* The builtin that a NODE_NAME or NODE_CALL names. Fails with a message if there is none. */
const struct builtin *builtin_find(struct script *script, const struct node *node);
