/* The types that DWARF describes, without their typedefs and qualifiers. */
#pragma once

#include "object/dwarf_entry.h"

/* A larger type counts as DEBUG_OTHER, so that an offset in bits fits 32 bits. */
#define DEBUG_TYPE_SIZE_LIMIT (1U << 28)

enum debug_kind {
	DEBUG_VOID,
	DEBUG_INTEGER, /* also a character, a truth value or an enum */
	DEBUG_FLOAT,
	DEBUG_COMPLEX,
	DEBUG_POINTER, /* also a reference */
	DEBUG_RECORD,  /* a struct, class or union */
	DEBUG_ARRAY,
	DEBUG_OTHER, /* such as a function or a vector, or one that cannot be read */
};

/* It lasts for as long as the DWARF that it was read from. */
struct debug_type {
	enum debug_kind kind;
	const char *name; /* may be "" */
	u32 size;
	u32 count;     /* of an array's elements; 0 if it has no bound */
	u32 dimension; /* which of its entry's dimensions an array is */
	bool is_signed, is_bool, is_enum;
	bool is_incomplete; /* a record that is only declared */
	Dwarf_Die die;
};

struct debug_member {
	const char *name; /* "" for a base class, and for an anonymous struct or union */
	struct debug_type type;
	u32 bit_offset;
	u32 bits; /* 0 unless it is a bit field */
	bool is_base;
};

typedef VEC(struct debug_member) debug_member_list;

struct debug_constant {
	const char *name;
	u64 value;
};

typedef VEC(struct debug_constant) debug_constant_list;

bool debug_tag_is_record(int tag);

/* The type of a parameter or a member, or the one that a function returns. */
struct debug_type debug_type_of(Dwarf_Die entry);
/* The type that this entry itself describes. */
struct debug_type debug_type_at(Dwarf_Die die);
/* What a pointer points to, or an array's element. */
struct debug_type debug_type_target(const struct debug_type *type);
/*
 * Appends the members that lie at fixed places in a record. Returns false if it has others too,
 * such as a virtual base class or the variants of a Rust enum.
 */
bool debug_type_members(const struct debug_type *record, debug_member_list *out);
/* Appends those of an enum. */
void debug_type_constants(const struct debug_type *type, debug_constant_list *out);

/* The type of a parameter roughly as its source spells it. The caller frees it. */
char *debug_type_spell(Dwarf_Die entry);
