/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Reads the labels that a target has given its thread, such as those of a request.
 *
 * A runtime with such labels has a line in label_readers.h, which names its reader, `STEP int
 * NAME_read_labels(struct walk *w)`. That is called once for each sample of a process for which the
 * runtime has published data, and adds labels with the functions below. Its result is ignored.
 *
 * The walk is over by then: the reader finds the thread by `w->at.tls` or `w->at.inner_tid`, and
 * must not change `w->at`. It may use `w->scratch`, and runs in the third of 8 call frames. The
 * kernel verifies it only while the runtime is in use. The host runs it for `--walk host`, and for
 * a sleeping thread that the kernel could not read (user/engine/late_labels.h).
 */
#pragma once

#include "label_readers.h"
#include "unwind/step.h"

/*
 * Adds a label whose key and value are text in the target's memory. They are cut to LABEL_KEY_LIMIT
 * and LABEL_VALUE_LIMIT. False, with nothing added, if they cannot be read or there is no room.
 */
int labels_add_text(struct walk *w, u64 key, u64 key_size, u64 value, u64 value_size);

/* Where the value of the next entry goes. SAMPLE_LABELS_SIZE bytes may be written there. */
INLINE u8 *labels_next_value(struct walk *w)
{
	return &w->labels[1 + w->labels[0] + LABEL_ENTRY_HEAD];
}

/* As labels_add_text(), for a key that has been written there. */
int labels_finish_text(struct walk *w, u64 key_size, u64 value, u64 value_size);

/* Makes an entry of the `size` bytes that were written there. False if there is no room. */
INLINE bool labels_commit(struct walk *w, enum sample_label_kind kind, u64 size)
{
	u64 used = w->labels[0];

	if (1 + used + LABEL_ENTRY_HEAD + size > SAMPLE_LABELS_SIZE)
		return false;
	w->labels[1 + used] = kind;
	w->labels[2 + used] = size;
	w->labels[0] = used + LABEL_ENTRY_HEAD + size;
	return true;
}

/* Calls the readers of the process's runtimes. */
int run_label_readers(struct walk *w);

INLINE bool tables_have_labels(const struct process_tables *tables)
{
#define X(owner, reader) | 1U << OWNER_##owner
	return tables->owners & (0 LABEL_READERS(X));
#undef X
}

/* Leaves the thread's labels in `w->labels`, and returns their size, which is 0 if it has none. */
INLINE u64 walk_read_labels(struct walk *w)
{
	if (!tables_have_labels(&w->tables))
		return 0;
	run_label_readers(w);
	return w->labels[0] ? 1 + w->labels[0] : 0;
}
