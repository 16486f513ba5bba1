/* A named frame: what objects and runtimes say of an address, and what a profile keeps. */
#pragma once

#include "base/vec.h"

/* Recordings store these numbers, and those of the tiers and flags. */
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_KERNEL,
	LANGUAGE_JAVA,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_RUBY,
	LANGUAGE_JIT,  /* named by a perf map, jitdump or descriptor */
	LANGUAGE_NONE, /* a marker such as [stale] */
	LANGUAGE_COUNT,
};

/* Whether code in this language is run by a runtime, as opposed to native code or a marker. */
static inline bool language_is_managed(enum language language)
{
	return language != LANGUAGE_NATIVE && language != LANGUAGE_KERNEL &&
	       language != LANGUAGE_NONE;
}

enum tier {
	TIER_NONE, /* native code, and a runtime's stubs */
	TIER_INTERPRETED,
	TIER_BASELINE,
	TIER_OPTIMIZED,
	TIER_COUNT,
};

#define SYMBOL_INLINED 1   /* into the next frame towards the root */
#define SYMBOL_HIDDEN 2	   /* the VM leaves it out of its own traces */
#define SYMBOL_TRUNCATED 4 /* the root of an incomplete stack, named "[truncated: REASON]" */
/* It was running, and its JVM has no record of what is inlined at that instruction. */
#define SYMBOL_INLINING_UNSURE 8

#define SYMBOL_STALE_NAME "[stale]"
#define SYMBOL_NAME_LIMIT 4096 /* longer names are cut */

struct symbol {
	const char *name;   /* as in folded output; any bytes */
	const char *file;   /* NULL or "" if unknown */
	const char *module; /* the object's path, or the runtime's name; NULL or "" if unknown */
	/*
	 * The instruction: an ELF address for native code, a process address for JIT code, and for
	 * a caller its return address less one. 0 where there is none, as in an interpreter.
	 */
	u64 address;
	u32 line;
	u8 language;
	u8 tier;
	u8 flags;
	/* Where its function begins, which tells it from others of its name. Each is 0 if unknown.
	 */
	const char *first_file; /* only if it is not `file`, as in a body that is #included */
	u32 first_line;
	union {
		u32 first_column; /* from 1 */
		u32 entry; /* of native code with no `first_line`: the low bits of its address */
	};
};

/* The names of one physical frame: the innermost inlined function first. It owns its strings. */
struct symbol_list {
	VEC(struct symbol) symbols;
	/* The machine code around the address, in the terms of `symbol.address`; size 0 if none. */
	u64 code_start, code_size;
	const void *code; /* its bytes, where the process is not the place to read them; borrowed */
	bool left_wrongly; /* the walk mistook this frame's layout, so its callers are not true */
	bool is_fleeting;  /* names of this kind can be had only soon after their samples */
};

/* Copies `symbol` and its strings. */
void symbol_list_add(struct symbol_list *list, const struct symbol *symbol);
void symbol_list_add_stale(struct symbol_list *list);
void symbol_list_clear(struct symbol_list *list);
void symbol_list_deinit(struct symbol_list *list);

const char *language_name(enum language language);
const char *tier_name(enum tier tier);

/* Something that is true of a sample's process or thread, such as its pod. */
struct label {
	const char *key, *value;
};
