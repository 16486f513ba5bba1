/*
 * Catches a thread with only the right to ptrace. The ways are, from the best to the worst:
 *
 *   /proc, while it is blocked     unnoticed, but most registers are unknown
 *   a perf event, while it runs    unnoticed, but often forbidden, and it copies only the stack
 *   a pause, while it runs         a system call that it has just entered is interrupted
 */
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/thread_walk.h"
#include "os/thread_hold.h"
#include "os/thread_pointer.h"
#include "os/thread_sample.h"
#include "os/thread_watch.h"

/* One more tick may be the rounding of a moment's work, so two show that a thread computes. */
#define COMPUTING_TICKS 2
/* For so long, and for so many looks, a thread that makes system calls is not paused. */
#define PAUSE_DELAY (100 * MILLISECOND)
#define LOOKS_BEFORE_PAUSE 100
/* Then it is given up, if it has got no CPU or a pause could harm it. */
#define PATIENCE (2 * SECOND)
#define LOOK_INTERVAL_US 200

struct pursuit {
	struct thread_walk *walk;
	struct thread_watch watch;
	struct thread_sampler sampler;
	struct thread_sighting seen;
	u64 tls;
	bool has_sought_tls, has_tried_sampler;
	bool computes;		   /* at the last look */
	bool has_run;		   /* since it was first seen */
	bool moves_data;	   /* it was seen in a call that a pause can cut short */
	u64 switches;		   /* at the first look */
	u64 sleeps;		   /* at the last look */
	struct thread_ticks ticks; /* when it was last seen to sleep, or to work in the kernel */
};

static void pursuit_deinit(struct pursuit *pursuit)
{
	thread_sampler_close(&pursuit->sampler);
	thread_watch_deinit(&pursuit->watch);
}

/* Only runtimes need it. The search may take longer than a sleep, but is made only once. */
static void add_thread_pointer(struct pursuit *pursuit)
{
	struct thread_walk *walk = pursuit->walk;
	struct subject *subject = walk->reader->subject;

	if (!pursuit->has_sought_tls && subject_has_vm(subject))
		pursuit->tls = thread_pointer_find(&subject->process->memory, walk->snapshot->tid,
						   walk->inner_tid, walk->registers.r[REG_SP]);
	pursuit->has_sought_tls = true;
	walk->registers.tls = pursuit->tls;
}

static bool is_unmoved(void *arg)
{
	struct pursuit *pursuit = arg;

	return thread_watch_is_unmoved(&pursuit->watch, &pursuit->seen);
}

static enum walk_verdict walk_blocked(struct pursuit *pursuit)
{
	struct thread_walk *walk = pursuit->walk;

	walk->snapshot->state = pursuit->seen.state == 'R' ? 'S' : pursuit->seen.state;
	walk->registers = pursuit->seen.registers;
	pursuit->moves_data |= thread_hold_can_cut_short(pursuit->seen.syscall, &walk->registers);
	/* It is a worker that the kernel made, as for io_uring, or it is exiting. */
	if (!walk->registers.pc) {
		walk->snapshot->frames.count = 0;
		walk->snapshot->outcome = STOP_ROOT;
		return WALK_TRUE;
	}
	add_thread_pointer(pursuit);
	return thread_walk_asleep(walk, is_unmoved, pursuit);
}

static enum walk_verdict walk_running(struct pursuit *pursuit)
{
	struct thread_walk *walk = pursuit->walk;

	walk->snapshot->state = 'R';
	if (!walk->reader->has_warned)
		log_info(
			"without BPF, a running thread may be paused for a moment; `unspool doctor` says what BPF needs");
	walk->reader->has_warned = true;
	if (!pursuit->has_tried_sampler)
		thread_sampler_open(&pursuit->sampler, walk->snapshot->tid);
	pursuit->has_tried_sampler = true;
	if (!pursuit->sampler.ring) {
		usleep(LOOK_INTERVAL_US);
		return WALK_MISSED;
	}
	if (!thread_sampler_take(&pursuit->sampler, &walk->registers, walk->reader->copy))
		return WALK_MISSED;
	add_thread_pointer(pursuit);
	return thread_walk_copy(walk);
}

/* Whether it has lately run in user space alone, and so is unlikely to be in a system call. */
static bool is_computing(struct pursuit *pursuit)
{
	struct thread_ticks now = thread_watch_ticks(&pursuit->watch);

	pursuit->has_run |= pursuit->seen.switches != pursuit->switches ||
			    now.user + now.kernel != pursuit->ticks.user + pursuit->ticks.kernel;
	if (pursuit->seen.sleeps != pursuit->sleeps || now.kernel != pursuit->ticks.kernel)
		pursuit->ticks = now;
	pursuit->sleeps = pursuit->seen.sleeps;
	return now.user >= pursuit->ticks.user + COMPUTING_TICKS;
}

/* A thread that has slept since it was seen computing may be awake in the middle of a call. */
static bool may_pause(void *arg)
{
	struct pursuit *pursuit = arg;
	struct thread_sighting now;

	/* Attaching wakes a stopped thread in the kernel, which then stops for its tracer. */
	if (pursuit->seen.state == 'T')
		return !thread_watch_look(&pursuit->watch, &now) && now.state == 't';
	return !thread_watch_look(&pursuit->watch, &now) && !now.is_blocked &&
	       (!pursuit->computes || now.sleeps == pursuit->seen.sleeps);
}

static void walk_held(void *arg, const struct registers *registers)
{
	struct thread_walk *walk = ((struct pursuit *)arg)->walk;

	walk->registers = *registers;
	thread_walk_held(walk);
	log_debug("thread %d was paused for %llu us", walk->snapshot->tid,
		  (clock_now() - walk->snapshot->time) / 1000);
}

static int pause_and_walk(struct pursuit *pursuit)
{
	struct thread_walk *walk = pursuit->walk;

	thread_walk_prepare(walk);
	return thread_hold_run(
		&(struct thread_hold){ walk->snapshot->tid, may_pause, walk_held, pursuit });
}

/* A stopped thread cannot notice a pause, which gives the registers that its walk lacked. */
static int improve_if_stopped(struct pursuit *pursuit)
{
	if (pursuit->seen.state == 'T' && !pursuit->seen.is_traced &&
	    !snapshot_is_whole(pursuit->walk->snapshot))
		pause_and_walk(pursuit);
	return 0;
}

/* One look, and the best that can be done after it. -EAGAIN asks for another. */
static int try_once(struct pursuit *pursuit, bool is_overdue)
{
	struct thread_walk *walk = pursuit->walk;
	enum walk_verdict verdict;
	int err;

	thread_walk_prepare(walk);
	err = thread_watch_look(&pursuit->watch, &pursuit->seen);
	if (err)
		return err;
	verdict = pursuit->seen.is_blocked ? walk_blocked(pursuit) : walk_running(pursuit);
	if (verdict == WALK_TRUE)
		return improve_if_stopped(pursuit);
	pursuit->computes = is_computing(pursuit);
	if (verdict == WALK_COPIED && is_overdue && !pursuit->computes) {
		thread_walk_late(walk);
		if (snapshot_is_whole(walk->snapshot))
			return 0;
	}
	if (pursuit->seen.is_blocked ||
	    !(pursuit->computes || (is_overdue && pursuit->has_run && !pursuit->moves_data)))
		return -EAGAIN;
	return pause_and_walk(pursuit);
}

int thread_catch_without_bpf(struct thread_walk *walk)
{
	CLEANUP(pursuit_deinit) struct pursuit pursuit = { .walk = walk };
	u64 start = clock_now();
	int err = thread_watch_init(&pursuit.watch, walk->reader->subject->process->pid,
				    walk->snapshot->tid);

	err = err ?: thread_watch_look(&pursuit.watch, &pursuit.seen);
	if (err)
		return err;
	pursuit.switches = pursuit.seen.switches;
	pursuit.sleeps = pursuit.seen.sleeps;
	pursuit.ticks = thread_watch_ticks(&pursuit.watch);
	for (int looks = 0;; looks++) {
		u64 waited = looks < LOOKS_BEFORE_PAUSE ? 0 : clock_now() - start;

		err = try_once(&pursuit, waited > PAUSE_DELAY);
		/* The tracer that is in the way may be another `unspool stack`, and soon gone. */
		if (err != -EAGAIN && err != -EPERM)
			return err;
		if (waited > PATIENCE)
			return err == -EAGAIN ? -EBUSY : err;
	}
}
