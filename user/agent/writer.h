/* A thread that writes finished intervals to the spool, so that sampling never waits for a disk. */
#pragma once

#include "agent/sender.h"

struct writer;

/* `sender` is woken after each, and may be NULL. Logs failures. */
int writer_start(struct spool *spool, struct sender *sender, struct metrics *metrics,
		 struct writer **out);
/* Writes what still waits. */
void writer_destroy(struct writer *writer);

/* The bytes of the profiles that are not written yet. */
size_t writer_memory(const struct writer *writer);
/* Whether adding a profile of this many bytes would keep the writer within its limit on memory. */
bool writer_has_room(const struct writer *writer, size_t bytes);
/*
 * Takes over `profile`. When too many wait already, its samples are counted as dropped. An empty
 * one only has the spool check its folder, unless it tells that nothing was held.
 */
void writer_add(struct writer *writer, struct profile *profile);
