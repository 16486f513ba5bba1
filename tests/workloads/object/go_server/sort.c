/* The C half of server.go. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

int compare(int32_t a, int32_t b);

static int compare_in_go(const void *a, const void *b)
{
	return compare(*(const int32_t *)a, *(const int32_t *)b);
}

void sort_in_c(int32_t *numbers, int count)
{
	qsort(numbers, count, sizeof(*numbers), compare_in_go);
}

static void *call_go(void *unused)
{
	for (int i = 0; i < 128; i++)
		compare(i, 0);
	return unused;
}

void call_from_new_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, call_go, NULL);
	pthread_join(thread, NULL);
}
