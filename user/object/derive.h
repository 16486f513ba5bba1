/* Rules for code that has no CFI, worked out from its instructions. */
#pragma once

#include "object/cfi_builder.h"
#include "object/elf_file.h"

#define DECODE_SIZE_LIMIT (32U << 20)
/* Of instructions. A run of those that change no general register counts as one. */
#define NODE_LIMIT (1U << 20)

struct code_label {
	u64 address;
	bool is_global; /* a local symbol may name a part of a function, such as "f.cold" */
};

struct derivation {
	/* What the caller knows. */
	const struct elf_file *file;
	VEC(struct address_range) gaps; /* sorted */
	VEC(struct code_label) labels;

	/* What is found. */
	struct cfi_builder *builder;	     /* takes the rules into its upper layer; may be NULL */
	VEC(struct address_range) functions; /* sorted */
};

/*
 * An instruction gets a rule only where every path to it agrees on the frame. Others get CFI_NONE
 * if their function keeps a frame pointer, and else CFI_UNSUPPORTED.
 */
void derive_rules(struct derivation *derivation);

/*
 * The table of one function that lies at `address`, which the caller frees. NULL if it begins by
 * building the usual frame, or is not proven to be a function. What no path reaches has no rule.
 */
struct cfi_table *derive_function(const u8 *code, size_t size, u64 address);

static inline void derivation_deinit(struct derivation *derivation)
{
	vec_free(&derivation->gaps);
	vec_free(&derivation->labels);
	vec_free(&derivation->functions);
}
