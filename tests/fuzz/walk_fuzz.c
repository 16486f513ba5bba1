/*
 * Every step function, over scrambled registers and target memory. The tables stay as they were
 * captured, since the loader writes those and not the target.
 */
#include <glob.h>
#include <stdint.h>

#include "base/cursor.h"
#include "os/files.h"
#include "unwind/capture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct seed {
	char *bytes;
	size_t size;
};

static VEC(struct seed) seeds;

static void load_seeds(void)
{
	CLEANUP(globfree) glob_t found = { 0 };
	struct seed seed;

	if (glob("tests/replay/captures/" EXPANDED_AND_QUOTED(ARCH) "/*.capture", 0, NULL, &found))
		abort();
	for (char **path = found.gl_pathv; *path; path++) {
		if (file_read_path(*path, 16 << 20, &seed.bytes, &seed.size) == 0)
			vec_push(&seeds, seed);
	}
}

static u8 *pick_word(struct capture *capture, struct cursor *c)
{
	size_t which = cursor_u8(c) % (capture->memory.sorted.count + 1), at = cursor_u16(c);
	struct piece *piece;

	if (which == capture->memory.sorted.count)
		return (u8 *)&capture->registers + at % (sizeof(capture->registers) / 8) * 8;
	piece = &capture->memory.sorted.items[which];
	return piece->size < 8 ? (u8 *)&capture->registers
			       : piece->bytes + at * 4 % (piece->size - 7);
}

/* Copying one word over another makes cycles and plausible pointers, which random values do not. */
static void scramble(struct capture *capture, struct cursor *c)
{
	u8 *word = pick_word(capture, c);
	u8 how = cursor_u8(c) % 3;
	u64 value;

	memcpy(&value, how == 1 ? pick_word(capture, c) : word, sizeof(value));
	value = how == 2 ? cursor_u64(c) : value + (s8)cursor_u8(c);
	memcpy(word, &value, sizeof(value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(capture_deinit) struct capture capture;
	struct cursor c = cursor_over(data, size);
	const struct seed *seed;

	if (!seeds.count)
		load_seeds();
	/* The input may also be a capture file of its own. */
	capture_parse(&capture, data, size);
	capture_deinit(&capture);

	seed = &seeds.items[cursor_u8(&c) % MAX(seeds.count, 1)];
	if (capture_parse(&capture, seed->bytes, seed->size))
		abort();
	while (cursor_left(&c))
		scramble(&capture, &c);

	AUTO(host_walk) struct host_walk *host = capture_replay(&capture);

	if (!host->walk.at.stop || host->walk.at.depth > WALK_MAX_FRAMES)
		abort();
	return 0;
}
