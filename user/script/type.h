/* The types of script values, and the structs and enums that stand behind some of them. */
#pragma once

#include <stdint.h>

#include "types.h"

struct definition;
struct script;
struct type;

enum type_kind {
	TYPE_UNKNOWN, /* a map whose assignment the checker has not met yet */
	TYPE_VOID,    /* also what scripts cannot read, such as a float; it keeps its size */

	/* These take one word. */
	TYPE_INT,
	TYPE_POINTER,
	TYPE_USTACK,
	TYPE_KSTACK,
	TYPE_KSYM,
	TYPE_TIMESTAMP,
	TYPE_LABEL, /* a number that is printed as a text, such as the result of strerror() */

	/* These are "wide". */
	TYPE_STRING,
	TYPE_RECORD,
	TYPE_ARRAY,
	TYPE_TUPLE,  /* the slots of its elements, one after another */
	TYPE_BUFFER, /* a word with its length, then its bytes */
	TYPE_INET,   /* a word with the address family, then 16 bytes */
	TYPE_USYM,   /* the key of a stack of one frame, then the address */
};

enum stack_mode {
	STACK_NAMES,
	STACK_PERF,
	STACK_RAW,
};

/* Gives the text of a TYPE_LABEL, which the caller frees. */
typedef char *labeler(const struct type *type, u64 value);

struct type {
	enum type_kind kind;
	bool is_signed;
	bool is_bool, is_enum; /* integers that can be printed as words */
	bool is_placeholder;   /* ksym(0), with which scripts prepare a map for `func` */
	u8 stack_mode;
	u8 depth;   /* tuples: 1, and 1 more for each level of tuples in them */
	u32 size;   /* in bytes; of a string, the most that it holds without its NUL */
	u32 extent; /* strings: the bytes of the array that holds them */
	u32 count;  /* tuples: their elements; stacks: how many frames to show, or 0 for all */
	/* Records and enums: the tag. Timestamps: the format. Labels: what their function wants. */
	const char *name;
	const struct type *target;     /* pointers and arrays; for a tuple, its elements */
	const char *const *names;      /* of a tuple's elements, or NULL */
	struct definition *definition; /* records and enums; NULL until it is looked up by name */
	labeler *label;
};

/* A member of a struct or union, or a constant of an enum. */
struct member {
	const char *name; /* "" for an anonymous struct or union */
	struct type type;
	u32 bit_offset;
	u32 bits;  /* 0 unless it is a bit field */
	u64 value; /* of a constant */
	struct member *next;
};

/* A struct, union or enum of the script, of the kernel's BTF or of a file's DWARF. */
struct definition {
	struct type type;
	u32 alignment;
	struct member *members; /* use definition_members() */

	/* Optional. It adds the members when they are first needed, from `source` and `id`. */
	void (*read_members)(struct script *script, struct definition *definition);
	const void *source;
	u64 id;

	struct member *last_member;
	struct definition *next; /* among those that the script knows by name */
};

#define TYPE_INT64 ((struct type){ .kind = TYPE_INT, .is_signed = true, .size = 8 })
#define TYPE_UINT64 ((struct type){ .kind = TYPE_INT, .size = 8 })
#define TYPE_BOOL ((struct type){ .kind = TYPE_INT, .is_signed = true, .is_bool = true, .size = 1 })
#define TYPE_NOTHING ((struct type){ .kind = TYPE_VOID })
#define TYPE_NOT_KNOWN ((struct type){ .kind = TYPE_UNKNOWN })

#define INET_BYTES 16

static inline struct type type_string(u32 length)
{
	return (struct type){ .kind = TYPE_STRING, .size = length, .extent = length + 1 };
}

static inline bool type_is_number(const struct type *type)
{
	return type->kind == TYPE_INT || type->kind == TYPE_POINTER;
}

static inline bool type_is_stack(const struct type *type)
{
	return type->kind == TYPE_USTACK || type->kind == TYPE_KSTACK;
}

static inline bool type_is_wide(const struct type *type)
{
	return type->kind >= TYPE_STRING;
}

/* Whether it is made of other values. */
static inline bool type_is_composite(const struct type *type)
{
	return type->kind == TYPE_RECORD || type->kind == TYPE_ARRAY || type->kind == TYPE_TUPLE;
}

/* The bytes that it takes in the traced program's memory. */
static inline u32 type_memory_size(const struct type *type)
{
	return type->kind == TYPE_STRING ? type->extent : type->size;
}

/*
 * The bytes that a value takes in a variable, key or event. A string always ends in a NUL. Every
 * value is padded with zeros to whole words, so that it can be hashed and compared a word at a
 * time.
 */
static inline u32 type_slot_size(const struct type *type)
{
	u32 more = type->kind == TYPE_STRING ? 1 : type->kind == TYPE_BUFFER ? 8 : 0;

	return type_is_wide(type) ? (type->size + more + 7) & ~7U : 8;
}

/* Keeps the low `bits` of a value, which are 1 to 64, and extends them to 64 as asm_extend() does.
 */
static inline u64 extend_bits(u64 value, u32 bits, bool is_signed)
{
	value <<= 64 - bits;
	return is_signed ? (u64)((s64)value >> (64 - bits)) : value >> (64 - bits);
}

/* Where an element starts in a tuple's slot. */
u32 type_element_offset(const struct type *tuple, u32 index);

/* "an integer", "a string"...: for error messages. */
const char *type_describe(const struct type *type);

/* Whether this word is part of C's names for integers, or "struct", "union" or "enum". */
bool type_starts_with(const char *word);

/* Parses "unsigned long", "uint8 *", "struct path *". Returns false for an unknown name. */
bool type_parse(struct script *script, const char *text, struct type *type);

/* A pointer to, or an array of, `target`. An array of the integer named "char" is a string. */
struct type type_pointer(struct script *script, struct type target);
struct type type_array(struct script *script, struct type element, u32 count);
/* It borrows the elements and the names. */
struct type type_tuple(const struct type *elements, const char *const *names, u32 count);

/*
 * Widens `into` so that it holds the values of `type` too, and sets `*changed` if that took a
 * change. Returns false if the two do not mix.
 */
bool type_merge(struct script *script, struct type *into, const struct type *type, bool *changed);

/* Makes the definition of a record or enum. The type to use is the result's `type`. */
struct definition *definition_create(struct script *script, struct type type);
struct member *definition_add_member(struct script *script, struct definition *definition,
				     const char *name);
const struct member *definition_members(struct script *script, struct definition *definition);

/* Looks a record or enum up by its name, if need be. Returns false if nobody defines it. */
bool type_complete(struct script *script, struct type *type);

/* Also finds the members of anonymous structs and unions. The record must be complete. */
bool type_find_member(struct script *script, const struct type *record, const char *name,
		      struct member *member);
