#include "runtime/jit/tail.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define CHUNK_SIZE (32UL << 10)

static u64 nanoseconds(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

u64 monotonic_from_file_time(const struct timespec *time)
{
	u64 now = clock_now(), real = clock_read(CLOCK_REALTIME);
	u64 age = real - MIN(nanoseconds(time), real);

	return now - MIN(age, now);
}

/* A file's time is that of the last clock tick, on average half a tick before the write. */
static u64 time_of_write(const struct stat *status, u64 now)
{
	struct timespec tick = { 0 };
	u64 time;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	time = monotonic_from_file_time(&status->st_mtim) + nanoseconds(&tick) / 2;
	return MIN(time, now);
}

void tail_init(struct tail *tail, struct code_map *codes, int fd, u64 since)
{
	*tail = (struct tail){ .fd = fd, .codes = codes, .polled_at = since };
}

void tail_deinit(struct tail *tail)
{
	cleanup_close(&tail->fd);
	vec_free(&tail->pending);
}

static u64 mark_before(const struct tail *tail, u64 end)
{
	u8 bytes[TAIL_MARK_SIZE];
	size_t size = MIN(end, sizeof(bytes));
	ssize_t got = pread(tail->fd, bytes, size, (off_t)(end - size));

	return XXH3_64bits(bytes, MAX(got, 0));
}

static void set_marks(struct tail *tail)
{
	tail->first_mark = mark_before(tail, MIN(tail->offset, TAIL_MARK_SIZE));
	tail->last_mark = mark_before(tail, tail->offset);
}

static bool marks_hold(const struct tail *tail)
{
	return tail->first_mark == mark_before(tail, MIN(tail->offset, TAIL_MARK_SIZE)) &&
	       tail->last_mark == mark_before(tail, tail->offset);
}

static void restart(struct tail *tail, const struct tail_reader *reader, void *arg)
{
	tail->epoch++;
	tail->offset = tail->batch_end = tail->unwanted = 0;
	tail->interrupted = false;
	tail->pending.count = 0;
	reader->restart(arg);
}

void tail_replace(struct tail *tail, int fd, const struct tail_reader *reader, void *arg)
{
	cleanup_close(&tail->fd);
	tail->fd = fd;
	restart(tail, reader, arg);
}

void tail_skip(struct tail *tail)
{
	struct stat status;

	if (fstat(tail->fd, &status))
		return;
	tail->offset = tail->batch_end = status.st_size;
	tail->modified = nanoseconds(&status.st_mtim);
	set_marks(tail);
}

static bool was_rewritten(struct tail *tail, const struct stat *status)
{
	bool was_touched = tail->touched;

	tail->touched = false;
	if (!tail->offset)
		return false;
	if ((u64)status->st_size < tail->offset || !marks_hold(tail))
		return true;
	if ((u64)status->st_size > tail->offset)
		return false;
	/* An append sets the time before the size: only a second look tells it from a rewrite. */
	tail->touched = !was_touched;
	return was_touched;
}

bool tail_is_behind(const struct tail *tail)
{
	return tail->offset < tail->batch_end || tail->interrupted;
}

bool tail_interrupt(struct tail *tail)
{
	tail->interrupted = code_map_needs_room(tail->codes) || turn_is_over(&tail->codes->turn);
	return tail->interrupted;
}

static void skip_hole(struct tail *tail)
{
	off_t data = lseek(tail->fd, (off_t)tail->offset, SEEK_DATA);

	if (data >= 0)
		tail->offset = MIN((u64)data, tail->batch_end);
	else if (errno == ENXIO)
		tail->offset = tail->batch_end;
}

static void read_chunk(struct tail *tail)
{
	u64 passed = MIN(tail->unwanted, tail->batch_end - tail->offset);
	size_t room;
	ssize_t got;

	tail->offset += passed;
	tail->unwanted -= passed;
	room = MIN(tail->batch_end - tail->offset, CHUNK_SIZE);
	got = pread(tail->fd, vec_extend(&tail->pending, room), room, (off_t)tail->offset);
	tail->pending.count -= room - MAX(got, 0);
	if (got > 0)
		tail->offset += got;
	else
		tail->batch_end = tail->offset;
}

static void offer_pending(struct tail *tail, const struct tail_reader *reader, void *arg)
{
	size_t size = tail->pending.count, taken;
	u8 *data = tail->pending.items;

	tail->interrupted = false;
	if (!size)
		return;
	taken = reader->take(arg, data, size, tail->offset - size);
	tail->pending.count -= MIN(taken, size);
	if (taken && taken < size)
		memmove(data, data + taken, size - taken);
	else if (taken > size)
		tail->unwanted = taken - size;
	else if (taken && reader->ignores_zeros && !data[size - 1])
		skip_hole(tail);
}

static void read_batch(struct tail *tail, const struct tail_reader *reader, void *arg)
{
	while (tail_is_behind(tail) && !code_map_needs_room(tail->codes)) {
		if (!tail->interrupted)
			read_chunk(tail);
		offer_pending(tail, reader, arg);
		if (turn_is_over(&tail->codes->turn))
			break;
	}
	if (!tail->pending.count)
		vec_free(&tail->pending);
	set_marks(tail);
}

static void begin_batch(struct tail *tail, const struct stat *status, u64 now)
{
	if (!tail->touched)
		tail->modified = nanoseconds(&status->st_mtim);
	tail->written_at = MAX(time_of_write(status, now), tail->polled_at);
	tail->found_at = now;
	tail->batch_start = tail->offset;
	tail->batch_end = status->st_size;
}

int tail_poll(struct tail *tail, const struct tail_reader *reader, void *arg)
{
	u64 now = clock_now();
	struct stat status;
	int err = fstat(tail->fd, &status) ? -errno : 0;

	if (!err)
		tail->unlinked = !status.st_nlink;
	if (err || (u64)status.st_size > TAIL_SIZE_LIMIT) {
		tail->batch_end = tail->offset;
		tail->interrupted = false;
		tail->polled_at = now;
		return err ?: -EFBIG;
	}
	if (tail_is_behind(tail)) {
		/* What was appended meanwhile is left to the next batch, so that this one ends. */
		if ((u64)status.st_size < tail->batch_end || !marks_hold(tail)) {
			restart(tail, reader, arg);
			begin_batch(tail, &status, now);
		}
	} else if ((u64)status.st_size != tail->offset ||
		   nanoseconds(&status.st_mtim) != tail->modified) {
		if (was_rewritten(tail, &status))
			restart(tail, reader, arg);
		begin_batch(tail, &status, now);
	} else {
		tail->polled_at = now;
		return 0;
	}
	read_batch(tail, reader, arg);
	if (!tail_is_behind(tail))
		tail->polled_at = tail->found_at;
	return 0;
}

/* Only the last write has a timestamp, so those since the last poll are spread evenly before it. */
u64 tail_time_at(const struct tail *tail, u64 position)
{
	if (position <= tail->batch_start || position >= tail->batch_end)
		return tail->written_at;
	return tail->polled_at + (u64)((double)(tail->written_at - tail->polled_at) *
				       (double)(position - tail->batch_start) /
				       (double)(tail->batch_end - tail->batch_start));
}
