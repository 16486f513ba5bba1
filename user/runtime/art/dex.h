/* Reads a dex file, standard or compact: which method holds a bytecode, and its source line. */
#pragma once

#include "base/cleanup.h"
#include "base/vec.h"

#define DEX_HEADER_SIZE 0x70
#define DEX_SIZE_LIMIT (256U << 20)

struct dex;

/* A method that has bytecode. */
struct dex_method {
	u64 start; /* of its instructions, from the start of the file */
	u32 size;
	u32 index;	/* in the file's method ids */
	u32 source;	/* the string that names its class's source file */
	u32 debug_info; /* 0 for none */
};

struct dex_position {
	u32 offset; /* in bytes from the method's start */
	u32 line;
	const char *file; /* "" if unknown */
};

typedef VEC(struct dex_position) dex_position_list;

/* The size of the file with this header, a compact one's shared data included; 0 if it is none. */
u64 dex_size(const void *header, size_t size);

/* Takes over `bytes`, also on failure: -ENOEXEC for what is no dex file, -EBADMSG if corrupt. */
int dex_open(void *bytes, size_t size, struct dex **out);
void dex_destroy(struct dex *dex);
DEFINE_AUTO(dex)

/* Sorted by their start. */
const struct dex_method *dex_methods(const struct dex *dex, size_t *count);
/* A method whose bytecode holds this offset, or NULL. */
const struct dex_method *dex_find(const struct dex *dex, u64 offset);
/* NULL for a method that has no bytecode in this file, such as a native one. */
const struct dex_method *dex_find_index(const struct dex *dex, u32 index);
/* Whether another method has the same bytecode, as equal ones may in a compact file. */
bool dex_shares_code(const struct dex *dex, const struct dex_method *method);

/* As "java.util.HashMap.get". The caller frees it. */
char *dex_method_name(const struct dex *dex, u32 index);
/* Appends the method's line table, in rising order. */
void dex_positions(const struct dex *dex, const struct dex_method *method, dex_position_list *out);
/*
 * The position that holds `offset` bytes into the method, and the method's `first`. A line is 0 if
 * there is none.
 */
struct dex_position dex_position_at(const struct dex *dex, const struct dex_method *method,
				    u32 offset, struct dex_position *first);
