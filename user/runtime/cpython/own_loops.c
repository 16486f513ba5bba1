#include "runtime/cpython/own_loops.h"

#include "os/proc_stat.h"

#define PF_FORKNOEXEC 0x40 /* from the kernel's include/linux/sched.h */
#define THREAD_LIMIT 16384

/* Indices for cpython_member(). */
#define TASK_LOOP 0
#define HOLDER_LOOP 0 /* of 3.11's PyRunningLoopHolder */
#define HOLDER_PID 1

void own_loops_deinit(struct own_loops *loops)
{
	vec_free(&loops->running);
}

/* In a forked child, 3.11 finds that the pid differs, and later releases forget the loop. */
static u64 running_loop_of(struct own_loops *loops, u64 thread)
{
	struct cpython_objects *objects = loops->objects;
	const struct cpython_object_offsets *in = &objects->release->heap;
	struct cpython_name key = { .text = "__asyncio_running_event_loop__" };
	u64 value;

	/* In 3.13 it follows the PyThreadState. */
	if (in->table_thread_size)
		return cpython_peek(objects,
				    thread + cpython_peek(objects, objects->heap->layout->runtime +
									   in->table_thread_size));
	value = cpython_dict_get(objects, cpython_peek(objects, thread + in->thread_dict), &key);
	if (!value || objects->release->minor > 11)
		return value;
	if ((pid_t)cpython_member(objects, value, HOLDER_PID) != loops->process->inner_pid)
		return 0;
	return cpython_member(objects, value, HOLDER_LOOP);
}

static void search(struct own_loops *loops)
{
	const struct cpython_offsets *at = &loops->objects->heap->layout->at;
	u64 thread = cpython_peek(loops->objects, cpython_main_interpreter(loops->objects) +
							  at->interpreter_threads);

	loops->has_searched = true;
	loops->running.count = 0;
	for (int i = 0; thread && i < THREAD_LIMIT; i++) {
		u64 loop = running_loop_of(loops, thread);

		if (loop)
			vec_push(&loops->running, loop);
		thread = cpython_peek(loops->objects, thread + at->thread_next);
	}
}

static bool is_forked(struct own_loops *loops)
{
	struct proc_stat stat;

	if (!loops->origin)
		loops->origin = !proc_read_stat(loops->process->pid, &stat) &&
						stat.numbers[STAT_FLAGS] & PF_FORKNOEXEC
					? ORIGIN_FORK
					: ORIGIN_EXEC;
	return loops->origin == ORIGIN_FORK;
}

bool own_loops_inherited(struct own_loops *loops, u64 task)
{
	u64 loop;

	if (loops->objects->release->minor >= 14 || !is_forked(loops))
		return false;
	loop = cpython_member(loops->objects, task, TASK_LOOP);
	if (!loops->has_searched && !cpython_list_has(&loops->running, loop))
		search(loops);
	return !cpython_list_has(&loops->running, loop);
}
