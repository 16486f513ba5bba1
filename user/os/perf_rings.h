/* A ring of perf records on each CPU that is online, and the times at which one was full. */
#pragma once

#include "base/cleanup.h"
#include "os/perf.h"

struct perf_rings;

struct perf_rings_reader {
	void (*on_record)(void *arg, const struct perf_event_header *header, u64 time);
	/* The kernel may have dropped records between these two times. */
	void (*on_loss)(void *arg, u64 since, u64 until);
	void *arg;
};

/*
 * The rings wake `epoll_fd` for every record if `prompt`, and otherwise before they fill. By
 * themselves they get only the records of the kernel's own new code.
 */
int perf_rings_create(const struct perf_rings_reader *reader, int epoll_fd, bool prompt,
		      struct perf_rings **out);
void perf_rings_destroy(struct perf_rings *rings);
DEFINE_AUTO(perf_rings)

size_t perf_rings_count(const struct perf_rings *rings);
/* An event that counts nothing and suits these rings. The caller adds the records that it wants. */
struct perf_event_attr perf_rings_event(void);
/* Opens such an event on one ring's CPU, to write into that ring. Returns as perf_open() does. */
int perf_rings_connect(const struct perf_rings *rings, size_t ring, struct perf_event_attr *attr,
		       pid_t tid);

/* Hands all that the rings hold to the reader, one ring after another. */
void perf_rings_read(struct perf_rings *rings);
