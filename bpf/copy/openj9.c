// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* OpenJ9's Java frames are on a stack of their own, which a deferred walk needs a copy of too. */
#include "copy/copy.h"
#include "unwind/openj9_step.h"

#define THREAD_BYTES 3072  /* a J9VMThread has about 2,600 */
#define RECORD_BYTES 512   /* enough for a J9JavaStack or a J9VMContinuation */
#define BELOW_SP_BYTES 512 /* the thread's sp may lag behind a frame that is being made */

/* Sends the used part of a J9JavaStack. False unless all of it was sent. */
STEP int openj9_copy_stack(struct walk *w, u64 stack, u64 sp)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 end, size;

	if (!vm)
		return false;
	end = openj9_word(w, stack + vm->at.stack_end);
	size = openj9_word(w, stack + vm->at.stack_size);
	if (end - sp + BELOW_SP_BYTES < size)
		size = end - sp + BELOW_SP_BYTES;
	return copy_whole(w, end - size, size) && copy_at_most(w, stack, RECORD_BYTES);
}

STEP int openj9_copy_frames(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 thread, carrier = 0;

	if (!vm)
		return 0;
	thread = openj9_current_thread(w, vm);
	if (!thread || !copy_at_most(w, thread, THREAD_BYTES) ||
	    !openj9_copy_stack(w, openj9_word(w, thread + vm->at.thread_stack),
			       openj9_word(w, thread + vm->at.thread_sp)))
		return 0;
	if (vm->at.thread_continuation)
		carrier = openj9_word(w, thread + vm->at.thread_continuation);
	if (!carrier || (copy_at_most(w, carrier, RECORD_BYTES) &&
			 openj9_copy_stack(w, openj9_word(w, carrier + vm->at.carrier_stack),
					   openj9_word(w, carrier + vm->at.carrier_sp))))
		w->at.copied |= 1U << OWNER_OPENJ9;
	return 0;
}
