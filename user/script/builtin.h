/* The names and functions that the language defines. Each family has a file, builtin_FAMILY.c. */
#pragma once

#include "script/ast.h"

struct checker;
struct generator;

/* One that needs no arguments may stand without parentheses. */
struct builtin {
	const char *name;
	const char *arguments; /* for messages */
	u32 min_args, max_args;
	/* Checks the arguments and gives the result's type. Without it, the type is uint64. */
	struct type (*check)(struct checker *checker, struct node *node);
	/* r0 = the result, if it has one. It is not called for a constant or a wide result. */
	void (*gen)(struct generator *g, const struct node *node);
	/* Fills the slot of a wide result. */
	void (*gen_wide)(struct generator *g, const struct node *node, int offset);

	/* For functions that several builtins share. */
	enum bpf_func_id helper;
	enum map_kind aggregate;
	enum action_kind action;
	labeler *label;

	const char *danger; /* what it does, if that needs --unsafe */
};

#define ANY_NUMBER UINT32_MAX

/* Each ends with an empty row. */
extern const struct builtin address_builtins[], label_builtins[], map_builtins[], option_builtins[],
	output_builtins[], probe_builtins[], stack_builtins[], string_builtins[], task_builtins[];

bool builtin_exists(const char *name);
/* The builtin that a NODE_NAME or NODE_CALL names. Fails with a message if there is none. */
const struct builtin *builtin_find(struct script *script, const struct node *node);
/* Fails, and returns true, if the node names something of bpftrace's that is not supported. */
bool builtin_refuse(struct script *script, const struct node *node);
/* For suggestions. It includes the macros. */
void builtin_list(const struct script *script, name_list *names);

/* Fails unless `allows` holds for each of the block's probes. The message goes on with `where`. */
void builtin_require_probes(struct checker *c, const struct node *node,
			    bool (*allows)(const struct probe_type *type), const char *where);
/* A word such as the `boot` in nsecs(boot): its index among the words, which end with NULL. */
int builtin_word(struct checker *c, const struct node *argument, const char *const *words);

/* For `gen`: calls the builtin's helper; evaluates its last argument. */
void gen_helper_call(struct generator *g, const struct node *node);
void gen_last_argument(struct generator *g, const struct node *node);

/* builtin_label.c: the name of a user id. */
labeler label_user;
/* builtin_option.c: fails if the command line has an option that the script does not ask for. */
bool builtin_check_options(struct script *script);
/* builtin_stack.c: leaves the key of the user stack at FRAME_USTACK. A run walks only once. */
void gen_walk(struct generator *g);
