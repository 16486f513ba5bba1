/* A thread that pushes a spool's recordings, oldest first, and waits when a back end fails. */
#pragma once

#include "agent/backend.h"
#include "agent/spool.h"

struct sender;

/* Borrows all that it is given. Logs failures. */
int sender_start(struct backend *backend, struct spool *spool, struct label_list labels,
		 struct metrics *metrics, struct sender **out);
/* Pushes what it can within a few seconds; the rest stays in the spool. */
void sender_destroy(struct sender *sender);

/* An estimate of the bytes that it holds for the one file that it is pushing. */
size_t sender_memory(const struct sender *sender);
/* Says that the spool has grown. */
void sender_wake(struct sender *sender);
