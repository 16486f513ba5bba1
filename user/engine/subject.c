/* Opens a running process on its own, for the commands that need no BPF. */
#include "engine/subject.h"

#include <elf.h>
#include <errno.h>

#include "base/log.h"
#include "os/files.h"

#define OWN_STORE_SIZE (1U << 30)

static bool is_32_bit(pid_t pid)
{
	AUTO_CLOSE int fd = proc_open_program(pid);
	u8 ident[EI_NIDENT];

	return read(fd, ident, sizeof(ident)) == sizeof(ident) && ident[EI_CLASS] == ELFCLASS32;
}

/* Ubuntu's default. The level 3 cannot be lowered again. */
static bool yama_forbids_reading(void)
{
	AUTO_FREE char *level = NULL;

	return !file_read_path("/proc/sys/kernel/yama/ptrace_scope", 16, &level, NULL) &&
	       (*level == '1' || *level == '2');
}

int subject_check_pid(pid_t pid, pid_t *process)
{
	struct proc_status status;
	struct memory memory;
	int err;

	if (proc_read_status(pid, &status))
		return log_failure(-ESRCH, "no such process: %d; `ps -e` lists the running ones",
				   pid);
	if (is_32_bit(pid))
		return log_failure(-ENOEXEC,
				   "process %d is 32-bit, and unspool unwinds only " ARCH_NAME
				   "; use a 64-bit build",
				   pid);
	err = memory_init(&memory, pid);
	memory_deinit(&memory);
	if ((err == -EACCES || err == -EPERM) && status.uid == geteuid() && yama_forbids_reading())
		return log_failure(
			err,
			"no privileges to read process %d, since kernel.yama.ptrace_scope allows that only to its forebears; run `sudo sysctl kernel.yama.ptrace_scope=0`",
			pid);
	if (err == -EACCES || err == -EPERM)
		return log_failure(
			err,
			"no privileges to read process %d; run as root (sudo), or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			pid);
	*process = status.tgid;
	return 0;
}

int subject_open(pid_t pid, struct subject **out)
{
	struct store *store;
	struct file_cache *files;
	struct subject *subject;
	int err = subject_check_pid(pid, &pid);

	if (err)
		return err;
	store = store_create(NULL, NULL, OWN_STORE_SIZE);
	files = file_cache_create(store, OWN_STORE_SIZE);
	subject = xcalloc(1, sizeof(*subject));
	subject_init(subject, process_create(pid, files));
	subject->own_store = store;
	subject->own_files = files;
	process_read_mappings(subject->process);
	process_open(subject->process);
	do
		subject_refresh(subject, 0);
	while (subject_is_behind(subject));
	vec_for_each(mapping, &subject->process->mappings)
		process_load_table(subject->process, mapping->start);
	process_update_tables(subject->process);
	*out = subject;
	return 0;
}

void subject_destroy(struct subject *subject)
{
	subject_deinit(subject);
	file_cache_destroy(subject->own_files);
	store_destroy(subject->own_store);
	free(subject);
}
