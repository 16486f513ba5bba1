/* Follows a file that a JIT appends to, and estimates when each part of it was written. */
#pragma once

#include <time.h>

#include "runtime/jit/code_map.h"

#define TAIL_SIZE_LIMIT (4ULL << 30)
#define TAIL_MARK_SIZE 256

struct tail_reader {
	/*
	 * Takes whole lines or records from bytes at `position`, and returns how many bytes. With
	 * more than `size`, the bytes that follow are passed over unread.
	 */
	size_t (*take)(void *arg, const u8 *data, size_t size, u64 position);
	/* The file is read again from its start. */
	void (*restart)(void *arg);
	bool ignores_zeros; /* between what it takes, so holes in the file need not be read */
};

struct tail {
	int fd;
	struct code_map *codes; /* says when to pause */
	u32 epoch;		/* grows whenever what was read is no longer what the file holds */
	u64 offset;		/* read up to here */
	VEC(u8) pending;	/* read, but not taken yet */
	u64 unwanted;		/* the bytes after `offset` that are to be passed over */
	bool interrupted;	/* the reader has paused with whole records still pending */
	u64 first_mark, last_mark; /* hashes of the first and last bytes that were read */
	u64 modified;		   /* the file's mtime as of `offset` */
	bool touched;		   /* it has a newer one, but the same size */
	bool unlinked;

	/*
	 * A batch is what a poll finds to be new, and may take many polls to read. It was written
	 * between the first two times, and found at the third.
	 */
	u64 polled_at, written_at, found_at;
	u64 batch_start, batch_end;
};

/* Takes over `fd`. Whatever it holds was written after `since`. */
void tail_init(struct tail *tail, struct code_map *codes, int fd, u64 since);
void tail_deinit(struct tail *tail);
/* Goes on with another file, from its start. */
void tail_replace(struct tail *tail, int fd, const struct tail_reader *reader, void *arg);
/* Passes over all that the file holds now. */
void tail_skip(struct tail *tail);

/*
 * Reads what is new, until the code map's turn is over or it needs room. A file that was truncated
 * or rewritten is read again. -EFBIG past the limit.
 */
int tail_poll(struct tail *tail, const struct tail_reader *reader, void *arg);
/* Whether a batch is unfinished. All that was written before `polled_at` has been read anyway. */
bool tail_is_behind(const struct tail *tail);
/* For a reader, after a record: whether to stop. It is then given the rest at the next poll. */
bool tail_interrupt(struct tail *tail);
/* For a reader: about when the file came to be `position` bytes long. */
u64 tail_time_at(const struct tail *tail, u64 position);

/* A file's timestamp on CLOCK_MONOTONIC; 0 if it is from before the boot. */
u64 monotonic_from_file_time(const struct timespec *time);
