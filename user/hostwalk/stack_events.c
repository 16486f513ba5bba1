#include "hostwalk/stack_events.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include "arch/thread_registers.h"
#include "base/threads.h"
#include "os/procfs.h"

/* A record's size has 16 bits, and the registers and the kernel's frames need some of that. */
#define LARGEST_COPY (62 << 10)
#define RECORD_OVERHEAD (2 << 10)
#define LEAST_SAMPLES_IN_RING 4
#define USUAL_LEAST_RING (512 << 10)
#define SMALLEST_RING LARGEST_PAGE_SIZE

struct open_event {
	int fd;
	u64 cgroup_key;
	bool waits_for_exec;
};

struct stack_events {
	struct perf_event_attr attr;
	VEC(struct stack_ring) rings;
	size_t ring_size;

	pthread_mutex_t lock; /* cgroups come and go on the loader's threads */
	VEC(struct open_event) all;
	bool is_closed;
	bool are_of_threads;
	u64 count; /* of all that were closed, with the threads that inherited them */
};

static struct perf_event_attr with_stacks(struct perf_event_attr attr, bool in_kernel)
{
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			   PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			   PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = arch_sampled_registers();
	attr.sample_stack_user = LARGEST_COPY;
	attr.exclude_callchain_user = true;
	attr.exclude_kernel = attr.exclude_callchain_kernel = !in_kernel;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	attr.disabled = true;
	return attr;
}

int stack_events_try(bool in_kernel)
{
	struct perf_event_attr timer = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = SECOND };
	struct perf_event_attr attr = with_stacks(timer, in_kernel);
	AUTO_CLOSE int fd = perf_open(&attr, 0, -1);

	return MIN(fd, 0);
}

static void close_rings(struct stack_events *events)
{
	vec_for_each(each, &events->rings)
		perf_ring_destroy(each->ring);
	vec_free(&events->rings);
}

/* A target's event hangs up when its thread ends, so each ring belongs to an event of our own. */
static int open_rings(struct stack_events *events)
{
	struct perf_event_attr owner = perf_dummy_event();

	owner.watermark = true;
	owner.wakeup_watermark = 1;
	close_rings(events);
	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		struct perf_ring *ring;
		int err;

		if (!perf_cpu_is_online(cpu))
			continue;
		err = perf_ring_create(perf_open(&owner, 0, cpu), events->ring_size, &ring);
		if (err)
			return err;
		vec_push(&events->rings, { cpu, ring });
	}
	return 0;
}

int stack_events_create(const struct perf_event_attr *event, size_t ring_bytes,
			struct stack_events **out)
{
	AUTO(stack_events) struct stack_events *events = xcalloc(1, sizeof(*events));
	int err;

	pthread_mutex_init(&events->lock, NULL);
	events->attr = with_stacks(*event, !stack_events_try(true));
	events->ring_size = USUAL_LEAST_RING;
	while (2 * events->ring_size * get_nprocs() <= ring_bytes)
		events->ring_size *= 2;
	while ((err = open_rings(events)) == -EPERM && events->ring_size > SMALLEST_RING)
		events->ring_size /= 2;
	if (err)
		return err;
	events->attr.sample_stack_user =
		MIN(LARGEST_COPY, events->ring_size / LEAST_SAMPLES_IN_RING - RECORD_OVERHEAD);
	*out = TAKE(events);
	return 0;
}

void stack_events_destroy(struct stack_events *events)
{
	stack_events_close(events);
	close_rings(events);
	free(events);
}

const struct stack_ring *stack_events_rings(const struct stack_events *events, size_t *count)
{
	*count = events->rings.count;
	return events->rings.items;
}

size_t stack_events_memory(const struct stack_events *events)
{
	return events->rings.count * events->ring_size;
}

u32 stack_events_copy_size(const struct stack_events *events)
{
	return events->attr.sample_stack_user;
}

bool stack_events_see_kernel(const struct stack_events *events)
{
	return !events->attr.exclude_kernel;
}

/* `whom` is a thread, -1 for all, or with a `cgroup_key` the descriptor of a cgroup. */
static int add_on_every_cpu(struct stack_events *events, int whom, bool from_exec, u64 cgroup_key)
{
	LOCKED(&events->lock);
	struct perf_event_attr attr = events->attr;

	attr.inherit = whom > 0 && !cgroup_key;
	events->are_of_threads = attr.inherit;
	attr.enable_on_exec = from_exec;
	for (size_t i = 0; i < events->rings.count && !events->is_closed; i++) {
		const struct stack_ring *each = &events->rings.items[i];
		int fd = perf_ring_connect(each->ring,
					   cgroup_key ? perf_open_cgroup(&attr, whom, each->cpu)
						      : perf_open(&attr, whom, each->cpu));

		if (fd >= 0)
			vec_push(&events->all, { fd, cgroup_key, from_exec });
		else if (fd != -ENODEV)
			return fd;
	}
	return 0;
}

static int add_thread(void *events, pid_t tid)
{
	return add_on_every_cpu(events, tid, false, 0);
}

int stack_events_add_process(struct stack_events *events, pid_t pid, bool from_exec)
{
	int err = from_exec ? add_on_every_cpu(events, pid, true, 0)
			    : proc_each_thread(pid, add_thread, events);

	return err == -ESRCH ? 0 : err;
}

int stack_events_add_machine(struct stack_events *events)
{
	return add_on_every_cpu(events, -1, false, 0);
}

int stack_events_add_cgroup(struct stack_events *events, u64 key, int fd)
{
	return add_on_every_cpu(events, fd, false, key);
}

void stack_events_remove_cgroup(struct stack_events *events, u64 key)
{
	LOCKED(&events->lock);
	size_t kept = 0;

	vec_for_each(event, &events->all) {
		if (event->cgroup_key == key)
			close(event->fd);
		else
			events->all.items[kept++] = *event;
	}
	events->all.count = kept;
}

void stack_events_enable(struct stack_events *events)
{
	LOCKED(&events->lock);

	events->attr.disabled = false;
	vec_for_each(event, &events->all) {
		if (!event->waits_for_exec)
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void stack_events_close(struct stack_events *events)
{
	LOCKED(&events->lock);

	vec_for_each(event, &events->all) {
		u64 count;

		if (read(event->fd, &count, sizeof(count)) == sizeof(count))
			events->count += count;
		close(event->fd);
	}
	vec_free(&events->all);
	events->is_closed = true;
}

u64 stack_events_samples_due(const struct stack_events *events)
{
	const struct perf_event_attr *attr = &events->attr;

	if (!events->are_of_threads || attr->type != PERF_TYPE_SOFTWARE ||
	    attr->config != PERF_COUNT_SW_CPU_CLOCK)
		return 0;
	return events->count / attr->sample_period;
}

bool stack_sample_parse(const struct perf_event_header *header, struct stack_sample *out)
{
	struct cursor c = cursor_over(header + 1, header->size - sizeof(*header));

	out->in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	out->pid = (pid_t)cursor_u32(&c);
	out->tid = (pid_t)cursor_u32(&c);
	out->time = cursor_u64(&c);
	out->event_id = cursor_u64(&c);
	out->weight = cursor_u64(&c);
	out->kernel_count = cursor_u64(&c);
	out->kernel = cursor_bytes(&c, out->kernel_count * sizeof(u64));
	return perf_parse_user_state(&c, &out->user);
}
