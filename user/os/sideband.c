#include "os/sideband.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "arch.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/hashmap.h"
#include "os/perf.h"

#define BUFFER_SIZE (256 << 10) /* for each CPU */
/* Following a thread takes an event on every CPU. Past this many, one a CPU follows everything. */
#define EVENT_LIMIT 4096
#define LISTING_ROUNDS 8

_Static_assert(IS_POWER_OF_TWO(BUFFER_SIZE) && BUFFER_SIZE >= LARGEST_PAGE_SIZE,
	       "a buffer is a power of two of pages, whatever their size");

struct sideband {
	struct perf_buffer *buffers;
	int buffer_map; /* libbpf lists its buffers in a BPF map, which no program of ours reads */
	VEC(int) cpus;	/* the CPU of each buffer */
	VEC(int) events;
	VEC(struct sideband_record) queue;
	size_t next, sorted; /* those before `next` are done, and those before `sorted` in order */
	u64 drained_at;
	bool everything;
};

static struct perf_event_attr dummy_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void parse_mapping(struct cursor *c, struct proc_mapping *mapping)
{
	u32 major;

	mapping->start = cursor_u64(c);
	mapping->end = mapping->start + cursor_u64(c);
	mapping->offset = cursor_u64(c);
	major = cursor_u32(c);
	mapping->device = makedev(major, cursor_u32(c));
	mapping->inode = cursor_u64(c);
	cursor_bytes(c, 16); /* the inode's generation, protection and flags */
	mapping->executable = true;
	mapping->path = xdup_string(cursor_string(c));
}

/* False for a record that says nothing about a process as a whole. */
static bool parse(const struct perf_event_header *header, struct sideband_record *out)
{
	struct cursor c = cursor_over(header + 1, header->size - sizeof(*header));
	pid_t second;

	memcpy(&out->time, (const u8 *)header + header->size - sizeof(u64), sizeof(u64));
	out->pid = (pid_t)cursor_u32(&c);
	second = (pid_t)cursor_u32(&c);
	switch (header->type) {
	case PERF_RECORD_FORK:
		out->kind = SIDEBAND_FORK;
		out->parent = second;
		return out->pid != out->parent && (pid_t)cursor_u32(&c) == out->pid;
	case PERF_RECORD_EXIT:
		out->kind = SIDEBAND_THREAD_EXIT;
		return true;
	case PERF_RECORD_COMM:
		out->kind =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC : SIDEBAND_RENAME;
		strncpy(out->name, cursor_string(&c), sizeof(out->name) - 1);
		return out->pid == second;
	case PERF_RECORD_MMAP2:
		out->kind = SIDEBAND_MAP;
		parse_mapping(&c, &out->mapping);
		return true;
	case PERF_RECORD_LOST:
		out->kind = SIDEBAND_LOST;
		return true;
	default:
		return false;
	}
}

static enum bpf_perf_event_ret queue_record(void *arg, int cpu UNUSED,
					    struct perf_event_header *header)
{
	struct sideband *sideband = arg;
	struct sideband_record record = { 0 };

	if (header->size >= sizeof(*header) + sizeof(u64) && parse(header, &record))
		vec_push(&sideband->queue, record);
	return LIBBPF_PERF_EVENT_CONT;
}

/* libbpf can find the online CPUs too, but does not say which of its buffers is whose. */
static int find_online_cpus(struct sideband *sideband)
{
	struct perf_event_attr attr = dummy_event();

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		int fd = perf_open(&attr, -1, cpu);

		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		close(fd);
		vec_push(&sideband->cpus, cpu);
	}
	return 0;
}

/* The buffers belong to silent events, since a target's event hangs up when its thread ends. */
static int open_buffers(struct sideband *sideband, bool prompt)
{
	LIBBPF_OPTS(perf_buffer_raw_opts, options, .cpu_cnt = sideband->cpus.count,
		    .cpus = sideband->cpus.items, .map_keys = sideband->cpus.items);
	struct perf_event_attr attr = dummy_event();

	attr.size = sizeof(attr);
	attr.watermark = true;
	attr.wakeup_watermark = prompt ? 1 : BUFFER_SIZE / 4;
	sideband->buffer_map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "sideband",
					      sizeof(int), sizeof(int), perf_cpu_count(), NULL);
	if (sideband->buffer_map < 0)
		return sideband->buffer_map;
	sideband->buffers = perf_buffer__new_raw(sideband->buffer_map, BUFFER_SIZE / getpagesize(),
						 &attr, queue_record, sideband, &options);
	return sideband->buffers ? 0 : -errno;
}

int sideband_create(int epoll_fd, bool prompt, struct sideband **out)
{
	struct sideband *sideband = xcalloc(1, sizeof(*sideband));
	int err;

	sideband->buffer_map = -1;
	err = find_online_cpus(sideband) ?: open_buffers(sideband, prompt);
	for (size_t i = 0; i < sideband->cpus.count && !err; i++) {
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf_buffer__buffer_fd(sideband->buffers, i),
			      &(struct epoll_event){ .events = EPOLLIN }))
			err = -errno;
	}
	if (err)
		sideband_destroy(sideband);
	else
		*out = sideband;
	return err;
}

static void close_events(struct sideband *sideband)
{
	vec_for_each(fd, &sideband->events)
		close(*fd);
	sideband->events.count = 0;
}

void sideband_destroy(struct sideband *sideband)
{
	close_events(sideband);
	perf_buffer__free(sideband->buffers);
	if (sideband->buffer_map >= 0)
		close(sideband->buffer_map);
	for (size_t i = sideband->next; i < sideband->queue.count; i++)
		free((char *)sideband->queue.items[i].mapping.path);
	vec_free(&sideband->events);
	vec_free(&sideband->cpus);
	vec_free(&sideband->queue);
	free(sideband);
}

static int follow_thread(struct sideband *sideband, pid_t tid)
{
	struct perf_event_attr attr = dummy_event();

	attr.inherit = tid > 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	for (size_t i = 0; i < sideband->cpus.count; i++) {
		int fd = perf_open(&attr, tid, sideband->cpus.items[i]);

		if (fd == -ESRCH || fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		vec_push(&sideband->events, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
			  perf_buffer__buffer_fd(sideband->buffers, i)))
			return -errno;
	}
	return 0;
}

/* A thread may start while the others are attached, so list them until no new one shows. */
static int follow_threads(struct sideband *sideband, pid_t pid)
{
	struct hashmap followed = { 0 };
	size_t before = -1;
	int err = 0;

	for (int round = 0; round < LISTING_ROUNDS && !err && followed.count != before; round++) {
		AUTO_VEC pid_list threads = { 0 };

		before = followed.count;
		proc_list_threads(pid, &threads);
		vec_for_each(tid, &threads) {
			if (sideband->events.count > EVENT_LIMIT)
				err = -EMFILE;
			if (!err && !hashmap_put(&followed, *tid)->value++)
				err = follow_thread(sideband, *tid);
		}
	}
	hashmap_deinit(&followed);
	return err;
}

int sideband_follow(struct sideband *sideband, pid_t pid)
{
	int err = -EMFILE;

	if (sideband->everything)
		return 0;
	if (pid)
		err = follow_threads(sideband, pid);
	if (err != -EMFILE)
		return err;
	close_events(sideband);
	sideband->everything = true;
	return follow_thread(sideband, -1);
}

static void drain(struct sideband *sideband)
{
	size_t left = sideband->queue.count - sideband->next;
	size_t in_order = sideband->sorted - sideband->next;

	if (sideband->next)
		memmove(sideband->queue.items, sideband->queue.items + sideband->next,
			left * sizeof(*sideband->queue.items));
	sideband->queue.count = left;
	sideband->next = 0;
	sideband->drained_at = clock_now();
	perf_buffer__consume(sideband->buffers);
	if (sideband->queue.count > in_order)
		vec_sort(&sideband->queue, compare_leading_u64);
	sideband->sorted = sideband->queue.count;
}

void sideband_read(struct sideband *sideband, u64 time,
		   void (*visit)(void *arg, const struct sideband_record *record), void *arg)
{
	/* A reader that is far behind must still keep the buffers from filling. */
	if (time >= sideband->drained_at || clock_now() > sideband->drained_at + 10 * MILLISECOND)
		drain(sideband);
	for (; sideband->next < sideband->sorted; sideband->next++) {
		const struct sideband_record *record = &sideband->queue.items[sideband->next];

		if (record->time > time)
			break;
		visit(arg, record);
		free((char *)record->mapping.path);
	}
}

bool sideband_replaces(struct sideband *sideband, pid_t pid)
{
	perf_buffer__consume(sideband->buffers);
	for (size_t i = sideband->next; i < sideband->queue.count; i++) {
		const struct sideband_record *record = &sideband->queue.items[i];

		if (record->pid == pid &&
		    (record->kind == SIDEBAND_FORK || record->kind == SIDEBAND_EXEC))
			return true;
	}
	return false;
}
