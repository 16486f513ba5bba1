/* The pages of a bbolt database from its root on, behind two meta pages that are always valid. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "os/bolt.h"
#include "os/files.h"

#define PAGE 128ULL
#define FIRST_WORD 2 /* of a meta, after the page's header */
#define CHECKSUM_WORD 9

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* The magic and version, the page size, and the root. */
	u64 meta[PAGE / sizeof(u64)] = { [FIRST_WORD] = 2ULL << 32 | 0xed0cdaed, PAGE, 2 };
	AUTO_CLOSE int fd = memfd_create("bolt", 0);
	AUTO_FREE u8 *value = NULL;
	u64 fnv1a = 0xcbf29ce484222325;
	size_t length;

	for (u8 *at = (u8 *)&meta[FIRST_WORD]; at < (u8 *)&meta[CHECKSUM_WORD]; at++)
		fnv1a = (fnv1a ^ *at) * 0x100000001b3;
	meta[CHECKSUM_WORD] = fnv1a;
	file_write_all(fd, meta, PAGE);
	file_write_all(fd, meta, PAGE);
	file_write_all(fd, data, size);
	if (!bolt_read(fd, (const char *[]){ "a", "b", "c", NULL }, &value, &length) &&
	    length > size)
		abort();
	return 0;
}
