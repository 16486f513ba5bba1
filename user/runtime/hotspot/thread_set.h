/*
 * Reads the sets in which the class library keeps threads. Each is a view of a ConcurrentHashMap.
 */
#pragma once

#include "runtime/hotspot/fields.h"

struct set_member {
	u64 slot; /* the field that refers to it */
	u32 hash;
};

typedef VEC(struct set_member) member_list;
typedef VEC(u32) bin_list;

/*
 * The members whose hash, modulo `modulus`, is one of `count` from `first`. Both are powers of two.
 */
struct hash_range {
	u32 first, count, modulus;
};

#define ALL_HASHES ((struct hash_range){ 0, 1, 1 })

/* The set's bins. There are none if it has never had a member, or if `set` is 0. */
struct heap_array set_table(struct fields *fields, u64 set);
/* The number of its members. */
u64 set_size(struct fields *fields, u64 set);
/*
 * Appends members. Where the table holds something that it cannot, this sets the reader's `failed`.
 */
void set_list(struct fields *fields, struct heap_array table, struct hash_range range,
	      member_list *out);
/* Appends the indexes of the bins that are not empty. False if there are more than `limit`. */
bool set_find_occupied(struct fields *fields, struct heap_array table, size_t limit, bin_list *out);
