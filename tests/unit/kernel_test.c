/* Loading the steps of runtimes into the running kernel. Without privileges, that is skipped. */
#include "kernel/kernel.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/threads.h"
#include "kernel/image.h"
#include "label_readers.h"
#include "unit.h"

#define BIT(owner) (1U << (owner))
#define PUBLICATIONS 200

/* One thread for each owner. */
struct loader {
	pthread_t thread;
	struct kernel *kernel;
	enum owner owner;
	atomic_int *running;
	int error;
	bool had_steps;
};

static struct kernel *create_or_skip(void)
{
	struct kernel_options options = { .programs = BIT(PROGRAM_PERF_EVENT) };
	struct kernel *kernel = NULL;
	int err = kernel_create(&options, &kernel);

	if (err == -EPERM)
		skip();
	assert_int_equal(err, 0);
	return kernel;
}

TEST(a_runtime_with_no_step_of_its_own_needs_no_loading)
{
	owner_set native = BIT(OWNER_NATIVE) | BIT(OWNER_JIT) | READERS_ALWAYS_LOADED;

	assert_int_equal(image_owners_served(0), native);
	assert_int_equal(image_owners_served(BIT(OWNER_RUBY)), native | BIT(OWNER_RUBY));
	assert_int_equal(image_owners_served(ALL_RUNTIMES), ALL_RUNTIMES);
}

TEST(only_what_is_asked_for_is_loaded_and_publishing_asks_for_nothing)
{
	AUTO(kernel) struct kernel *kernel = create_or_skip();
	struct process_tables tables = { .owners = BIT(OWNER_CPYTHON) | BIT(OWNER_RUBY) };

	assert_int_equal(kernel_publish(kernel, getpid(), &tables), 0);
	assert_false(kernel_has_runtimes(kernel, BIT(OWNER_CPYTHON)));
	assert_int_equal(kernel_load_runtimes(kernel, BIT(OWNER_CPYTHON)), 0);
	assert_true(kernel_has_runtimes(kernel, BIT(OWNER_CPYTHON)));
	assert_false(kernel_has_runtimes(kernel, tables.owners));
	assert_int_equal(kernel_load_runtimes(kernel, BIT(OWNER_RUBY)), 0);
	assert_true(kernel_has_runtimes(kernel, tables.owners));
}

static void *run_loader(void *arg)
{
	struct loader *loader = arg;
	struct process_tables tables = { .owners = BIT(loader->owner) };
	void *slab = mmap(NULL, SLAB_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pid_t pid = PID_LIMIT + (pid_t)loader->owner; /* no process has it */
	int err = kernel_add_slab(loader->kernel, loader->owner, slab);

	err = err ?: kernel_load_runtimes(loader->kernel, tables.owners);
	loader->had_steps = kernel_has_runtimes(loader->kernel, tables.owners);
	for (int i = 0; !err && i < PUBLICATIONS; i++) {
		err = kernel_publish(loader->kernel, pid, &tables);
		kernel_withdraw(loader->kernel, pid);
	}
	munmap(slab, SLAB_SIZE);
	loader->error = err;
	(*loader->running)--;
	return NULL;
}

static void ignore_record(void *arg UNUSED, const void *record UNUSED, size_t size UNUSED)
{
}

TEST(threads_load_and_publish_at_once_while_the_ring_is_read)
{
	AUTO(kernel) struct kernel *kernel = create_or_skip();
	struct loader loaders[OWNER_COUNT];
	atomic_int running = OWNER_COUNT;

	for (int i = 0; i < OWNER_COUNT; i++) {
		loaders[i] = (struct loader){ .kernel = kernel, .owner = i, .running = &running };
		assert_int_equal(thread_start(&loaders[i].thread, run_loader, &loaders[i]), 0);
	}
	while (running) {
		kernel_consume(kernel, UINT64_MAX, ignore_record, NULL);
		usleep(1000);
	}
	for (int i = 0; i < OWNER_COUNT; i++) {
		pthread_join(loaders[i].thread, NULL);
		assert_int_equal(loaders[i].error, 0);
		assert_true(loaders[i].had_steps);
	}
	assert_true(kernel_has_runtimes(kernel, ALL_RUNTIMES));
	assert_true(kernel_control(kernel)->epoch >= 2ULL * PUBLICATIONS * OWNER_COUNT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_runtime_with_no_step_of_its_own_needs_no_loading),
		cmocka_unit_test(only_what_is_asked_for_is_loaded_and_publishing_asks_for_nothing),
		cmocka_unit_test(threads_load_and_publish_at_once_while_the_ring_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
