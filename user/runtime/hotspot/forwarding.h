/*
 * Finds objects that a concurrent collector has moved. ZGC and Shenandoah mend a reference only
 * when it is next used, so those of a parked thread can lead to old places for a long time.
 */
#pragma once

#include "runtime/common/reader.h"

struct vm;

enum forwarding_kind {
	FORWARDING_NONE,    /* objects move only in pauses */
	FORWARDING_UNKNOWN, /* ZGC, whose tables were not found */
	FORWARDING_SHENANDOAH,
	FORWARDING_ZGC,
	FORWARDING_GENERATIONAL_ZGC,
};

struct forwarding {
	enum forwarding_kind kind;
	/* The rest is for ZGC, which has a hash table for each page that it has emptied. */
	u64 tables[2];	 /* of each generation: an array with a pointer for each granule */
	u64 offset_mask; /* the bits of an address that count from the start of the heap */
	u64 view;	 /* the other bits, without generations */
	u64 colours;	 /* the address of the mask that tells which references need a look */
	u16 shift_at, length_at, entries_at;
};

void forwarding_init(struct forwarding *forwarding, const struct vm *vm);
/* Where an object is now. `stored` is a reference as it was read, and `address` what it encodes. */
u64 forwarding_follow(const struct forwarding *forwarding, struct reader *reader, u64 stored,
		      u64 address);
/*
 * The same for a reference that a thread holds. Under generational ZGC this has no colour to tell
 * whether it is outdated, so it can only be checked against an object.
 */
bool forwarding_leads_to(const struct forwarding *forwarding, struct reader *reader, u64 held,
			 u64 object);
