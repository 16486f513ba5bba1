#include "os/perf_rings.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>

#include "arch.h"
#include "base/clock.h"
#include "base/vec.h"
#include "os/perf_ring.h"

/* Half of what the kernel lets any user lock for each online CPU, so CAP_IPC_LOCK is not needed. */
#define RING_SIZE (256 << 10)
/* A user without privileges needs that half for the samples of `--walk host`. */
#define SMALL_RING_SIZE (128 << 10)
/* A ring with less room than this may have had none for a record with a long path. */
#define LEAST_ROOM (PATH_MAX + 512)
/* In a PERF_RECORD_KSYMBOL: after the header, the address, the length, the kind and the flags. */
#define KSYMBOL_NAME_AT 24

_Static_assert(IS_POWER_OF_TWO(RING_SIZE) && IS_POWER_OF_TWO(SMALL_RING_SIZE) &&
		       SMALL_RING_SIZE >= LARGEST_PAGE_SIZE,
	       "a ring is a power of two of pages, whatever their size");

struct cpu_ring {
	int cpu;
	struct perf_ring *ring;
};

struct perf_rings {
	struct perf_rings_reader reader;
	VEC(struct cpu_ring) all;
	size_t size;
};

struct perf_event_attr perf_rings_event(void)
{
	struct perf_event_attr attr = perf_dummy_event();

	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = true;
	return attr;
}

/* A target's event hangs up when its thread ends, so a ring belongs to its CPU or else to us. */
static int open_owner(int cpu, bool of_machine, u32 wake_at)
{
	struct perf_event_attr attr = perf_rings_event();
	int fd;

	attr.ksymbol = of_machine;
	attr.watermark = true;
	attr.wakeup_watermark = wake_at;
	fd = perf_open(&attr, of_machine ? -1 : 0, cpu);
	if (fd != -EINVAL)
		return fd;
	/* Before Linux 5.1 there are no records of the kernel's new code. */
	attr.ksymbol = false;
	return perf_open(&attr, of_machine ? -1 : 0, cpu);
}

int perf_rings_create(const struct perf_rings_reader *reader, int epoll_fd, bool prompt,
		      struct perf_rings **out)
{
	AUTO(perf_rings) struct perf_rings *rings = xcalloc(1, sizeof(*rings));
	bool of_machine = perf_may_watch_machine();

	rings->reader = *reader;
	rings->size = of_machine ? RING_SIZE : SMALL_RING_SIZE;
	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		struct perf_ring *ring;
		int err;

		if (!perf_cpu_is_online(cpu))
			continue;
		err = perf_ring_create(open_owner(cpu, of_machine, prompt ? 1 : rings->size / 4),
				       rings->size, &ring);
		if (err == -ENODEV)
			continue;
		if (err)
			return err;
		vec_push(&rings->all, { cpu, ring });
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf_ring_fd(ring),
			      &(struct epoll_event){ .events = EPOLLIN }))
			return -errno;
	}
	*out = TAKE(rings);
	return 0;
}

void perf_rings_destroy(struct perf_rings *rings)
{
	vec_for_each(each, &rings->all)
		perf_ring_destroy(each->ring);
	vec_free(&rings->all);
	free(rings);
}

size_t perf_rings_count(const struct perf_rings *rings)
{
	return rings->all.count;
}

int perf_rings_connect(const struct perf_rings *rings, size_t ring, struct perf_event_attr *attr,
		       pid_t tid)
{
	const struct cpu_ring *each = &rings->all.items[ring];

	return perf_ring_connect(each->ring, perf_open(attr, tid, each->cpu));
}

/*
 * A record ends with its time. But the kernel adds to the size of a record of its own code for each
 * other listener that it has served before, and does not fill that room. There the time follows the
 * name.
 */
static u64 time_of(const struct perf_event_header *header)
{
	const char *record = (const char *)header;
	size_t at = header->size - sizeof(u64);
	u64 time;

	if (header->type == PERF_RECORD_KSYMBOL)
		at = roundup(KSYMBOL_NAME_AT + strlen(record + KSYMBOL_NAME_AT) + 1, sizeof(u64));
	memcpy(&time, record + at, sizeof(time));
	return time;
}

/*
 * The kernel tells of a loss only with the next record that fits, which may never come. So a loss
 * is judged by how full the ring got before its room was given back.
 */
static void read_ring(const struct perf_rings *rings, struct perf_ring *ring)
{
	u64 tail = perf_ring_tail(ring), head = perf_ring_head(ring), had_room_at = 0;
	u64 nearly_full = tail + rings->size - LEAST_ROOM;

	while (perf_ring_tail(ring) < head) {
		const struct perf_event_header *header = perf_ring_oldest(ring);
		u64 time = time_of(header);

		if (perf_ring_tail(ring) <= nearly_full)
			had_room_at = time;
		rings->reader.on_record(rings->reader.arg, header, time);
		perf_ring_drop(ring, header);
	}
	if (had_room_at && perf_ring_head(ring) > nearly_full)
		rings->reader.on_loss(rings->reader.arg, had_room_at, clock_now());
}

void perf_rings_read(struct perf_rings *rings)
{
	vec_for_each(each, &rings->all)
		read_ring(rings, each->ring);
}
