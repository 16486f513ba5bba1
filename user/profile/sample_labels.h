/*
 * Labels that belong to one sample, such as its virtual thread or its request. They may have a new
 * value in every sample, so they are packed beside it and never interned.
 * include/labels.h has their layout. The bytes refer to no profile, and a recording stores them as
 * they are.
 */
#pragma once

#include "base/symbol.h"
#include "labels.h"

/* Each of these is false if the label was dropped. */
bool sample_labels_add_number(struct sample_labels *labels, enum sample_label_kind kind,
			      u64 number);
bool sample_labels_add_bytes(struct sample_labels *labels, enum sample_label_kind kind,
			     const void *bytes, size_t size);
bool sample_labels_add_text(struct sample_labels *labels, const char *key, const char *value);
/* Adds those of other packed labels that fit, and whose keys `wants`. `packed` may be NULL. */
void sample_labels_add_some(struct sample_labels *labels, const u8 *packed,
			    bool (*wants)(const char *key));

/* In all that follows, `packed` may be NULL for no labels. */

/* The number of bytes at `packed`, or 0 if it holds no label. */
static inline size_t sample_labels_size(const u8 *packed)
{
	return packed && packed[0] ? 1 + packed[0] : 0;
}

/* An order in which equal labels are neighbours, and none come first. */
int sample_labels_compare(const u8 *a, const u8 *b);
bool sample_labels_have(const u8 *packed, const char *key);
/* The value of the label of a kind that holds a number, or 0 if there is none. */
u64 sample_labels_number(const u8 *packed, enum sample_label_kind kind);

/* Room for the text of a sample's values. A byte becomes at most three characters. */
struct sample_label_text {
	char values[3 * SAMPLE_LABELS_SIZE];
};

/*
 * Writes at most SAMPLE_LABEL_LIMIT labels to `out`, and returns how many. They point into `packed`
 * and `text`. Any bytes are safe: malformed entries and unknown kinds are left out.
 */
size_t sample_labels_unpack(const u8 *packed, struct sample_label_text *text, struct label *out);

/* Holds copies of packed labels. `struct label_store store = { 0 };` is empty. */
struct label_store {
	VEC(u8 *) blocks;
	size_t room; /* in the last block */
};

void label_store_deinit(struct label_store *store);
/* The copy never moves. It is NULL if there are no labels. */
const u8 *label_store_add(struct label_store *store, const u8 *packed);
size_t label_store_memory(const struct label_store *store);
