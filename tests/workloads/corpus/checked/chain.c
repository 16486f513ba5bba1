/* For the tests of the corpus's checks: direct, tail, indirect and imported calls, and a signal. */
#include <signal.h>
#include <time.h>

#define OWN_FRAME __attribute__((noipa))

static volatile long sink;

OWN_FRAME static void leaf(void)
{
	while (clock() < CLOCKS_PER_SEC / 10) {
		for (int i = 0; i < 1000000; i++)
			sink++;
	}
}

OWN_FRAME static void jumps_to_leaf(void)
{
	leaf();
}

OWN_FRAME static void inner(void)
{
	jumps_to_leaf();
	sink++;
}

OWN_FRAME static void handler(int number)
{
	inner();
	sink += number;
}

OWN_FRAME static void middle(void)
{
	raise(SIGUSR1);
	sink++;
}

OWN_FRAME static void outer(void)
{
	middle();
	sink++;
}

int main(void)
{
	signal(SIGUSR1, handler);
	outer();
	return 0;
}
