/*
 * Follows the target's processes through fork, exec, mmap and exit, on the drain. It decides when
 * each of them gets a job, and never reads from one itself.
 */
#pragma once

#include "engine/upkeep.h"
#include "events.h"

struct tracker;

/* Sets `services->sideband`. Logs why it fails. */
int tracker_create(struct services *services, int epoll_fd, enum eagerness eagerness,
		   struct tracker **out);
/* The loader must have been destroyed. */
void tracker_destroy(struct tracker *tracker);

/* Has `watch` called on the drain with each record of new code, a fork or a loss of records. */
void tracker_watch_mappings(struct tracker *tracker,
			    void (*watch)(void *arg, const struct sideband_record *record),
			    void *arg);

/* Follows a process and its new children, or with pid 0 the machine. Logs why it fails. */
int tracker_follow(struct tracker *tracker, pid_t pid);
/* Has a running process made ready. Its large tables are begun for at most `table_time`. */
void tracker_prepare(struct tracker *tracker, pid_t pid, u64 table_time);
/* Whether that is done for all, but for their tables. */
bool tracker_is_caught_up(const struct tracker *tracker);

/* Follows the CPUs that are online now. They may have changed at any time after `since`. */
void tracker_reopen(struct tracker *tracker, u64 since);

/* Applies the kernel's records up to `time`. All samples before it must have been taken in. */
void tracker_read_records(struct tracker *tracker, u64 time);
/* The image that a sample is of. Their times must rise, give or take a little. */
struct tracked *tracker_find(struct tracker *tracker, const struct sample_event *sample);
/* Posts a job that has the image's subject, after its records and before a catch-up. */
void tracker_post(struct tracker *tracker, struct tracked *tracked, struct process_job *job);

/* All samples up to `time` have been taken in: has the processes caught up with, and published. */
void tracker_advance(struct tracker *tracker, u64 time);

void tracker_forget_names(struct tracker *tracker);
/* Forgets the names of the processes that have most, until all take at most `limit` bytes. */
void tracker_limit_names(struct tracker *tracker, size_t limit);
/* Appends the processes that run. */
void tracker_pids(const struct tracker *tracker, pid_list *out);
/* Appends the images that run, and have had a sample or been prepared. */
void tracker_sampled_images(const struct tracker *tracker, tracked_list *out);
size_t tracker_count(const struct tracker *tracker);
