#include "os/perf_ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/util.h"

#define RECORD_SIZE_LIMIT (1 << 8 * FIELD_SIZE(struct perf_event_header, size))

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *page; /* the records follow it */
	size_t size;
	u8 *joined; /* holds a record that wraps around the ring's end */
};

int perf_ring_create(int fd, size_t size, struct perf_ring **out)
{
	AUTO_CLOSE int event = fd;
	struct perf_ring ring = { .size = size };

	if (event < 0)
		return event;
	ring.page = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	if (ring.page == MAP_FAILED)
		return -errno;
	ring.fd = take_fd(&event);
	ring.joined = xreallocarray(NULL, RECORD_SIZE_LIMIT, 1);
	*out = xdup(&ring, sizeof(ring));
	return 0;
}

void perf_ring_destroy(struct perf_ring *ring)
{
	munmap(ring->page, getpagesize() + ring->size);
	close(ring->fd);
	free(ring->joined);
	free(ring);
}

int perf_ring_fd(const struct perf_ring *ring)
{
	return ring->fd;
}

int perf_ring_connect(const struct perf_ring *ring, int fd)
{
	AUTO_CLOSE int event = fd;

	if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return -errno;
	return take_fd(&event);
}

u64 perf_ring_head(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

u64 perf_ring_tail(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
}

const struct perf_event_header *perf_ring_oldest(struct perf_ring *ring)
{
	const u8 *records = (const u8 *)ring->page + getpagesize();
	u64 tail = perf_ring_tail(ring);
	size_t start = tail % ring->size, before_end = ring->size - start;
	const struct perf_event_header *header = (const void *)(records + start);

	if (tail == perf_ring_head(ring))
		return NULL;
	if (header->size <= before_end)
		return header;
	memcpy(ring->joined, header, before_end);
	memcpy(ring->joined + before_end, records, header->size - before_end);
	return (const void *)ring->joined;
}

void perf_ring_drop(struct perf_ring *ring, const struct perf_event_header *oldest)
{
	__atomic_store_n(&ring->page->data_tail, perf_ring_tail(ring) + oldest->size,
			 __ATOMIC_RELEASE);
}
