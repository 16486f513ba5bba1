// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "unwind/labels.h"

_Static_assert(IS_POWER_OF_TWO(LABEL_KEY_LIMIT + 1) && IS_POWER_OF_TWO(LABEL_VALUE_LIMIT + 1),
	       "the sizes are bounded by masks");
_Static_assert(LABEL_KEY_LIMIT + 1 + LABEL_VALUE_LIMIT <= SAMPLE_LABELS_SIZE,
	       "a label is written before it is known to fit");

/* The verifier sees the mask, whichever copy of the size the compiler has compared. */
INLINE u64 cut_to(u64 size, u64 limit)
{
	size = size < limit ? size : limit;
	OPAQUE(size);
	return size & limit;
}

STEP int labels_finish_text(struct walk *w, u64 key_size, u64 value, u64 value_size)
{
	u8 *text;

	if (!w)
		return false;
	text = labels_next_value(w);
	key_size = cut_to(key_size, LABEL_KEY_LIMIT);
	text[key_size] = '\0';
	if (value_size &&
	    !env_read(w, value, &text[key_size + 1], cut_to(value_size, LABEL_VALUE_LIMIT)))
		return false;
	return labels_commit(w, SAMPLE_LABEL_TEXT,
			     key_size + 1 + cut_to(value_size, LABEL_VALUE_LIMIT));
}

STEP int labels_add_text(struct walk *w, u64 key, u64 key_size, u64 value, u64 value_size)
{
	if (!w || !key_size ||
	    !env_read(w, key, labels_next_value(w), cut_to(key_size, LABEL_KEY_LIMIT)))
		return false;
	return labels_finish_text(w, key_size, value, value_size);
}

#define X(owner, reader) int reader(struct walk *w);
LABEL_READERS(X)
#undef X

/* user/kernel/image.c finds this function by its name, and cuts its calls of unused runtimes. */
STEP int run_label_readers(struct walk *w)
{
	if (!w)
		return 0;
	w->labels[0] = 0;
#define X(owner, reader)                                                                           \
	if (w->tables.runtime[OWNER_##owner])                                                      \
		reader(w);
	LABEL_READERS(X)
#undef X
	return 0;
}
