#include "runtime/hotspot/debug_flag.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"

#define FLAG "-XX:DebugNonSafepoints"

/*
 * Writes the flag's byte, if it has the other value. The process may have called exec, or unloaded
 * the JVM's library, so it first looks for this JVM there.
 */
static int change_flag(const struct vm *vm, int fd, u8 value)
{
	u64 mark = vm_constant(vm, "JVMFlag::flags|Flag::flags");
	u64 address = vm_constant(vm, FLAG);
	struct memory memory = { .fd = fd };

	if (!address)
		return -EOPNOTSUPP;
	if (memory_u64(&memory, mark) != vm->flag_table)
		return -ESRCH;
	if (memory_u8(&memory, address) != !value)
		return -EALREADY;
	return pwrite(fd, &value, 1, (off_t)address) == 1 ? 0 : -errno;
}

static bool is_failure(int err)
{
	return err && err != -EALREADY && err != -ESRCH;
}

int debug_flag_turn_on(const struct vm *vm)
{
	/* The descriptor through which the process is read cannot write. */
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", vm->process->memory.fd);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	int err = fd < 0 ? -errno : change_flag(vm, fd, true);

	if (is_failure(err))
		log_warning(
			"cannot turn DebugNonSafepoints on in process %d: %s; start the JVM with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
			vm->process->pid, strerror(-err));
	return err ? -1 : take_fd(&fd);
}

void debug_flag_restore(const struct vm *vm, int fd)
{
	int err = fd < 0 ? 0 : change_flag(vm, fd, false);

	if (is_failure(err))
		log_warning("cannot turn DebugNonSafepoints off again in process %d: %s",
			    vm->process->pid, strerror(-err));
	cleanup_close(&fd);
}
