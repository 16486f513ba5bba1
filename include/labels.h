/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The labels that belong to one sample, as the ring and a recording hold them.
 *
 *   packed labels:  size of the entries (1 byte), entries
 *   entry:          enum sample_label_kind (1 byte), size of the value (1 byte), value
 */
#pragma once

#include "types.h"

#define SAMPLE_LABELS_SIZE 256 /* of a sample's packed labels; one that does not fit is dropped */
#define SAMPLE_LABEL_LIMIT 16  /* of a sample; further labels are dropped */
#define LABEL_ENTRY_HEAD 2     /* bytes before an entry's value */
/* A key or a value that is read from a target is cut to this many bytes. */
#define LABEL_KEY_LIMIT 63
#define LABEL_VALUE_LIMIT 127

/* Recordings hold these numbers. A kind stands for a key, which then takes no room in a sample. */
enum sample_label_kind {
	SAMPLE_LABEL_TEXT = 0,		 /* any key, a NUL, and the value as text */
	SAMPLE_LABEL_VIRTUAL_THREAD = 1, /* a number */
	SAMPLE_LABEL_TRACE_ID = 2,	 /* 16 bytes, shown in hexadecimal */
	SAMPLE_LABEL_SPAN_ID = 3,	 /* 8 bytes, shown in hexadecimal */
	SAMPLE_LABEL_GIL = 4,		 /* an enum gil_state, shown as a word */
	SAMPLE_LABEL_BYTES = 5,		 /* a number: the size of the sampled allocation */
};

/* How a thread stands to its interpreter's global lock. Recordings hold these numbers. */
enum gil_state {
	GIL_UNKNOWN = 0, /* the sample gets no label */
	GIL_HELD = 1,
	GIL_WAITING = 2,
	GIL_RELEASED = 3,
};

/* Room to put a sample's labels together. `struct sample_labels labels = { 0 };` has none. */
struct sample_labels {
	u8 packed[SAMPLE_LABELS_SIZE];
};
