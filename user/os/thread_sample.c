#include "os/thread_sample.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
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

	*sampler = (struct thread_sampler){ 0 };
	return perf_ring_create(perf_open(&attr, tid, -1), MAX(RING_BYTES, getpagesize()),
				&sampler->ring);
}

void thread_sampler_close(struct thread_sampler *sampler)
{
	perf_ring_cleanup(&sampler->ring);
	*sampler = (struct thread_sampler){ 0 };
}

static bool parse_sample(const struct perf_event_header *header, struct registers *registers,
			 struct thread_copy *copy)
{
	struct cursor c = cursor_over(header + 1, header->size - sizeof(*header));
	struct perf_user_state user;
	u64 skipped;

	if (!perf_parse_user_state(&c, &user) || user.abi != PERF_SAMPLE_REGS_ABI_64 ||
	    user.stack_size > STACK_BYTES)
		return false;
	*registers = user.registers;
	copy->stack_start = registers->r[REG_SP];
	skipped = copy->stack_start % READ_BLOCK_SIZE;
	memcpy((u8 *)copy->bytes + skipped, user.stack, user.stack_size);
	copy->count = (skipped + user.stack_size) / READ_BLOCK_SIZE;
	for (size_t i = 0; i < copy->count; i++) {
		copy->addresses[i] = block_of(copy->stack_start) + i * READ_BLOCK_SIZE;
		copy->is_copied[i] = true;
	}
	return true;
}

bool thread_sampler_take(struct thread_sampler *sampler, struct registers *registers,
			 struct thread_copy *copy)
{
	int fd = perf_ring_fd(sampler->ring);
	const struct perf_event_header *header;
	bool taken = false;

	/* The event turns itself off after one sample, however long we take to come back. */
	if (!sampler->is_armed)
		sampler->is_armed = ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1);
	while ((header = perf_ring_oldest(sampler->ring))) {
		if (header->type == PERF_RECORD_SAMPLE) {
			sampler->is_armed = false;
			taken = parse_sample(header, registers, copy);
		}
		perf_ring_drop(sampler->ring, header);
	}
	return taken;
}
