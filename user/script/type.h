/* The types of script values, and how C type names and the kernel's BTF map to them. */
#pragma once

#include <stdint.h>

#include "types.h"

struct script;

enum type_kind {
	TYPE_UNKNOWN, /* a map whose assignment the checker has not met yet */
	TYPE_VOID,
	TYPE_INT,
	TYPE_POINTER,
	TYPE_STRING,
	TYPE_RECORD, /* records and arrays are represented by their address */
	TYPE_ARRAY,
	TYPE_USTACK,
	TYPE_KSTACK,
	TYPE_KSYM,
	TYPE_TIMESTAMP,
};

struct type {
	enum type_kind kind;
	bool is_signed;
	u32 size;	  /* bytes in the traced program's memory; for a string, without its NUL */
	u32 frames;	  /* stacks: how many frames to show, or 0 for all */
	u32 btf_id;	  /* records: 0 until one is looked up by name */
	const char *name; /* records: the tag; timestamps: the strftime format */
	const struct type *target; /* pointers and arrays */
};

/* A member of a kernel structure. */
struct member {
	struct type type;
	u32 bit_offset;
	u32 bits; /* 0 unless it is a bit field */
};

#define TYPE_INT64 ((struct type){ .kind = TYPE_INT, .is_signed = true, .size = 8 })
#define TYPE_UINT64 ((struct type){ .kind = TYPE_INT, .size = 8 })

static inline struct type type_string(u32 length)
{
	return (struct type){ .kind = TYPE_STRING, .size = length };
}

static inline bool type_is_number(const struct type *type)
{
	return type->kind == TYPE_INT || type->kind == TYPE_POINTER;
}

static inline bool type_is_stack(const struct type *type)
{
	return type->kind == TYPE_USTACK || type->kind == TYPE_KSTACK;
}

/*
 * The bytes that a value takes in a variable, key or event. A string always ends in a NUL and is
 * padded with NULs to whole words, so that it can be hashed and compared a word at a time.
 */
static inline u32 type_slot_size(const struct type *type)
{
	return type->kind == TYPE_STRING ? (type->size + 8) & ~7U : 8;
}

/* "an integer", "a string"...: for error messages. */
const char *type_describe(const struct type *type);

/* Whether a cast can start with this word. */
bool type_starts_with(const char *word);

/* Parses "unsigned long", "uint8 *", "struct path *". Returns false for an unknown name. */
bool type_parse(struct script *script, const char *text, struct type *type);

/* A pointer to, or an array of, `target`. An array of characters is a string. */
struct type type_pointer(struct script *script, struct type target);
struct type type_array(struct script *script, struct type element, u32 count);

/* Completes a record from the kernel's BTF. Returns false if the kernel has no such type. */
bool type_complete(struct script *script, struct type *record);

bool type_find_member(struct script *script, const struct type *record, const char *name,
		      struct member *member);
