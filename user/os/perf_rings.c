#include "os/perf_rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "arch.h"
#include "base/clock.h"
#include "base/vec.h"

/* Half of what the kernel lets any user lock for each online CPU, so CAP_IPC_LOCK is not needed. */
#define RING_SIZE (256 << 10)
/* A ring that holds more than this may have had no room for a record with a long path. */
#define NEARLY_FULL (RING_SIZE - PATH_MAX - 512)

_Static_assert(IS_POWER_OF_TWO(RING_SIZE) && RING_SIZE >= LARGEST_PAGE_SIZE,
	       "a ring is a power of two of pages, whatever their size");

struct perf_rings {
	struct perf_rings_reader reader;
	struct perf_buffer *buffers;
	int buffer_map; /* libbpf lists its buffers in a BPF map, which no program of ours reads */
	VEC(int) cpus;	/* the CPU of each buffer */

	/* Of the ring that is being read. */
	size_t bytes_read;
	u64 had_room_at;
};

struct perf_event_attr perf_rings_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static enum bpf_perf_event_ret take_record(void *arg, int cpu UNUSED,
					   struct perf_event_header *header)
{
	struct perf_rings *rings = arg;
	u64 time;

	if (header->size < sizeof(*header) + sizeof(time))
		return LIBBPF_PERF_EVENT_CONT;
	memcpy(&time, (const u8 *)header + header->size - sizeof(time), sizeof(time));
	if (rings->bytes_read <= NEARLY_FULL)
		rings->had_room_at = time;
	rings->bytes_read += header->size;
	rings->reader.on_record(rings->reader.arg, header, time);
	return LIBBPF_PERF_EVENT_CONT;
}

/* libbpf can find the online CPUs too, but does not say which of its buffers is whose. */
static int find_online_cpus(struct perf_rings *rings)
{
	struct perf_event_attr attr = perf_rings_event();

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		int fd = perf_open(&attr, -1, cpu);

		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		close(fd);
		vec_push(&rings->cpus, cpu);
	}
	return 0;
}

/* The buffers belong to the CPUs' events, since a target's event hangs up when its thread ends. */
static int open_buffers(struct perf_rings *rings, bool prompt)
{
	LIBBPF_OPTS(perf_buffer_raw_opts, options, .cpu_cnt = rings->cpus.count,
		    .cpus = rings->cpus.items, .map_keys = rings->cpus.items);
	struct perf_event_attr attr = perf_rings_event();

	attr.ksymbol = true;
	attr.watermark = true;
	attr.wakeup_watermark = prompt ? 1 : RING_SIZE / 4;
	rings->buffer_map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "sideband", sizeof(int),
					   sizeof(int), perf_cpu_count(), NULL);
	if (rings->buffer_map < 0)
		return rings->buffer_map;
	rings->buffers = perf_buffer__new_raw(rings->buffer_map, RING_SIZE / getpagesize(), &attr,
					      take_record, rings, &options);
	return rings->buffers ? 0 : -errno;
}

int perf_rings_create(const struct perf_rings_reader *reader, int epoll_fd, bool prompt,
		      struct perf_rings **out)
{
	AUTO(perf_rings) struct perf_rings *rings = xcalloc(1, sizeof(*rings));
	int err;

	rings->reader = *reader;
	rings->buffer_map = -1;
	err = find_online_cpus(rings) ?: open_buffers(rings, prompt);
	if (err)
		return err;
	for (size_t i = 0; i < rings->cpus.count; i++) {
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf_buffer__buffer_fd(rings->buffers, i),
			      &(struct epoll_event){ .events = EPOLLIN }))
			return -errno;
	}
	*out = TAKE(rings);
	return 0;
}

void perf_rings_destroy(struct perf_rings *rings)
{
	perf_buffer__free(rings->buffers);
	cleanup_close(&rings->buffer_map);
	vec_free(&rings->cpus);
	free(rings);
}

size_t perf_rings_count(const struct perf_rings *rings)
{
	return rings->cpus.count;
}

int perf_rings_connect(const struct perf_rings *rings, size_t ring, struct perf_event_attr *attr,
		       pid_t tid)
{
	AUTO_CLOSE int fd = perf_open(attr, tid, rings->cpus.items[ring]);

	if (fd >= 0 &&
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, perf_buffer__buffer_fd(rings->buffers, ring)))
		return -errno;
	return take_fd(&fd);
}

/*
 * The kernel tells of a loss only with the next record that fits, which may never come. So a loss
 * is judged by how full the ring got before its room was given back.
 */
static void read_ring(struct perf_rings *rings, size_t ring)
{
	const volatile struct perf_event_mmap_page *page;
	size_t size;
	u64 tail;

	if (perf_buffer__buffer(rings->buffers, (int)ring, (void **)&page, &size))
		return;
	tail = page->data_tail;
	if (page->data_head == tail)
		return;
	rings->bytes_read = 0;
	perf_buffer__consume_buffer(rings->buffers, ring);
	if (page->data_head - tail > NEARLY_FULL)
		rings->reader.on_loss(rings->reader.arg, rings->had_room_at, clock_now());
}

void perf_rings_read(struct perf_rings *rings)
{
	for (size_t ring = 0; ring < rings->cpus.count; ring++)
		read_ring(rings, ring);
}
