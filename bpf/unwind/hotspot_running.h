/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What hotspot_match_running() needs on every architecture. */
#pragma once

#include "unwind/hotspot_step.h"

/* Addresses in a compiled method. */
struct hotspot_landmarks {
	u64 start;    /* of its code, where it checks the class of its receiver */
	u64 entry;    /* after that check */
	u64 complete; /* where its frame is built */
};

/* From the blob's header in `w->scratch`. False if it has none, or the pc is in its stubs. */
INLINE bool hotspot_read_landmarks(struct walk *w, const struct hotspot_tables *vm,
				   struct hotspot_landmarks *out)
{
	u64 blob = hotspot_site_of(w)->blob, entry;
	s32 complete;

	out->start = hotspot_blob_address(vm, blob, hotspot_blob_field(w, vm, code_begin));
	entry = hotspot_blob_field(w, vm, verified_entry);
	out->entry = vm->blob.short_fields ? out->start + (u16)entry : entry;
	complete = (s32)hotspot_blob_field(w, vm, frame_complete);
	complete = vm->blob.short_fields ? (s16)complete : complete;
	out->complete = out->start + complete;
	return complete > 0 && w->at.pc < blob + (u32)hotspot_blob_field(w, vm, stubs);
}

/*
 * The host cannot finish a walk whose copy has no room, and may come too late while classes are
 * being unloaded. The frame is then taken for whole, and the host checks that when it names it.
 */
INLINE bool hotspot_cannot_ask_host(struct walk *w)
{
	return !w->at.late && (hotspot_cursor_of(w)->is_unloading || !env_may_defer());
}
