// Throws an exception through a frame that has no destructor and one that has, over and over.
#include <unistd.h>

#define APART extern "C" __attribute__((noinline))

static volatile long sink;

struct Guard {
	__attribute__((noinline)) ~Guard()
	{
		sink = sink + 1;
	}
};

APART void thrower()
{
	if (sink >= 0)
		throw 1;
}

APART void cleaner()
{
	volatile char *room = static_cast<char *>(__builtin_alloca(1 + (sink & 1)));
	Guard guard;

	room[0] = 0;
	thrower();
}

APART void passer()
{
	cleaner();
	sink = sink + 1;
}

APART void catcher()
{
	try {
		passer();
	} catch (int) {
		sink = sink + 1;
	}
}

int main()
{
	for (long turn = 0;; turn++) {
		catcher();
		if (!turn && write(STDOUT_FILENO, "ready\n", 6) != 6)
			return 1;
	}
}
