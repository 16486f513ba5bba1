/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the parts of ART's step share. */
#pragma once

#include "art.h"
#include "unwind/step.h"

struct art_cursor {
	u64 dex_changes;   /* shifted to its place in a frame's `data` */
	u64 compiled_cfa;  /* of the last compiled frame */
	bool was_replaced; /* the next interpreted frame is the method that OSR code has taken over
			    */
	/* The state of the loops that find a method's header, and read its instructions. */
	bool read_failed;
	u64 at, pushes, saved_xmm_count;
	s64 outgoing; /* bytes of arguments below the frame */
};

/* The memo of a pc in compiled code. Its frame layout is in the cache entry's rule. */
struct art_site {
	u64 code; /* the method's start, or 0 until the memo is filled */
	u32 identity;
	u32 frame_size; /* with the return address */
	bool is_exact;
	bool has_method; /* the lowest word of its frame holds the ArtMethod */
};

_Static_assert(sizeof(struct art_site) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "a site is kept in a memo");

#define art_tables_of(w) walk_runtime_data(w, OWNER_ART, struct art_tables)
#define art_cursor_of(w) walk_side(w, OWNER_ART, struct art_cursor)
#define art_site_of(w) ((struct art_site *)walk_here(w)->memo)

/* Fills the site and the rule of the current pc from the instructions at the site's `code`. */
int art_read_frame_layout(struct walk *w);
/* Goes on in the caller if the pc is in one of an oat file's trampolines, which have no header. */
int art_leave_trampoline(struct walk *w);
