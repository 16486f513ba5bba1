#include "os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "arch.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "os/procfs.h"

/* No process can map anything from here on, so the kernel need not be asked. */
#define ADDRESS_LIMIT (1ULL << 56)

/* The descriptor stays with the address space, also when the thread ends. */
static int open_memory(pid_t tid, void *arg UNUSED)
{
	AUTO_CLOSE int fd = -1;
	char path[32], byte;

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	/* Older kernels open it for a thread that has no memory too, and then it is empty. */
	return pread(fd, &byte, 1, 0) == 0 ? -ESRCH : take_fd(&fd);
}

int memory_init(struct memory *memory, pid_t pid)
{
	int fd = proc_ask_live_thread(pid, open_memory, NULL);

	*memory = (struct memory){ .fd = MAX(fd, -1) };
	return MIN(fd, 0);
}

void memory_deinit(struct memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	memory->fd = -1;
}

static int read_process(int fd, u64 address, void *out, size_t size)
{
	ssize_t got = address < ADDRESS_LIMIT ? pread(fd, out, size, (off_t)address) : -1;

	if (got == (ssize_t)size)
		return 0;
	return got == 0 || fd < 0 ? -ESRCH : -EFAULT;
}

int memory_read(const struct memory *memory, u64 address, void *out, size_t size)
{
	int err;

	address = arch_untagged(address);
	err = memory->source ? memory->source(memory->arg, address, out, size)
			     : read_process(memory->fd, address, out, size);
	if (!err && memory->observer)
		memory->observer(memory->arg, address, out, size);
	return err;
}

bool memory_is_gone(const struct memory *memory)
{
	return memory_read(memory, 0, &(u8){ 0 }, 1) == -ESRCH;
}

u64 memory_uint(const struct memory *memory, u64 address, size_t size)
{
	u64 value = 0;

	return memory_read(memory, address, &value, MIN(size, sizeof(value))) ? 0 : value;
}

void *memory_copy(const struct memory *memory, u64 address, u64 size, u64 limit)
{
	AUTO_FREE void *bytes = size <= limit ? xcalloc(size + 1, 1) : NULL;

	return bytes && (!size || !memory_read(memory, address, bytes, size)) ? TAKE(bytes) : NULL;
}

int memory_read_string(const struct memory *memory, u64 address, char *out, size_t size)
{
	size_t done = 0;

	out[0] = 0;
	while (done + 1 < size) {
		/* The page after the string's end may not exist. */
		size_t in_page = READ_BLOCK_SIZE - (address + done) % READ_BLOCK_SIZE;
		size_t piece = MIN(size - 1 - done, MIN(in_page, 256));
		int err = memory_read(memory, address + done, out + done, piece);

		out[err ? 0 : done + piece] = 0;
		if (err || memchr(out + done, 0, piece))
			return err;
		done += piece;
	}
	return 0;
}
