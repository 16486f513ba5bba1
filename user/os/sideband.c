#include "os/sideband.h"

#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "os/perf_rings.h"

/* Following a thread takes an event on every CPU. Past this many, one a CPU follows everything. */
#define EVENT_LIMIT 4096

struct sideband {
	struct perf_rings *rings; /* NULL if they could not be opened again */
	int epoll_fd;
	bool prompt;
	VEC(int) events;
	VEC(struct sideband_record) queue;
	size_t next, sorted; /* those before `next` are done, and those before `sorted` in order */
	u64 drained_at;
	bool everything, may_follow_everything;
};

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

static void parse_kernel_code(struct cursor *c, struct sideband_record *out)
{
	bool gone;

	out->kind = SIDEBAND_KERNEL_CODE;
	out->mapping.start = cursor_u64(c);
	out->mapping.end = out->mapping.start + cursor_u32(c);
	cursor_bytes(c, 2); /* what kind of code it is */
	gone = cursor_u16(c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	out->mapping.path = xdup_string(gone ? "" : cursor_string(c));
}

/* False for a record that says nothing about a process as a whole. */
static bool parse(const struct perf_event_header *header, struct sideband_record *out)
{
	struct cursor c = cursor_over(header + 1, header->size - sizeof(*header));
	pid_t second;

	if (header->type == PERF_RECORD_KSYMBOL) {
		parse_kernel_code(&c, out);
		return true;
	}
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
	default:
		return false;
	}
}

static void queue_record(void *arg, const struct perf_event_header *header, u64 time)
{
	struct sideband *sideband = arg;
	struct sideband_record record = { .time = time };

	if (parse(header, &record))
		vec_push(&sideband->queue, record);
}

static void queue_loss(void *arg, u64 since, u64 until)
{
	struct sideband *sideband = arg;

	vec_push(&sideband->queue, { .time = since, .lost_until = until, .kind = SIDEBAND_LOST });
}

static int open_rings(struct sideband *sideband)
{
	struct perf_rings_reader reader = { queue_record, queue_loss, sideband };

	return perf_rings_create(&reader, sideband->epoll_fd, sideband->prompt, &sideband->rings);
}

static void read_rings(struct sideband *sideband)
{
	if (sideband->rings)
		perf_rings_read(sideband->rings);
}

int sideband_create(int epoll_fd, bool prompt, struct sideband **out)
{
	struct sideband *sideband = xcalloc(1, sizeof(*sideband));
	int err;

	sideband->epoll_fd = epoll_fd;
	sideband->prompt = prompt;
	sideband->may_follow_everything = perf_may_watch_machine();
	err = open_rings(sideband);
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
	perf_rings_cleanup(&sideband->rings);
	for (size_t i = sideband->next; i < sideband->queue.count; i++)
		free((char *)sideband->queue.items[i].mapping.path);
	vec_free(&sideband->events);
	vec_free(&sideband->queue);
	free(sideband);
}

static int follow_thread(struct sideband *sideband, pid_t tid)
{
	struct perf_event_attr attr = perf_rings_event();

	attr.inherit = tid > 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	for (size_t ring = 0; ring < perf_rings_count(sideband->rings); ring++) {
		int fd = perf_rings_connect(sideband->rings, ring, &attr, tid);

		if (fd >= 0)
			vec_push(&sideband->events, fd);
		else if (fd != -ENODEV)
			return fd;
	}
	return 0;
}

static int follow_within_limit(void *arg, pid_t tid)
{
	struct sideband *sideband = arg;

	if (sideband->events.count > EVENT_LIMIT && sideband->may_follow_everything)
		return -EMFILE;
	return follow_thread(sideband, tid);
}

int sideband_follow(struct sideband *sideband, pid_t pid)
{
	int err = -EMFILE;

	if (sideband->everything)
		return 0;
	if (pid)
		err = proc_each_thread(pid, follow_within_limit, sideband);
	if (err != -EMFILE || (pid && !sideband->may_follow_everything))
		return err;
	close_events(sideband);
	sideband->everything = true;
	return follow_thread(sideband, -1);
}

/* The target's threads have no events on a new CPU, and not all of them are known. */
int sideband_reopen(struct sideband *sideband, u64 since)
{
	int err;

	close_events(sideband);
	read_rings(sideband);
	if (sideband->rings)
		perf_rings_destroy(TAKE(sideband->rings));
	sideband->everything = true;
	err = open_rings(sideband) ?: follow_thread(sideband, -1);
	queue_loss(sideband, since, clock_now());
	sideband->drained_at = 0;
	return err;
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
	read_rings(sideband);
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
	read_rings(sideband);
	for (size_t i = sideband->next; i < sideband->queue.count; i++) {
		const struct sideband_record *record = &sideband->queue.items[i];

		if (record->pid == pid &&
		    (record->kind == SIDEBAND_FORK || record->kind == SIDEBAND_EXEC))
			return true;
	}
	return false;
}
