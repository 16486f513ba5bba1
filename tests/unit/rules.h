/* What the tests of each architecture's rules share. */
#pragma once

#include "objects.h"

#include "object/internal.h"

#define FP 0 /* its place in `cfi_rule.saved` */

static inline void assert_rule(struct object *object, const struct cfi_table *table,
			       const char *label, struct cfi_rule expected)
{
	const struct cfi_rule *rule = cfi_table_find(table, symbol_of(object, label).address);

	/* In `expected`, a saved register is the same unless it says otherwise. */
	for (int i = 0; i < SAVED_COUNT && expected.kind != CFI_NONE; i++) {
		if (!expected.saved[i] && (expected.kind != CFI_REALIGNED || i != FP))
			expected.saved[i] = CFI_SAME;
	}
	if (memcmp(rule, &expected, sizeof(expected)) != 0)
		fail_msg("%s has kind %d, register %d, offset %d", label, rule->kind,
			 rule->cfa_register, rule->offset);
}

#define RULE(label, what, ...)                                                                     \
	assert_rule(object, table, label, (struct cfi_rule){ .kind = (what), __VA_ARGS__ })

static inline bool has_rule(const struct cfi_table *table, u64 start, u64 size, enum cfi_kind kind,
			    u8 ra_register)
{
	for (u64 address = start; address < start + size; address++) {
		const struct cfi_rule *rule = cfi_table_find(table, address);

		if (rule->kind == kind && rule->ra_register == ra_register)
			return true;
	}
	return false;
}
