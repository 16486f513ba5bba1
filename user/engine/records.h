/*
 * The jobs that apply the kernel's records to an image's mappings, and that find the true mappings
 * again where there are no records. The drain posts them.
 */
#pragma once

#include "engine/tracked.h"

/* Keeps a copy of a record of a new mapping or name, until the image's next job is posted. */
void records_add(struct tracked *tracked, const struct sideband_record *record);
/* Notes that its records between these times may be missing. Nothing is read for that yet. */
void records_note_loss(struct tracked *tracked, u64 since, u64 until);
/* Whether what happens at `time` is so near the end of a loss that it shares its doubts. */
bool records_near_loss(u64 lost_until, u64 time);
/* Has the next job make up for the noted losses. Call it before a sample at `time` is used. */
void records_recover(struct tracked *tracked, u64 time);
/* Posts the records that were kept. It must be called before any job that needs them. */
void records_post(struct tracked *tracked);
/* Looks for libraries that it has unloaded, so that their files are not held open. */
void records_post_unload_check(struct tracked *tracked);
