/*
 * A script in memory. The parser builds the tree, probe.c finds the sites of each block, the
 * checker adds types, maps and variables, and the generator adds programs. All of it is freed
 * with the script.
 */
#pragma once

#include <linux/bpf.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "kernel/probe_files.h"
#include "kernel/probe_text.h"
#include "script/limits.h"
#include "script/type.h"

enum op_kind {
	OP_NONE,
	OP_ADD,
	OP_SUB,
	OP_MUL,
	OP_DIV,
	OP_MOD,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHL,
	OP_SHR,
	OP_EQ,
	OP_NE,
	OP_LT,
	OP_LE,
	OP_GT,
	OP_GE,
	OP_LOGICAL_AND,
	OP_LOGICAL_OR,
	OP_NOT,
	OP_COMPLEMENT,
	OP_NEGATE,
};

static inline bool operator_compares(enum op_kind op)
{
	return op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE || op == OP_GT ||
	       op == OP_GE;
}

enum node_kind {
	NODE_INT,      /* value; text too if it was a positional parameter */
	NODE_STRING,   /* text */
	NODE_NAME,     /* text: pid, comm, ustack... */
	NODE_CALL,     /* text(args) */
	NODE_ARGUMENT, /* args.text, arg0, retval */
	NODE_VARIABLE, /* text */
	NODE_MAP,      /* text[args] */
	NODE_UNARY,    /* op left */
	NODE_BINARY,   /* left op right */
	NODE_TERNARY,  /* condition ? left : right */
	NODE_CAST,     /* (text)left */
	NODE_INDEX,    /* left[right]; *left is left[0] */
	NODE_MEMBER,   /* left.text and left->text */
	NODE_ASSIGN,   /* left op= right; ++ and -- add and subtract 1 */
	NODE_IF,       /* if (condition) left... else right... */
	NODE_RETURN,
};

struct node {
	enum node_kind kind;
	enum op_kind op;
	u32 position; /* in the source, in bytes */
	u32 height;
	u64 value;
	const char *text;
	struct node *condition, *left, *right;
	struct node *args;
	u32 arg_count;
	bool postfix;	   /* NODE_ASSIGN: its value is the old one */
	bool in_record;	   /* NODE_ARGUMENT: written args.NAME */
	struct node *next; /* the next statement or argument */

	/* Set by the checker. */
	struct type type;
	union {
		const struct builtin *builtin;
		struct variable *variable;
		struct argument *argument;
		struct map *map;
		struct member member;
	};
	struct action *action; /* calls that send an event */
};

struct variable {
	const char *name;
	struct type type;
	bool assigned; /* above the place that the checker has reached */
	int offset;    /* in the frame */
	struct variable *next;
};

/* An argument that a block reads, which each of its sites may keep in another place. */
struct argument {
	const char *name;
	struct type type;
	u32 index; /* into a site's variants */
	bool varies;
	struct argument *next;
};

enum map_kind {
	MAP_UNKNOWN,
	MAP_VALUE,
	MAP_COUNT,
	MAP_SUM,
	MAP_MIN,
	MAP_MAX,
	MAP_AVG,
	MAP_STATS,
	MAP_HIST,
	MAP_LHIST,
};

struct linear_range {
	s64 min, max, step;
};

struct map {
	const char *name; /* with its @ */
	u32 index;
	enum map_kind kind;
	struct type value;
	const struct node *first_assignment;
	bool overwritten; /* by something other than ++, --, += and -= */
	bool printed;	  /* by a print() */
	bool cleared;	  /* by a clear() */
	bool has_shape;	  /* key_count is known */
	u32 key_count;
	struct type keys[SCRIPT_MAX_KEYS];
	struct linear_range range; /* MAP_LHIST */
};

enum action_kind {
	ACTION_PRINTF,
	ACTION_PRINT_VALUE,
	ACTION_PRINT_MAP,
	ACTION_CLEAR,
	ACTION_ZERO,
	ACTION_TIME,
	ACTION_EXIT,
};

/* What user space does when an event arrives. The event is the action's id, then its values. */
struct action {
	enum action_kind kind;
	u32 id;
	const struct node *values;
	const struct format_piece *format; /* ACTION_PRINTF */
	const char *time_format;	   /* ACTION_TIME */
	const struct map *map;
	u64 top, divisor; /* ACTION_PRINT_MAP; 0 for none */
	bool clears;	  /* ACTION_PRINT_MAP with the clear() that follows it, as one step */
	bool absorbed;	  /* that clear() */
	struct action *next;
};

/* A probe as written: its parts may hold wildcards. */
struct probe {
	const struct probe_type *type;
	const char *text;
	u32 position;
	u32 part_count;
	const char *parts[4]; /* after the type */
	struct probe *next;
};

struct block {
	u32 position;
	struct probe *probes;
	struct node *predicate;
	struct node *body;
	struct site *sites;
	struct variable *variables;
	u32 variable_count;
	struct argument *arguments;
	u32 argument_count;
	struct block *next;
};

/* One BPF program: a block, compiled for those of its sites that share a program type. */
struct program {
	const char *name;
	enum bpf_prog_type type;
	const struct block *block;
	struct bpf_insn *insns;
	u32 insn_count;
	struct program *next;
};

struct script {
	VEC(void *) allocations;
	probe_file_list files; /* that its probes are in */
	const char *name;
	const char *text;
	size_t length;
	char *const *parameters;
	u32 parameter_count;
	u32 max_string; /* the longest result of str() */
	bool has_command;
	bool unsafe;
	bool lacks_atomics, lacks_cookies; /* the kernel does; set them before script_generate() */
	char *error; /* the first one; later steps do nothing once it is set */

	struct block *blocks;
	u32 site_count;
	u32 probe_name_length, function_name_length; /* the longest among the sites */
	struct map maps[SCRIPT_MAX_MAPS];
	u32 map_count;
	struct action *actions;
	u32 action_count;
	bool uses_ustack, uses_kstack;
	struct btf *kernel_types; /* loaded when a script first looks into a struct */

	struct program *programs;
	u32 frame_size;
};

struct script_source {
	const char *name; /* for error messages */
	const char *text;
	size_t length;
	char *const *parameters; /* borrowed */
	u32 parameter_count;
	u32 max_string; /* 0 for the default */
	bool has_command;
	bool unsafe; /* it may do what can harm a target */
};

struct script *script_create(const struct script_source *source);
void script_destroy(struct script *script);
DEFINE_AUTO(script)

/* Zeroed memory that lasts as long as the script. */
void *script_alloc(struct script *script, size_t size);
char *script_strndup(struct script *script, const char *text, size_t length);
char *script_format(struct script *script, const char *format, ...) PRINTF_LIKE(2, 3);

/* Keeps the first error, with its line and a caret under `position`. Returns false. */
bool script_fail(struct script *script, u32 position, const char *format, ...) PRINTF_LIKE(3, 4);

/* The steps of compilation, in order. Each returns false after script_fail(). */
bool script_parse(struct script *script);
bool script_check(struct script *script);
bool script_generate(struct script *script);
