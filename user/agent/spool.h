/*
 * A folder of recordings under a size cap, where the oldest make room. A file appears whole or not
 * at all, and files with other names are never touched. Any thread may add; one may take.
 */
#pragma once

#include "agent/metrics.h"

struct spool;

struct spool_file {
	char name[80]; /* PREFIX-TIME-SAMPLES.data */
	u64 bytes, samples;
};

/* Makes and locks the folder, and adopts the files in it that have `prefix`. Logs failures. */
int spool_open(const char *folder, const char *prefix, u64 cap, struct metrics *metrics,
	       struct spool **out);
void spool_destroy(struct spool *spool);
DEFINE_AUTO(spool)

/* What cannot be kept is counted as dropped. */
void spool_add(struct spool *spool, const struct profile *profile);

/* The bytes that its list of files has grown to. It never waits for the disk. */
size_t spool_memory(const struct spool *spool);

/* The oldest file, which stays until it is given back. False if there is none. */
bool spool_take(struct spool *spool, struct spool_file *out);
int spool_read(const struct spool *spool, const struct spool_file *file, struct profile **out);
void spool_give_back(struct spool *spool, bool remove);
