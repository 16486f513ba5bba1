/*
 * single_step PID THREAD STEPS: steps one thread of a JVM, unwinds it with the host build at every
 * instruction, and prints the folded stacks. THREAD is the start of the thread's name. A stack is
 * counted once for each distinct instruction under each distinct chain of callers.
 */
#include <dirent.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/thread_registers.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "engine/subject.h"
#include "unwind/step.h"

#include ARCH_HEADER(stepping.h)

static pid_t find_thread(pid_t pid, const char *start)
{
	AUTO_FREE char *folder = xformat("/proc/%d/task", pid);
	DIR *tasks = opendir(folder);
	pid_t found = 0;

	for (struct dirent *task; tasks && !found && (task = readdir(tasks));) {
		pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
		AUTO_FREE char *path = xformat("%s/%d/comm", folder, tid);
		AUTO_FCLOSE FILE *file = fopen(path, "r");
		char name[32];

		if (file && fgets(name, sizeof(name), file) && starts_with(name, start))
			found = tid;
	}
	if (tasks)
		closedir(tasks);
	return found;
}

static void print_stack(struct subject *subject, const struct walk *walk, u64 pc)
{
	enum stop_reason outcome = walk_outcome(&walk->at);
	struct symbol_list names = { 0 };

	for (u32 i = 0; i < walk->at.depth; i++)
		subject_symbolize(subject, &(struct frame_query){ walk->frames[i], -1ULL, true },
				  &names);
	printf("0x%llx", pc);
	if (outcome != STOP_ROOT)
		printf(";[truncated: %s]", stop_reason_text(outcome));
	for (size_t i = names.symbols.count; i--;) {
		if (!(names.symbols.items[i].flags & SYMBOL_HIDDEN))
			printf(";%s", names.symbols.items[i].name);
	}
	printf(" 1\n");
	symbol_list_deinit(&names);
}

static int detach(pid_t tid, long pending)
{
	end_stepping(tid);
	return ptrace(PTRACE_DETACH, tid, NULL, pending) ? 1 : 0;
}

static int step(struct subject *subject, pid_t tid, long steps)
{
	AUTO(host_walk) struct host_walk *host = host_walk_create();
	struct hashmap seen = { 0 };
	struct registers registers;
	long pending = 0;
	int status;

	for (long i = 0; i < steps && waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status);
	     i++) {
		u64 *count;

		/* The JVM takes SIGSEGV for null checks and polls. */
		pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		if (arch_read_thread_registers(tid, &registers))
			break;
		host_walk_start(host, &registers, tid);
		subject_walk(subject, host);
		count = &hashmap_put(&seen, walk_mix(host->walk.at.hash + host->walk.at.stop,
						     registers.pc))
				 ->value;
		if (!(*count)++)
			print_stack(subject, &host->walk, registers.pc);
		if (i + 1 == steps) {
			hashmap_deinit(&seen);
			return detach(tid, pending);
		}
		ptrace(PTRACE_SINGLESTEP, tid, NULL, pending);
	}
	hashmap_deinit(&seen);
	return log_failure(1, "thread %d is gone", tid);
}

int main(int argc, char **argv)
{
	AUTO(subject) struct subject *subject = NULL;
	pid_t pid, tid;

	if (argc != 4)
		return log_failure(2, "usage: single_step PID THREAD STEPS");
	pid = (pid_t)strtol(argv[1], NULL, 10);
	tid = find_thread(pid, argv[2]);
	if (subject_open(pid, &subject))
		return 1;
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
		return log_failure(1, "cannot trace a thread named %s: %m", argv[2]);
	return step(subject, tid, strtol(argv[3], NULL, 10));
}
