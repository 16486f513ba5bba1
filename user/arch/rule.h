/* Makes the rules of include/cfi.h. */
#pragma once

#include <string.h>

#include "cfi.h"

/* A rule of a kind that needs no more than that, with no register saved. */
static inline struct cfi_rule cfi_rule_of_kind(enum cfi_kind kind)
{
	struct cfi_rule rule = { .kind = kind };

	if (kind != CFI_NONE)
		memset(rule.saved, CFI_SAME, sizeof(rule.saved));
	return rule;
}

/* Says that the return address is in a register. This is particular to the processor. */
void cfi_rule_set_return_register(struct cfi_rule *rule, u8 reg);

/* A value for `cfi_rule.saved`, from an offset in bytes. */
static inline s8 cfi_slot_at(s64 offset)
{
	s64 words = offset / 8;

	return (s8)(offset % 8 || words <= CFI_SAME || words >= CFI_IN_OTHER ? CFI_LOST : words);
}

/* The bytes from a rule's base to the slot of SAVED_REGISTER(i), which must have one. */
static inline s64 cfi_saved_offset(const struct cfi_rule *rule, int i)
{
	return arch_saved_origin(rule) + rule->saved[i] * 8LL;
}
