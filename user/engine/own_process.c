#include "engine/own_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "types.h"

#define EXPECTED_DESCRIPTORS 4096
#define NICE_STEP 10
#define OWN_MAPPING_FROM (1 << 20)

/* Every mapped file and every sampled process is held open. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* Once there are threads, each growth of the kernel's table waits for a grace period. */
	close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, EXPECTED_DESCRIPTORS - 1));
}

/*
 * Deferred walks and managed frames are read from the live process, so we must not queue behind a
 * busy target's threads. We take no more CPU for this, and do without if we may not.
 */
static void raise_priority(bool has_command)
{
	AUTO_CLOSE int group = -1;

	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - NICE_STEP);
	/* Where the scheduler is fair among sessions, a nice value counts only within one. */
	if (getsid(0) == getpid() && !has_command)
		group = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
	if (group >= 0)
		dprintf(group, "%d", getpriority(PRIO_PROCESS, 0));
}

void own_process_prepare(bool has_command)
{
	allow_many_descriptors();
	raise_priority(has_command);
	/*
	 * The budget counts what is in use, so what is freed must soon be reused or given back. A
	 * process's jobs move between threads, and would leave holes in each arena of the heap.
	 */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
	mallopt(M_TRIM_THRESHOLD, 4 * OWN_MAPPING_FROM);
}
