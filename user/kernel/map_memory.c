#include "kernel/map_memory.h"

#include <glob.h>
#include <linux/bpf.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/util.h"
#include "os/files.h"

#define FDINFO_LIMIT 4096
/* What a hash map needs for an entry beside its key and value: a header and a bucket. */
#define HASH_ENTRY_OVERHEAD 64

static u64 number_after(const char *fdinfo, const char *label)
{
	const char *line = strstr(fdinfo, label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* Before Linux 6.4, `memlock` counts only keys and values, and so nothing of a ring. */
static size_t map_bytes(const char *fdinfo)
{
	u64 type = number_after(fdinfo, "\nmap_type:");
	u64 entries = number_after(fdinfo, "\nmax_entries:");
	u64 entry_size =
		number_after(fdinfo, "\nkey_size:") + number_after(fdinfo, "\nvalue_size:");
	u64 reported = number_after(fdinfo, "\nmemlock:");

	if (type == BPF_MAP_TYPE_RINGBUF)
		return MAX(reported, entries);
	if (type == BPF_MAP_TYPE_HASH)
		return MAX(reported, entries * (entry_size + HASH_ENTRY_OVERHEAD));
	return reported;
}

size_t map_memory_held(void)
{
	CLEANUP(hashmap_deinit) struct hashmap counted = { 0 };
	glob_t paths = { 0 };
	size_t bytes = 0;

	glob("/proc/self/fdinfo/*", GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		AUTO_FREE char *fdinfo = NULL;

		if (!file_read_path(paths.gl_pathv[i], FDINFO_LIMIT, &fdinfo, NULL) &&
		    strstr(fdinfo, "\nmap_type:") &&
		    !hashmap_put(&counted, number_after(fdinfo, "\nmap_id:"))->value++)
			bytes += map_bytes(fdinfo);
	}
	globfree(&paths);
	return bytes;
}
