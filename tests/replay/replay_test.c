/*
 * Walks every capture of one architecture again; it is built for each. NAME.chain beside
 * NAME.capture lists, root first and one a line, the frames that the workload is known to have.
 * They must appear in that order.
 */
#include <glob.h>

#include "../unit/unit.h"
#include "os/files.h"
#include "unwind/capture.h"
#include "unwind/frame_sizes.h"
#include "unwind/leaf_callers.h"

#define FILE_LIMIT (16 << 20)

/* A replay has no process to read code from, so the readers of ELF files need not be linked. */
s64 frame_sizes_find(struct frame_sizes *sizes UNUSED, u64 address)
{
	fail_msg("a replay asked for the code at %llx", address);
	return -1;
}

struct leaf_return leaf_callers_try(struct leaf_callers *callers UNUSED, u64 pc, u64 word UNUSED,
				    u64 distance UNUSED)
{
	fail_msg("a replay asked for the callers of %llx", pc);
	return (struct leaf_return){ 0 };
}

static void load(const char *path, struct capture *capture)
{
	AUTO_FREE char *bytes = NULL;
	size_t size;

	assert_int_equal(file_read_path(path, FILE_LIMIT, &bytes, &size), 0);
	assert_int_equal(capture_parse(capture, bytes, size), 0);
}

static void assert_known_chain(const char *path, char *names)
{
	AUTO_FREE char *chain_path = xformat("%.*s.chain", (int)(strrchr(path, '.') - path), path);
	AUTO_FREE char *chain = NULL;

	assert_int_equal(file_read_path(chain_path, FILE_LIMIT, &chain, NULL), 0);
	for (char *rest = chain, *wanted; (wanted = strsep(&rest, "\r\n"));) {
		const char *name = "";

		while (*wanted && name && strcmp(name, wanted) != 0)
			name = strsep(&names, ";");
		if (!name)
			fail_msg("%s lacks the frame %s", path, wanted);
	}
}

static void gives_the_captured_frames(void **state)
{
	CLEANUP(capture_deinit) struct capture capture;

	load(*state, &capture);

	AUTO(host_walk) struct host_walk *host = capture_replay(&capture);

	assert_int_equal(capture.outcome, STOP_ROOT);
	assert_int_equal(walk_outcome(&host->walk.at), STOP_ROOT);
	assert_int_equal(host->walk.at.depth, capture.frames.count);
	assert_memory_equal(host->walk.frames, capture.frames.items,
			    capture.frames.count * sizeof(struct frame));
	assert_known_chain(*state, capture.names);
}

static void is_marked_without_its_memory(void **state)
{
	CLEANUP(capture_deinit) struct capture capture;

	load(*state, &capture);
	pieces_deinit(&capture.memory);

	AUTO(host_walk) struct host_walk *host = capture_replay(&capture);

	assert_int_not_equal(walk_outcome(&host->walk.at), STOP_ROOT);
	assert_int_not_equal(walk_outcome(&host->walk.at), STOP_NONE);
}

static void copy_all_but_block(const struct pieces *from, u64 block, struct pieces *to)
{
	vec_for_each(piece, &from->sorted) {
		u64 end = piece->start + piece->size;
		u64 after = MAX(piece->start, block + READ_BLOCK_SIZE);

		if (piece->start < block)
			pieces_add(to, piece->start, piece->bytes, MIN(end, block) - piece->start);
		if (after < end)
			pieces_add(to, after, piece->bytes + (after - piece->start), end - after);
	}
}

/* Whether two walks show the same code. A frame's other fields only help to name it. */
static bool have_same_result(const struct walk *a, const struct walk *b)
{
	if (a->at.depth != b->at.depth || a->at.label != b->at.label)
		return false;
	for (u32 i = 0; i < a->at.depth; i++) {
		if (a->frames[i].address != b->frames[i].address)
			return false;
	}
	return true;
}

static bool is_same_or_marked_without(const struct capture *capture, u64 block,
				      const struct walk *whole)
{
	struct capture lacking = *capture;

	lacking.memory = (struct pieces){ 0 };
	copy_all_but_block(&capture->memory, block, &lacking.memory);

	AUTO(host_walk) struct host_walk *host = capture_replay(&lacking);

	pieces_deinit(&lacking.memory);
	return walk_outcome(&host->walk.at) != STOP_ROOT || have_same_result(&host->walk, whole);
}

/* The kernel's walk cannot read a page that is being moved, as when memory is compacted. */
static void is_same_or_marked_without_any_one_page(void **state)
{
	CLEANUP(capture_deinit) struct capture capture;

	load(*state, &capture);

	AUTO(host_walk) struct host_walk *whole = capture_replay(&capture);

	vec_for_each(piece, &capture.memory.sorted) {
		for (u64 block = piece->start - piece->start % READ_BLOCK_SIZE;
		     block < piece->start + piece->size; block += READ_BLOCK_SIZE) {
			if (!is_same_or_marked_without(&capture, block, &whole->walk))
				fail_msg("it differs, with no marker, without %llx", block);
		}
	}
}

int main(void)
{
	AUTO_VEC VEC(struct CMUnitTest) tests = { 0 };
	CLEANUP(globfree) glob_t found = { 0 };
	int failed;

	if (glob("tests/replay/captures/" EXPANDED_AND_QUOTED(ARCH) "/*.capture", 0, NULL,
		 &found)) {
		print_error("no captures: run this from the top of the source tree\n");
		return 1;
	}
	for (char **path = found.gl_pathv; *path; path++) {
		vec_push(&tests, { xformat("%s gives the captured frames", basename(*path)),
				   gives_the_captured_frames, NULL, NULL, *path });
		vec_push(&tests, { xformat("%s is marked without its memory", basename(*path)),
				   is_marked_without_its_memory, NULL, NULL, *path });
		vec_push(&tests, { xformat("%s is the same or marked without any one page",
					   basename(*path)),
				   is_same_or_marked_without_any_one_page, NULL, NULL, *path });
	}
	failed = _cmocka_run_group_tests("replay", tests.items, tests.count, NULL, NULL);
	vec_for_each(test, &tests)
		free((char *)test->name);
	return failed;
}
