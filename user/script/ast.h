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
	NODE_VARIABLE, /* text; `value` tells variables of one name apart */
	NODE_MAP,      /* text[args] */
	NODE_UNARY,    /* op left */
	NODE_BINARY,   /* left op right */
	NODE_TERNARY,  /* condition ? left : right */
	NODE_CAST,     /* (written)left */
	NODE_INDEX,    /* left[right]; *left is left[0] */
	NODE_MEMBER,   /* left.text and left->text */
	NODE_ASSIGN,   /* left op= right; ++ and -- add and subtract 1 */
	NODE_IF,       /* if (condition) left else right */
	NODE_RETURN,
	NODE_ARGUMENTS, /* args; the checker makes a tuple of it */
	NODE_TUPLE,	/* (args); an element's `label` is its name */
	NODE_ADDRESS,	/* &left */
	NODE_SIZEOF,	/* of `written`, or else of left */
	NODE_OFFSETOF,	/* of the member that the names in args lead to, in the same */
	NODE_BLOCK,	/* { args }; with `has_result`, its value is that of the last */
	NODE_LET,	/* let left: written = right */
	NODE_WHILE,	/* while (condition) body */
	NODE_FOR_RANGE, /* for (condition : left..right) body; `condition` is the variable */
	NODE_FOR_MAP,	/* for (condition : left) body */
	NODE_UNROLL,	/* unroll (condition) body */
	NODE_BREAK,
	NODE_CONTINUE,
};

struct node {
	enum node_kind kind;
	enum op_kind op;
	u32 position; /* in the source, in bytes */
	u32 height;
	u64 value;
	const char *text, *label;
	const struct type *written;
	struct node *condition, *left, *right, *body;
	struct node *args;
	u32 arg_count;
	bool postfix;	   /* NODE_ASSIGN: its value is the old one */
	bool in_record;	   /* NODE_ARGUMENT: written args.NAME */
	bool has_result;   /* NODE_BLOCK: no semicolon follows its last statement */
	struct node *next; /* the next statement or argument */

	/* Set by the checker. */
	struct type type;
	bool is_constant; /* `value` is its value, as for a name from a header or a sizeof() */
	bool walks;	  /* an outermost loop with a ustack in it */
	union {
		const struct builtin *builtin;
		struct variable *variable;
		struct argument *argument;
		struct map *map;
		const struct member *member;
	};
	struct action *action; /* calls that send an event */
};

struct variable {
	const char *name;
	u64 scope;
	struct type type;
	bool is_declared; /* `let` gave it its type */
	bool assigned;	  /* above the place that the checker has reached */
	int offset;	  /* in the frame */
	struct variable *next;
};

/* An argument that a block reads, which each of its sites may keep in another place. */
struct argument {
	const char *name;
	bool in_record;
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

/* let @name = hash(entries); */
struct map_declaration {
	const char *name;
	u32 entries; /* 0 if it was not declared */
	bool evicts; /* when it is full, the entry that was used least recently makes room */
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
	u32 bits;		   /* MAP_HIST: each power of two has 2^bits buckets */
	bool has_bits;
	struct map_declaration declared;
};

enum action_kind {
	ACTION_PRINTF,
	ACTION_PRINT_VALUE,
	ACTION_PRINT_MAP,
	ACTION_CLEAR,
	ACTION_ZERO,
	ACTION_TIME,
	ACTION_EXIT,
	ACTION_JOIN,
	ACTION_CAT,
	ACTION_SYSTEM,
	ACTION_WARNING,
	ACTION_ERROR,
};

/* What user space does when an event arrives. The event is the action's id, then its values. */
struct action {
	enum action_kind kind;
	u32 id;
	const struct node *values;
	u32 position;
	const struct format_piece *format; /* of those that take one as printf() does */
	const char *text; /* the format of ACTION_TIME, the separator of ACTION_JOIN */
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
	bool reads_args; /* by name */
	bool uses_ustack;
	struct block *next;
};

/* One BPF function: a block, compiled for those of its sites that can share it, or a loop's body.
 */
struct program {
	const char *name;
	const char *section; /* from which libbpf takes its type, and what it attaches to */
	struct bpf_insn *insns;
	u32 insn_count;
	struct program *next;
};

#define LOOP_SECTION ".text"

enum missing_probes {
	MISSING_IF_ALONE, /* an error, unless another probe of the block exists */
	MISSING_FAILS,
	MISSING_WARNS,
	MISSING_IS_IGNORED,
};

/* What `config = { ... }` can set. */
struct script_config {
	u32 max_keys;
	u32 max_cat_bytes;
	enum missing_probes missing_probes;
	enum stack_mode stack_mode;
	bool keeps_maps_quiet; /* they are not printed at the end */
};

/* What older kernels lack. */
struct kernel_gaps {
	bool atomics, cookies, loops, map_loops, override;
};

typedef VEC(const char *) name_list;

/* The strings and lists are borrowed. */
struct script_source {
	const char *name; /* for error messages */
	const char *text;
	size_t length;
	char *const *parameters;
	u32 parameter_count;
	char *const *options; /* for getopt(): "--name" and "--name=value" */
	u32 option_count;
	name_list everywhere;	  /* patterns of the probes that fire outside the target too */
	u32 max_string, max_keys; /* 0 leaves them to the script */
	bool has_target, has_command;
	bool unsafe; /* it may do what can harm a target */
};

/* An option that the script asks getopt() for. */
struct script_option {
	const char *name, *description;
};

struct script {
	VEC(void *) allocations;
	probe_file_list files; /* that its probes are in */
	struct script_source source;
	struct kernel_gaps lacks; /* set it before script_check() */
	char *error;		  /* the first one; later steps do nothing once it is set */

	struct script_config config;
	u32 max_string; /* the longest result of str() */
	name_list everywhere;
	VEC(struct script_option) options;
	struct definition *definitions;
	struct definition *constants, *typedefs; /* the script's own, as the members of these */
	name_list macro_names;
	VEC(struct map_declaration) declared_maps;

	struct block *blocks;
	u32 site_count;
	u32 probe_name_length, function_name_length; /* the longest among the sites */
	struct map maps[SCRIPT_MAX_MAPS];
	u32 map_count;
	struct action *actions;
	u32 action_count;
	bool uses_ustack, uses_kstack;

	struct program *programs; /* in the order in which they were made */
	u32 frame_size;
	VEC(u32) read_places; /* where it reads memory; each has a counter of failures */
	u32 fewest_turns;     /* that the loops of any block may take */
};

struct script *script_create(const struct script_source *source);
void script_destroy(struct script *script);
DEFINE_AUTO(script)

/* Zeroed memory that lasts as long as the script. */
void *script_alloc(struct script *script, size_t size);
void *script_copy(struct script *script, const void *data, size_t size);
char *script_strndup(struct script *script, const char *text, size_t length);
char *script_format(struct script *script, const char *format, ...) PRINTF_LIKE(2, 3);

/* Keeps the first error, with its line and a caret under `position`. Returns false. */
bool script_fail(struct script *script, u32 position, const char *format, ...) PRINTF_LIKE(3, 4);

/* "NAME:LINE:COLUMN", which the caller frees. */
char *script_locate(const struct script *script, u32 position);

/* "; the nearest are A, B, C" for the end of an error, or "" if there are no names. */
const char *script_nearest(struct script *script, const char *wanted, const name_list *names);

/* The steps of compilation, in order. Each returns false after script_fail(). */
bool script_parse(struct script *script);
bool script_check(struct script *script);
bool script_generate(struct script *script);
