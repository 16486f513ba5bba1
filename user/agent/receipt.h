/*
 * Which samples of a queued recording must not be sent again, kept beside it as NAME.sent with one
 * bit for each sample. It counts samples and not series, since a restart may change the labels.
 */
#pragma once

#include "types.h"

#define RECEIPT_ENDING ".sent"

struct receipt {
	int folder_fd;
	char *name;
	u8 *bits;
	size_t size;
	bool unsaved;
};

/* Reads the receipt of the recording `name`, if it has one. Borrows `folder_fd`. */
void receipt_init(struct receipt *receipt, int folder_fd, const char *name, size_t samples);
void receipt_deinit(struct receipt *receipt);

bool receipt_has(const struct receipt *receipt, size_t sample);
void receipt_set(struct receipt *receipt, size_t sample, bool sent);
/* Writes it if it has changed. Returns whether the file is now up to date. */
bool receipt_save(struct receipt *receipt);

/* The number of samples in the receipt of the recording `name`; 0 if it has none. */
u64 receipt_count(int folder_fd, const char *name);
void receipt_remove(int folder_fd, const char *name);
