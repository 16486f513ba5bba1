#include "agent/receipt.h"

#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "os/files.h"

#define SIZE_LIMIT (4 << 20)
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

static char *name_for(const char *recording)
{
	return xformat("%s" RECEIPT_ENDING, recording);
}

/* Returns the size of `bits`, which the caller frees. */
static size_t read_bits(int folder_fd, const char *name, char **bits)
{
	AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | OPEN_FLAGS);
	size_t size;

	return fd < 0 || file_read_all(fd, SIZE_LIMIT, bits, &size) ? 0 : size;
}

void receipt_init(struct receipt *receipt, int folder_fd, const char *name, size_t samples)
{
	AUTO_FREE char *saved = NULL;
	size_t size;

	*receipt = (struct receipt){ .folder_fd = folder_fd,
				     .name = name_for(name),
				     .size = howmany(samples, CHAR_BIT) };
	receipt->bits = xcalloc(receipt->size + 1, 1);
	size = read_bits(folder_fd, receipt->name, &saved);
	if (size)
		memcpy(receipt->bits, saved, MIN(size, receipt->size));
}

void receipt_deinit(struct receipt *receipt)
{
	free(receipt->name);
	free(receipt->bits);
}

bool receipt_has(const struct receipt *receipt, size_t sample)
{
	return receipt->bits[sample / CHAR_BIT] >> sample % CHAR_BIT & 1;
}

void receipt_set(struct receipt *receipt, size_t sample, bool sent)
{
	if (receipt_has(receipt, sample) == sent)
		return;
	receipt->bits[sample / CHAR_BIT] ^= 1 << sample % CHAR_BIT;
	receipt->unsaved = true;
}

/* It is written in place and never truncated, so a write that is cut short loses no older bit. */
bool receipt_save(struct receipt *receipt)
{
	AUTO_CLOSE int fd = -1;

	if (!receipt->unsaved)
		return true;
	fd = openat(receipt->folder_fd, receipt->name, O_WRONLY | O_CREAT | OPEN_FLAGS, 0600);
	receipt->unsaved = fd < 0 || file_write_all(fd, receipt->bits, receipt->size);
	return !receipt->unsaved;
}

u64 receipt_count(int folder_fd, const char *name)
{
	AUTO_FREE char *own_name = name_for(name), *bits = NULL;
	size_t size = read_bits(folder_fd, own_name, &bits);
	u64 count = 0;

	for (size_t i = 0; i < size; i++)
		count += __builtin_popcount((u8)bits[i]);
	return count;
}

void receipt_remove(int folder_fd, const char *name)
{
	AUTO_FREE char *own_name = name_for(name);

	unlinkat(folder_fd, own_name, 0);
}
