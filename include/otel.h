/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* OpenTelemetry's thread context, as OTEP 4947 defines it. */
#pragma once

#include "labels.h"
#include "tls.h"

#define OTEL_KEY_LIMIT 256
#define OTEL_KEY_TEXT_SIZE 3072 /* of all keys' names; further keys stay unknown */

/* What the thread-local `otel_thread_ctx_v1` points to. The attributes follow. */
struct otel_record {
	u8 trace_id[16];
	u8 span_id[8];
	u8 valid; /* 1, or the record must be ignored */
	u8 trace_flags;
	u16 attributes_size;
};

/* Its value follows. */
struct otel_attribute {
	u8 key; /* an index in the keys of the process context */
	u8 size;
};

/* What is published for a process. */
struct otel_data {
	struct tls_place variable;
	/* The names of the attributes' keys. One that is unknown has no size. */
	u16 key_starts[OTEL_KEY_LIMIT];
	u8 key_sizes[OTEL_KEY_LIMIT];
	char key_text[OTEL_KEY_TEXT_SIZE + LABEL_KEY_LIMIT]; /* with slack for a copy of the last */
};
