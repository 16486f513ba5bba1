/* The recording file, which docs/recording.md describes: written as a run goes, read anywhere. */
#pragma once

#include "profile/profile.h"

#define RECORDING_DEFAULT_PATH "unspool.data"

/* It borrows `fd` and `profile`. Its functions log nothing. */
struct recording_writer;

struct recording_writer *recording_writer_create(int fd, const struct profile *profile);
void recording_writer_destroy(struct recording_writer *writer);
DEFINE_AUTO(recording_writer)

void recording_writer_add(struct recording_writer *writer, const struct profile_sample *sample);
/* Appends the waiting samples and all that is new in the profile. After a failure, it fails again.
 */
int recording_writer_flush(struct recording_writer *writer);
/* The same, with the mark of a whole file. */
int recording_writer_finish(struct recording_writer *writer);
/* Flushes, and goes on with an empty profile. A failure shows at the next flush. */
void recording_writer_change_profile(struct recording_writer *writer,
				     const struct profile *profile);

/* Writes a profile and the samples that it holds as a whole recording. Logs nothing. */
int recording_write(int fd, const struct profile *profile);

/*
 * Reads the recording at `path`, or stdin for "-". A damaged or unfinished one gives what is
 * whole, with a warning. Logs failures.
 */
int recording_read(const char *path, struct profile **out);
/* recording_read() for a recording in memory, which messages call `name`. */
int recording_parse(const char *name, const void *data, size_t size, struct profile **out);

/* Which event to read. With neither name, it is the first event of the first recording. */
struct event_choice {
	const char *required;  /* recordings without it are left out, and one must have it */
	const char *preferred; /* stands in for the first event, where a recording has it */
};

/*
 * Reads one event of one or more recordings as a single run, each placed by its wall clock. Unless
 * an event is required, it says which others there are, and refuses recordings that share none. Of
 * "leak" it keeps only what the latest recording has.
 */
int recording_read_joined(const char *const *paths, size_t count, struct event_choice choice,
			  struct profile **out);
