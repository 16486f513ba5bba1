/* Packs rules into the table of include/cfi.h, and finds them there again. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"
#include "cfi.h"

/* Rows in rising order, each `address - base` << CFI_RULE_BITS | rule. */
struct cfi_layer {
	VEC(u64) rows;
};

struct cfi_builder {
	u64 base;
	VEC(struct cfi_rule) rules;
	struct hashmap rule_numbers;
	/* Where `upper` has a rule other than CFI_NONE, it hides that of `lower`. */
	struct cfi_layer lower, upper;
	bool too_large;
};

/* No row may lie below `lowest`. */
void cfi_builder_init(struct cfi_builder *builder, u64 lowest);
void cfi_builder_deinit(struct cfi_builder *builder);

/* Makes `rule` hold from `address` on. An address below the layer's last one counts as that. */
void cfi_builder_add(struct cfi_builder *builder, struct cfi_layer *layer, u64 address,
		     struct cfi_rule rule);

/* The rule that the lower layer has at an address. */
struct cfi_rule cfi_builder_lower_rule(const struct cfi_builder *builder, u64 address);
/* Makes `rule` hold from `start` to `end`, whatever has been added there. No add may follow. */
void cfi_builder_override(struct cfi_builder *builder, u64 start, u64 end, struct cfi_rule rule);

/* Fails with -EFBIG past 4 GiB of code, 16 million rows or 65,536 rules. */
int cfi_builder_finish(struct cfi_builder *builder, struct cfi_table **out);

/* The rule at an address; the host's plain counterpart of the walk's search. */
const struct cfi_rule *cfi_table_find(const struct cfi_table *table, u64 address);
