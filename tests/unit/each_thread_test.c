/* Visiting the threads of a process while they come and go. */
#include "unit.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "os/procfs.h"

#define MOST_THREADS 100

/* Each visit starts one more thread, so every listing shows a new one. */
struct churn {
	int missed; /* so many visits say that their thread has ended */
	int result; /* of the visits after those */
	int visits;
	pthread_t threads[MOST_THREADS];
};

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *pass_gate(void *unused)
{
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return unused;
}

static int start_another(void *arg, pid_t tid UNUSED)
{
	struct churn *churn = arg;

	assert_in_range(churn->visits, 0, MOST_THREADS - 1);
	assert_int_equal(pthread_create(&churn->threads[churn->visits], NULL, pass_gate, NULL), 0);
	return churn->visits++ < churn->missed ? -ESRCH : churn->result;
}

static int visit_own_threads(struct churn *churn)
{
	pid_list threads = { 0 };
	int result;

	pthread_mutex_lock(&gate);
	result = proc_each_thread(getpid(), start_another, churn);
	pthread_mutex_unlock(&gate);
	for (int i = 0; i < churn->visits; i++)
		pthread_join(churn->threads[i], NULL);
	/* A thread is still listed for a moment after it was joined. */
	while (threads.count != 1) {
		threads.count = 0;
		assert_int_equal(proc_list_threads(getpid(), &threads), 0);
	}
	vec_free(&threads);
	return result;
}

TEST(threads_that_had_ended_do_not_use_up_the_listings)
{
	struct churn lucky = { 0 }, unlucky = { .missed = 30 };

	assert_int_equal(visit_own_threads(&lucky), 0);
	assert_int_equal(visit_own_threads(&unlucky), 0);
	assert_true(lucky.visits > 1);
	assert_int_equal(unlucky.visits, unlucky.missed + lucky.visits);
}

TEST(the_search_ends_though_no_thread_is_ever_reached)
{
	struct churn churn = { .missed = MOST_THREADS };

	assert_int_equal(visit_own_threads(&churn), 0);
	assert_in_range(churn.visits, 31, MOST_THREADS - 1);
}

TEST(another_error_ends_the_search)
{
	struct churn churn = { .missed = 3, .result = -EMFILE };

	assert_int_equal(visit_own_threads(&churn), -EMFILE);
	assert_int_equal(churn.visits, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_that_had_ended_do_not_use_up_the_listings),
		cmocka_unit_test(the_search_ends_though_no_thread_is_ever_reached),
		cmocka_unit_test(another_error_ends_the_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
