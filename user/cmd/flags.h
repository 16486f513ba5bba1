/*
 * The tables that describe a command's flags. The parser, --help, the man pages and the shells'
 * completion are all made from them, so a new flag is one row here and one case in its command.
 */
#pragma once

#include "base/vec.h"

/* The first id of a flag that has no letter. */
#define FLAG_NO_LETTER 0x100

/* What a shell offers for a flag's value or for an operand. */
enum value_kind {
	VALUE_TEXT, /* nothing */
	VALUE_FILE,
	VALUE_FOLDER,
	VALUE_PID,
	VALUE_PROCESSES,   /* pids and names of running processes, with commas between them */
	VALUE_CHOICE,	   /* one of the choices */
	VALUE_CHOICE_LIST, /* several, with commas between them */
};

/* { OPTION_LOG, "log", "FILE", VALUE_FILE, .since = 2, .help = "Write the log to this file." } */
struct flag {
	int id;		      /* what command_option() returns: the letter, if there is one */
	const char *name;     /* without the dashes; NULL if there is only a letter */
	const char *argument; /* NULL if it takes no value */
	enum value_kind kind;
	/*
	 * Whole sentences, which are wrapped for each output. Completion shows only the first.
	 * "{}" stands for the choices, as "a, b or c".
	 */
	const char *help;
	const char *alias; /* a second long name */
	/* The choices are an array or a function of the index. Either ends with NULL. */
	const char *const *choices;
	const char *(*choice_at)(size_t index);
	/*
	 * The release that added the flag. Rows of the first leave it out; a new row says 2. An
	 * abbreviation that fits several flags means the oldest, so that a new flag breaks no
	 * script.
	 */
	int since;
};

struct flag_group {
	const char *title;	  /* NULL continues the group before it */
	const char *note;	  /* optional sentences under the title */
	const struct flag *flags; /* ends with { 0 } */
};

/* A list of strings or of groups, for the fields that end with NULL. */
#define STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GROUPS(...) ((const struct flag_group *const[]){ __VA_ARGS__, NULL })

struct listed_flag {
	const struct flag *flag;
	const struct flag_group *opens; /* the titled group that begins with this flag, or NULL */
};

typedef VEC(struct listed_flag) flag_list;

/*
 * Appends the flags of `groups` in order, with --help at the end of the first titled group. Of two
 * rows with one id the first counts, so that a command can reword a row of a shared group.
 */
void flags_list(const struct flag_group *const *groups, flag_list *out);

static inline bool flag_has_letter(const struct flag *flag)
{
	return flag->id < FLAG_NO_LETTER;
}

/* NULL after the last choice. */
const char *flag_choice(const struct flag *flag, size_t index);
/* The choices, with `last` before the last one and `between` elsewhere. The caller frees it. */
char *flag_choices(const struct flag *flag, const char *between, const char *last);
/* The help, with its choices filled in. The caller frees it. */
char *flag_help(const struct flag *flag);
