/*
 * A folder of recordings under a size cap, where the oldest make room. A file appears whole or not
 * at all, and files with other names are never touched. Any thread may add; one may take. It
 * keeps to the folder's path, whatever others remove, rename or mount there.
 */
#pragma once

#include "agent/metrics.h"
#include "agent/receipt.h"

struct spool;

struct spool_file {
	char name[80]; /* PREFIX-TIME-SAMPLES.data */
	u64 bytes;
	u64 samples; /* that are not in its receipt */
};

/* Makes and locks the folder, and adopts the files in it that have `prefix`. Logs failures. */
int spool_open(const char *folder, const char *prefix, u64 cap, struct metrics *metrics,
	       struct spool **out);
void spool_destroy(struct spool *spool);
DEFINE_AUTO(spool)

/* What cannot be kept is counted as dropped. */
void spool_add(struct spool *spool, const struct profile *profile);
/* Catches up with what others have done to the folder. With `thorough`, it reads all of it. */
void spool_check(struct spool *spool, bool thorough);
/* The folder was removed from under a mount, which only a restart makes again. It never waits. */
bool spool_needs_restart(const struct spool *spool);

/* The bytes that its list of files has grown to. It never waits for the disk. */
size_t spool_memory(const struct spool *spool);

/*
 * Takes the oldest file whose name is past `after`, and not past `last` unless that is NULL. False
 * if there is none. The functions below are about that file, and one of the last two must follow.
 */
bool spool_take(struct spool *spool, const char *after, const char *last, struct spool_file *out);
/* Logs failures, except -ENOENT. */
int spool_read(const struct spool *spool, struct profile **out);
/* It can be saved for as long as the file is taken. */
void spool_read_receipt(const struct spool *spool, size_t samples, struct receipt *out);
void spool_remove_taken(struct spool *spool);
void spool_give_back(struct spool *spool, u64 samples_left);
