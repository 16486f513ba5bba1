/*
 * One sample with all that its walk read, so that it can be walked again without the process. It
 * holds the target's stack bytes and this build's table layouts: it is for tests and bug reports.
 */
#pragma once

#include <stdio.h>

#include "unwind/host.h"

struct capture {
	struct registers registers;
	u64 is_late; /* in the file, this follows the registers in their block */
	u32 inner_tid;
	struct process_tables tables;
	struct pieces memory, table_bytes;

	/* What the walk gave when it was captured. */
	VEC(struct frame) frames;
	u32 outcome; /* enum stop_reason */
	char *names; /* root first, joined by ';' */
};

/* Repeats a walk over memory that has not changed, and keeps what it reads. Add `names` later. */
void capture_init(struct capture *capture, const struct host_walk *walked);
void capture_deinit(struct capture *capture);

void capture_write(const struct capture *capture, FILE *out);
/* -EBADMSG for anything but a whole capture. Deinit it either way. */
int capture_parse(struct capture *capture, const void *bytes, size_t size);

/* Walks it again. The caller destroys the result. */
struct host_walk *capture_replay(struct capture *capture);
