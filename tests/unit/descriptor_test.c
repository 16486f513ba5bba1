/* A model of a JIT's list, which can change between any two reads of it. */
#include "jit_test.h"

#include <errno.h>

#include "runtime/jit/descriptor.h"

#define SLOTS 24

struct slot {
	struct slot *next, *previous;
	u64 *file;
	u64 size, time;
	u32 lock;
};

static struct {
	struct {
		u32 version, action;
		struct slot *relevant, *head;
		char magic[8];
		u32 flags, size, entry_size, lock;
		u64 time;
	} top;
	struct slot slots[SLOTS];
	u64 files[SLOTS][2]; /* a number and its complement; zeroes while the slot is free */
} jit;

static u64 next_number, reads, change_odds;
static struct hashmap told; /* how often each number is listed, as the watcher has heard */
static struct descriptor descriptor;

static void note_change(struct slot *slot, u32 action)
{
	jit.top.relevant = slot;
	jit.top.action = action;
	jit.top.lock += 2;
	slot->lock++;
}

static void add(int index)
{
	struct slot *slot = &jit.slots[index];

	jit.files[index][0] = ++next_number;
	jit.files[index][1] = ~next_number;
	*slot = (struct slot){ jit.top.head, NULL, jit.files[index], 16, next_number, slot->lock };
	if (slot->next)
		slot->next->previous = slot;
	jit.top.head = slot;
	note_change(slot, 1);
}

static void drop(int index)
{
	struct slot *slot = &jit.slots[index];

	*(slot->previous ? &slot->previous->next : &jit.top.head) = slot->next;
	if (slot->next)
		slot->next->previous = slot->previous;
	*slot = (struct slot){ .lock = slot->lock };
	memset(jit.files[index], 0, sizeof(jit.files[index]));
	note_change(slot, 2);
}

static int read_model(void *arg UNUSED, u64 address, void *out, size_t size)
{
	int index = (int)pick(SLOTS);

	reads++;
	if (change_odds && !pick(change_odds))
		(jit.files[index][0] ? drop : add)(index);
	if (size > sizeof(jit) || address - (uintptr_t)&jit > sizeof(jit) - size)
		return -EFAULT;
	memcpy(out, (char *)&jit + (address - (uintptr_t)&jit), size);
	return 0;
}

static void *on_add(void *arg UNUSED, const struct listed_file *file)
{
	const u64 *words = file->copy;

	assert_int_equal(words[0], ~words[1]);
	hashmap_put(&told, words[0])->value++;
	return xdup(words, sizeof(*words));
}

static void on_remove(void *arg UNUSED, void *handle, u64 time UNUSED)
{
	AUTO_FREE u64 *number = handle;

	if (!--hashmap_find(&told, *number)->value)
		hashmap_remove(&told, *number);
}

static int start(void **state)
{
	static const struct descriptor_watcher watcher = { true, on_add, on_remove, NULL };
	static const struct memory memory = { .source = read_model };

	memset(&jit, 0, sizeof(jit));
	jit.top.version = 1;
	memcpy(jit.top.magic, *state, strlen(*state));
	for (int i = 0; i < SLOTS; i++)
		jit.slots[i].lock = 1;
	change_odds = 0;
	descriptor_init(&descriptor, &memory, (uintptr_t)&jit.top, &watcher, NULL);
	return 0;
}

static int finish(void **state UNUSED)
{
	descriptor_deinit(&descriptor);
	assert_int_equal(told.count, 0);
	hashmap_deinit(&told);
	return 0;
}

/* A poll for which a whole walk is due if anything has changed. */
static void poll_in_time(void)
{
	descriptor.walk_cost = 0;
	descriptor_poll(&descriptor, &(struct turn){ 0 });
}

static void assert_in_step(void)
{
	size_t count = 0;

	for (const struct slot *slot = jit.top.head; slot; slot = slot->next, count++)
		assert_non_null(hashmap_find(&told, slot->file[0]));
	assert_int_equal(told.count, count);
}

static void entries_are_added_and_removed(void **state UNUSED)
{
	for (int i = 0; i < 3; i++)
		add(i);
	poll_in_time();
	assert_int_equal(told.count, 3);
	drop(1);
	poll_in_time();
	assert_in_step();
}

static void an_entry_that_comes_back_in_the_same_memory_is_new(void **state UNUSED)
{
	add(0);
	poll_in_time();
	drop(0);
	add(0);
	poll_in_time();
	assert_in_step();
}

static void an_idle_list_is_not_walked(void **state UNUSED)
{
	for (int i = 0; i < SLOTS; i++)
		add(i);
	poll_in_time();
	descriptor.walk_cost = SECOND;
	reads = 0;
	descriptor_poll(&descriptor, &(struct turn){ 0 });
	assert_in_range(reads, 1, 4);
}

static void a_cycle_is_refused_and_counted_once(void **state UNUSED)
{
	add(0);
	add(1);
	jit.slots[0].next = &jit.slots[1];
	poll_in_time();
	descriptor.walked_at = 0;
	poll_in_time();
	assert_int_equal(descriptor.skipped.count, 1);
	assert_non_null(strstr(descriptor.skipped.reason, "cycle"));
	assert_int_equal(told.count, 2);
}

static void absurd_sizes_and_wild_pointers_are_skipped(void **state UNUSED)
{
	for (int i = 0; i < 3; i++)
		add(i);
	jit.slots[2].size = 1ULL << 40;
	jit.slots[1].file = &reads;
	poll_in_time();
	assert_int_equal(descriptor.skipped.count, 2);
	assert_int_equal(told.count, 1);
}

static void a_list_that_changes_while_it_is_read_yields_only_real_files(void **state UNUSED)
{
	for (int round = 0; round < 2000; round++) {
		change_odds = 2 + pick(60);
		poll_in_time();
		change_odds = 0;
		descriptor.walked_at = 0;
		poll_in_time();
		assert_in_step();
	}
	assert_int_equal(descriptor.skipped.count, 0);
}

static void a_list_that_changes_between_turns_yields_only_real_files(void **state UNUSED)
{
	for (int round = 0; round < 200; round++) {
		change_odds = 2 + pick(200);
		descriptor.walk_cost = 0;
		for (u64 polls = pick(100); polls--;) {
			size_t count = told.count;

			descriptor_poll(&descriptor, &SPENT_TURN);
			assert_true(told.count <= count + 1);
		}
		change_odds = 0;
		poll_in_time();
		descriptor.walked_at = 0;
		poll_in_time();
		assert_in_step();
	}
	assert_int_equal(descriptor.skipped.count, 0);
}

static void the_list_counts_as_read_only_once_its_new_files_are_added(void **state UNUSED)
{
	u64 before = clock_now();

	for (int i = 0; i < SLOTS; i++)
		add(i);
	while (told.count < SLOTS) {
		assert_true(descriptor.read_until < before);
		descriptor_poll(&descriptor, &SPENT_TURN);
		assert_true(descriptor_is_behind(&descriptor));
	}
	poll_in_time();
	assert_true(!descriptor_is_behind(&descriptor) && descriptor.read_until >= before);
}

static void only_the_newest_entries_are_followed_past_the_limit(void **state UNUSED)
{
	descriptor.entry_limit = 4;
	for (int i = 0; i < SLOTS; i++) {
		add(i);
		poll_in_time();
		assert_non_null(hashmap_find(&told, next_number));
		assert_int_equal(told.count, MIN(i + 1, 4));
	}
	assert_true(descriptor.dropped >= SLOTS - 4);
	assert_int_equal(descriptor.skipped.count, 0);
}

static void a_list_is_not_read_during_a_change(void **state UNUSED)
{
	add(0);
	jit.top.lock++;
	poll_in_time();
	assert_int_equal(told.count, 0);
	jit.top.lock++;
	poll_in_time();
	assert_int_equal(told.count, 1);
}

static void the_zygote_appends_without_a_sign(void **state UNUSED)
{
	add(0);
	add(1);
	jit.slots[1].next = NULL;
	poll_in_time();
	jit.slots[1].next = &jit.slots[0];
	descriptor.walked_at = 0;
	poll_in_time();
	assert_int_equal(told.count, 2);
}

#define WITH(test, magic)                                                                          \
	{                                                                                          \
#test " " magic, test, start, finish, magic                                        \
	}
#define WITH_EACH(test) WITH(test, ""), WITH(test, "Android1"), WITH(test, "Android2")

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_EACH(entries_are_added_and_removed),
		WITH_EACH(an_entry_that_comes_back_in_the_same_memory_is_new),
		WITH_EACH(an_idle_list_is_not_walked),
		WITH_EACH(a_cycle_is_refused_and_counted_once),
		WITH_EACH(absurd_sizes_and_wild_pointers_are_skipped),
		WITH_EACH(a_list_that_changes_while_it_is_read_yields_only_real_files),
		WITH_EACH(a_list_that_changes_between_turns_yields_only_real_files),
		WITH_EACH(the_list_counts_as_read_only_once_its_new_files_are_added),
		WITH_EACH(only_the_newest_entries_are_followed_past_the_limit),
		WITH(a_list_is_not_read_during_a_change, "Android1"),
		WITH(the_zygote_appends_without_a_sign, "Android2"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
