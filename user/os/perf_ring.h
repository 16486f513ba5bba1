/* The ring into which the kernel writes a perf event's records. It has one reader. */
#pragma once

#include "base/cleanup.h"
#include "os/perf.h"

struct perf_ring;

/* Takes over the event `fd`, or passes its error on. `size` is a power of two of pages. */
int perf_ring_create(int fd, size_t size, struct perf_ring **out);
void perf_ring_destroy(struct perf_ring *ring);
DEFINE_AUTO(perf_ring)

int perf_ring_fd(const struct perf_ring *ring);
/* Has the event `fd` write into this ring. It takes over and gives back what perf_open() gave. */
int perf_ring_connect(const struct perf_ring *ring, int fd);

/* The bytes that have ever been written, and that have been dropped. Any thread may ask. */
u64 perf_ring_head(const struct perf_ring *ring);
u64 perf_ring_tail(const struct perf_ring *ring);

/* The oldest record in one piece, or NULL. It lasts until it is dropped. */
const struct perf_event_header *perf_ring_oldest(struct perf_ring *ring);
void perf_ring_drop(struct perf_ring *ring, const struct perf_event_header *oldest);
