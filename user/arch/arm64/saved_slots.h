/* Fits the places of a frame's saved registers into a rule, however large the frame is. */
#pragma once

#include "arch/rule.h"

/* Where each register is, in bytes from the CFA. */
struct saved_slots {
	u32 mask; /* a bit for each i whose SAVED_REGISTER(i) is in a slot */
	s64 offsets[SAVED_COUNT];
};

static inline void saved_slots_add(struct saved_slots *slots, int i, s64 offset)
{
	slots->mask |= 1U << i;
	slots->offsets[i] = offset;
}

/* They count from the CFA where that reaches them all, and else from the lowest. */
static inline void saved_slots_write(const struct saved_slots *slots, struct cfi_rule *rule)
{
	s64 lowest = 0;

	for (int i = 0; i < SAVED_COUNT; i++) {
		if (slots->mask >> i & 1 && slots->offsets[i] < lowest)
			lowest = slots->offsets[i];
	}
	rule->saved_at = cfi_slot_at(lowest) == CFI_LOST ? (s32)lowest : 0;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (slots->mask >> i & 1)
			rule->saved[i] =
				cfi_slot_at((s64)((u64)slots->offsets[i] - rule->saved_at));
	}
}
