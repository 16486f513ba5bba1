#include "hostwalk/sample_walk.h"

#include <sys/resource.h>

#include "arch/thread_registers.h"
#include "unwind/describe.h"

#define PF_EXITING 4 /* from the kernel's include/linux/sched.h */

/* One sample on its way into a batch. */
struct job {
	struct batch *batch;
	const struct stack_sample *sample;
	struct sampled_thread *thread;
	const struct published_image *image; /* NULL until the loader has published its tables */
	struct process_tables tables;
	struct piece stack;
};

static void begin_event(const struct job *job)
{
	const struct stack_sample *sample = job->sample;
	struct sample_event *event = &job->batch->sample;

	memset(event, 0, offsetof(struct sample_event, kernel));
	event->pid = sample->pid;
	event->tid = sample->tid;
	event->time = sample->time;
	event->weight = sample->weight;
	for (u64 i = 0; i < sample->kernel_count && event->kernel_depth < KERNEL_MAX_FRAMES; i++) {
		if (sample->kernel[i] < PERF_CONTEXT_MAX)
			event->kernel[event->kernel_depth++] = sample->kernel[i];
	}
}

static struct walk *begin_walk(const struct job *job)
{
	struct registers registers = job->sample->user.registers;
	struct batch *batch = job->batch;
	struct walk *w = &batch->host.walk;

	registers.tls = job->image ? job->thread->tls : 0;
	if (job->sample->in_kernel)
		arch_point_at_syscall(&registers);
	host_walk_start(&batch->host, &registers, job->thread->inner_tid);
	batch->records.count = 0;
	batch->sample.flags = 0;
	batch->main_stack_top = job->thread->main_stack_top;
	w->pid = job->sample->pid;
	w->tables = job->tables;
	walk_seed_hash(w, job->image ? job->image->serial : 0);
	return w;
}

static long own_switches(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A system call may write its results into its callers' frames, and so only sp's word counts. */
static bool stack_is_unchanged(const struct job *job)
{
	u8 now[READ_BLOCK_SIZE];
	size_t size = MIN(job->stack.size, job->sample->in_kernel ? sizeof(u64) : sizeof(now));

	/* The copy is empty if the thread was just touching a new page of its stack. */
	return !memory_read(&job->image->memory, job->stack.start, now, MAX(size, 1)) &&
	       (!size || !memcmp(now, job->stack.bytes, size));
}

static void walk_at_rest(const struct job *job)
{
	struct piece stack = job->stack;
	struct pieces copy = { .sorted = { &stack, stack.size != 0, 1 } };
	struct patched_memory patched = { &job->image->memory, &copy };
	struct memory memory = patched_memory_reader(&patched);
	struct batch *batch = job->batch;
	struct walk *w = begin_walk(job);

	batch->host.memory = &memory;
	host_walk_run(&batch->host, &job->tables);
	batch_add_heaps(batch);
	batch_add_labels(batch);
	if (w->at.deferred && batch->has_room) {
		batch_add_unfinished(batch);
		batch_add_live_stack(batch);
	} else {
		batch_add_finished(batch);
	}
	batch->host.memory = NULL;
}

/*
 * False if the thread may have run meanwhile: here, while we did not, or on another CPU. Another
 * thread of its process may change the heap at any time, as it may during a walk in the kernel.
 */
static bool try_at_rest(const struct job *job, int cpu, long switches)
{
	struct proc_stat stat;

	if (!stack_is_unchanged(job))
		return false;
	walk_at_rest(job);
	if (!sampled_thread_update(job->thread, job->sample, &stat) ||
	    stat.numbers[STAT_PROCESSOR] != (u64)cpu || own_switches() != switches)
		return false;
	/* In the kernel, an exec may have ended since the sample. */
	if (!job->sample->in_kernel)
		job->batch->sample.image =
			(u32)walk_mix(walk_mix(0, stat.numbers[STAT_START_STACK]),
				      stat.numbers[STAT_START_CODE]) |
			1;
	return true;
}

/* An interpreter's frames as they are now are mostly right, and so worth showing under a mark. */
static void copy_frames_late(const struct job *job)
{
	struct piece stack = job->stack;
	struct pieces copy = { .sorted = { &stack, stack.size != 0, 1 } };
	struct host_walk *host = &job->batch->host;

	host->memory = &job->image->memory;
	host->stack = &copy;
	host->walk.window_size = host->walk.heap_used = 0;
	host->walk.heap_round++;
	host->walk.at.deferred = true;
	batch_add_heaps(job->batch);
	host->walk.at.deferred = false;
	host->walk.at.gil = GIL_UNKNOWN;
	host->memory = NULL;
	host->stack = NULL;
}

static void leave_to_engine(const struct job *job)
{
	struct batch *batch = job->batch;
	struct walk *w = begin_walk(job);

	batch->sample.flags = SAMPLE_LATE;
	if (job->image && job->tables.inherited)
		copy_frames_late(job);
	w->at.stop = STOP_STACK_COPY;
	if (!batch->has_room)
		return;
	batch_add_unfinished(batch);
	batch_add_stack(batch, &job->stack);
}

/* An exiting task has given up its memory, and one in exec has memory that its sp is not in. */
static bool has_user_stack(const struct stack_sample *sample, const struct proc_stat *stat)
{
	if (sample->user.abi == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	return sample->user.stack_size || !sample->in_kernel ||
	       !(arch_may_be_in_exec(&sample->user.registers) ||
		 stat->numbers[STAT_FLAGS] & PF_EXITING);
}

static bool walk_late(const struct job *job)
{
	const struct stack_sample *sample = job->sample;
	struct proc_stat stat = { .numbers[STAT_FLAGS] = PF_EXITING };

	sampled_thread_update(job->thread, sample, &stat);
	if (!has_user_stack(sample, &stat))
		begin_walk(job)->at.stop = STOP_ROOT;
	else if (sample->user.abi != PERF_SAMPLE_REGS_ABI_64)
		begin_walk(job)->at.stop = STOP_NOT_64_BIT;
	else
		leave_to_engine(job);
	return job->batch->sample.flags & SAMPLE_LATE;
}

bool sample_walk(struct batch *batch, const struct stack_sample *sample,
		 struct sampled_thread *thread, struct published *published, int cpu)
{
	const struct perf_user_state *user = &sample->user;
	struct job job = { batch, sample, thread,
			   .stack = { user->registers.r[REG_SP], user->stack_size,
				      (u8 *)user->stack } };
	long switches = own_switches();
	bool is_late = false;
	CLEANUP(published_return) struct published_image *image = NULL;

	if (user->abi == PERF_SAMPLE_REGS_ABI_64)
		job.image = image = published_borrow(published, sample->pid, &job.tables);
	if (image)
		sampled_thread_prepare(thread, sample, image, job.tables.owners);
	begin_event(&job);
	if (!image || cpu < 0 || !try_at_rest(&job, cpu, switches))
		is_late = walk_late(&job);
	batch->sample.inner_tid = thread->inner_tid;
	memcpy(batch->sample.comm, thread->name, sizeof(batch->sample.comm));
	batch_add_sample(batch);
	return is_late;
}
