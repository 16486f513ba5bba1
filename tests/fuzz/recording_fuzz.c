/* Reads any bytes as a recording, and writes what comes of it in every format. */
#include <zstd.h>

#include "base/log.h"
#include "export/diff.h"
#include "profile/recording.h"
#include "profile/recording_format.h"

static void ignore(void *arg UNUSED, enum log_level level UNUSED, const char *text UNUSED)
{
}

static void read_and_export(const void *data, size_t size)
{
	static const char *const groups[] = { "virtual_thread", "trace_id" };
	struct export_options options = { .lines = true,
					  .threads = true,
					  .reverse = size & 1,
					  .groups = groups,
					  .group_count = size % 3 };
	AUTO(profile) struct profile *profile = NULL;
	AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "we");
	struct diff diff;

	if (!nowhere || recording_parse("input", data, size, &profile))
		return;
	profile_keep_event(profile, size % profile_event_count(profile));
	for (size_t i = 0; export_format_at(i); i++)
		export_format_at(i)->write(nowhere, profile, &options);
	diff = (struct diff){ .names = { "a", "b" }, .profiles = { profile, profile } };
	if (diff_prepare(&diff, DIFF_PER_SECOND) == 0) {
		diff_write_text(nowhere, &diff, &options);
		diff_write_html(nowhere, &diff, &options);
		diff_write_svg(nowhere, &diff, &options);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const size_t header = RECORDING_MAGIC_SIZE + sizeof(u32), room = ZSTD_compressBound(size);
	AUTO_FREE u8 *file = xcalloc(header + room, 1);
	size_t packed = ZSTD_compress(file + header, room, data, size, 1);

	log_redirect(ignore, NULL);
	read_and_export(data, size);

	/* Checksums turn nearly every change away, so the input is also tried as a chunk's records.
	 */
	memcpy(file, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
	for (u8 version = RECORDING_OLDEST_VERSION; version <= RECORDING_VERSION; version++) {
		file[RECORDING_MAGIC_SIZE] = version;
		read_and_export(file, header + packed);
	}
	return 0;
}
