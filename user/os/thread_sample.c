#include "os/thread_sample.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "arch/thread_registers.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/util.h"
#include "os/perf.h"

#define SAMPLE_PERIOD 50000 /* nanoseconds of the thread's CPU time */
/* A record's size has 16 bits. The stack begins within a block, and so touches one more. */
#define STACK_BYTES ((COPY_STACK_BLOCKS - 1) * READ_BLOCK_SIZE)
#define RING_BYTES (1 << 16)

_Static_assert(STACK_BYTES + 1024 < RING_BYTES, "a record must fit in the ring");

void thread_copy_from_outside(struct thread_copy *copy, pid_t tid, u64 sp)
{
	struct iovec remote[COPY_BLOCKS];
	size_t next = COPY_STACK_BLOCKS - 1;

	/* This read pages memory in, so it does not guess at more of the stack. */
	copy->addresses[next] = block_of(sp);
	for (size_t i = next; i < copy->count; i++)
		remote[i] = (struct iovec){ (void *)copy->addresses[i], READ_BLOCK_SIZE };
	/* Each call ends at a block that cannot be read. */
	for (; next < copy->count; next++) {
		size_t left = copy->count - next;
		struct iovec local = { copy->bytes[next], left * READ_BLOCK_SIZE };
		ssize_t got = process_vm_readv(tid, &local, 1, &remote[next], left, 0);

		for (; got >= READ_BLOCK_SIZE; got -= READ_BLOCK_SIZE)
			copy->is_copied[next++] = true;
	}
}

int thread_sampler_open(struct thread_sampler *sampler, pid_t tid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SAMPLE_PERIOD,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = arch_sampled_registers(),
		.sample_stack_user = STACK_BYTES,
		.wakeup_events = 1,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	size_t size = getpagesize() + MAX(RING_BYTES, getpagesize());
	AUTO_CLOSE int fd = perf_open(&attr, tid, -1);
	void *ring;

	if (fd < 0)
		return fd;
	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	*sampler = (struct thread_sampler){ .fd = take_fd(&fd), .ring = ring, .ring_size = size };
	return 0;
}

void thread_sampler_close(struct thread_sampler *sampler)
{
	if (!sampler->ring)
		return;
	munmap(sampler->ring, sampler->ring_size);
	close(sampler->fd);
	*sampler = (struct thread_sampler){ 0 };
}

/* Takes all records out of the ring. The caller frees them. */
static u8 *empty_ring(struct perf_event_mmap_page *ring, size_t *size)
{
	const u8 *data = (const u8 *)ring + ring->data_offset;
	u64 head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	size_t start = ring->data_tail % ring->data_size, before_end;
	u8 *records;

	*size = head - ring->data_tail;
	records = xcalloc(*size + 1, 1);
	before_end = MIN(*size, ring->data_size - start);
	memcpy(records, data + start, before_end);
	memcpy(records + before_end, data, *size - before_end);
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	return records;
}

static bool parse_sample(struct cursor *c, struct registers *registers, struct thread_copy *copy)
{
	u64 abi = cursor_u64(c), values[64], size, skipped;
	const void *stack;

	for (int i = 0; i < __builtin_popcountll(arch_sampled_registers()); i++)
		values[i] = cursor_u64(c);
	stack = cursor_bytes(c, cursor_u64(c));
	size = cursor_u64(c);
	if (c->failed || abi != PERF_SAMPLE_REGS_ABI_64 || size > STACK_BYTES)
		return false;
	arch_registers_of_sample(values, registers);
	copy->stack_start = registers->r[REG_SP];
	skipped = copy->stack_start % READ_BLOCK_SIZE;
	memcpy((u8 *)copy->bytes + skipped, stack, size);
	copy->count = (skipped + size) / READ_BLOCK_SIZE;
	for (size_t i = 0; i < copy->count; i++) {
		copy->addresses[i] = block_of(copy->stack_start) + i * READ_BLOCK_SIZE;
		copy->is_copied[i] = true;
	}
	return true;
}

bool thread_sampler_take(struct thread_sampler *sampler, struct registers *registers,
			 struct thread_copy *copy)
{
	AUTO_FREE u8 *records = NULL;
	struct cursor c;
	size_t size;

	/* The event turns itself off after one sample, however long we take to come back. */
	if (!sampler->is_armed)
		sampler->is_armed = ioctl(sampler->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
	poll(&(struct pollfd){ .fd = sampler->fd, .events = POLLIN }, 1, 1);
	records = empty_ring(sampler->ring, &size);
	for (c = cursor_over(records, size); size && !c.failed;) {
		u32 type = cursor_u32(&c);
		struct cursor record;

		cursor_bytes(&c, FIELD_SIZE(struct perf_event_header, misc));
		record = cursor_slice(&c, cursor_u16(&c) - sizeof(struct perf_event_header));
		if (type == PERF_RECORD_SAMPLE) {
			sampler->is_armed = false;
			return parse_sample(&record, registers, copy);
		}
	}
	return false;
}
