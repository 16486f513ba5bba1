/* The kernel sends a stack's frames once for each hash, so no two stacks may share one. */
#include "unit.h"

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/util.h"
#include "unwind/step.h"

#define CODE 0x555555555000ULL
#define NEARBY 256

/* The frame under the leaf takes its address, data and identity from `fields`. */
static u64 hash_of(struct walk *w, u32 generation, const u32 fields[3])
{
	w->at.depth = 0;
	w->tables.generation = generation;
	walk_seed_hash(w, 1);
	walk_push(w, OWNER_NATIVE, 0, CODE, 0, 0);
	walk_push(w, OWNER_NATIVE, 0, CODE + fields[0], fields[1], fields[2]);
	return w->at.hash;
}

TEST(a_change_of_generation_cancels_no_change_of_a_frame)
{
	AUTO_FREE struct walk *w = xcalloc(1, sizeof(*w));

	for (int changed = 0; changed < 3; changed++) {
		CLEANUP(hashmap_deinit) struct hashmap hashes = { 0 };
		u32 fields[3] = { 0 };

		for (u32 generation = 1; generation <= NEARBY; generation++) {
			for (fields[changed] = 0; fields[changed] < NEARBY; fields[changed]++)
				hashmap_put(&hashes, hash_of(w, generation, fields));
		}
		assert_int_equal(hashes.count, NEARBY * NEARBY);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_change_of_generation_cancels_no_change_of_a_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
