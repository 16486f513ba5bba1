/* Calls functions whose parameters are passed in every way. A parameter named vN has the value N.
 */
#include <complex.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define USE(value) ({ __asm__ volatile("" : : "g"(value) : "memory"); })

enum color {
	RED,
	GREEN = 5,
	BLUE = -2
};

struct point {
	int x, y;
};

struct order {
	char name[8];
	short amounts[3];
	unsigned is_paid : 1, priority : 5;
	int change : 11;
	union {
		long id;
		unsigned char lowest;
	};
	struct point corners[2];
	int grid[2][3];
	enum color color;
	struct order *next;
	struct hidden *hidden; /* only hidden.c defines it */
};

struct mixed {
	double weight;
	long count;
};

struct floats {
	float a, b, c;
};

struct two {
	long first, second;
};

struct large {
	long words[5];
};

struct __attribute__((packed)) packed {
	char tag;
	long value;
};

struct hidden *make_hidden(void);

long counter = 4242;

KEPT void integers(signed char minus1, unsigned short v65535, int minus3, unsigned long v4,
		   bool yes, enum color blue, const char *text, short minus8, long v9)
{
	USE(minus1), USE(v65535), USE(minus3), USE(v4), USE(yes), USE(blue), USE(text);
	USE(minus8), USE(v9);
}

KEPT void pointers(const struct order *order)
{
	USE(order);
}

KEPT void after_floats(double real, int v1, float single, double complex both, long double wide,
		       long v2)
{
	USE(&real), USE(v1), USE(&single), USE(&both), USE(&wide), USE(v2);
}

KEPT void after_structs(struct point point, int v1, struct mixed mixed, struct floats floats,
			int v2, struct large large, int v3, struct packed packed, struct two two,
			int v4, int v5)
{
	USE(&point), USE(v1), USE(&mixed), USE(&floats), USE(v2), USE(&large), USE(v3);
	USE(&packed), USE(&two), USE(v4), USE(v5);
}

KEPT struct two in_two_registers(__int128 huge, struct two two, long v1)
{
	USE(&huge), USE(two.first), USE(two.second), USE(v1);
	return two;
}

/* Both kinds of register run out, each in the middle of a value. */
KEPT void past_registers(long v1, __int128 huge, struct large large, struct floats first,
			 struct floats second, struct floats third, long v6, char v7,
			 struct two two, float single, short v8, long v9)
{
	USE(v1), USE(&huge), USE(&large), USE(&first), USE(&second), USE(&third), USE(v6), USE(v7);
	USE(&two), USE(&single), USE(v8), USE(v9);
}

KEPT struct large returns_large(long v1, long v2)
{
	USE(v1);
	return (struct large){ { v1, v2 } };
}

/* Without optimisation, GCC keeps these in other registers than those in which they arrive. */
KEPT long in_registers(register long v1, register long v2, register long v3)
{
	USE(0);
	return v1 * v2 + v3;
}

KEPT void address_taken(long v1, int v2)
{
	USE(&v1), USE(&v2);
}

/* An optimiser stops passing the first two, so that the others move up. */
static __attribute__((noinline)) void pruned(long v1 __attribute__((unused)), long v2, long v3,
					     long v4)
{
	USE(v2), USE(v3), USE(&v4);
}

KEPT void takes_function(void (*function)(long, int), long *global)
{
	USE(function), USE(global);
}

static void *in_thread(void *unused)
{
	return unused;
}

int main(void)
{
	struct order last = { .name = "last", .id = 77 };
	struct order order = { "first",
			       { 1, -2, 3 },
			       1,
			       21,
			       -300,
			       { 0x1234 },
			       { { 1, 2 }, { 3, 4 } },
			       { { 1, 2, 3 }, { 4, 5, 6 } },
			       GREEN,
			       &last,
			       make_hidden() };
	struct two two = { 31, 32 };
	char text[] = "text"; /* a probe cannot read a page of constants that was never touched */
	volatile long three = 3;
	pthread_t thread;

	integers(-1, 65535, -3, 4, true, BLUE, text, -8, 9);
	pointers(&order);
	after_floats(0.5, 1, 1.5F, 2.5, 3.5L, 2);
	after_structs((struct point){ 11, 12 }, 1, (struct mixed){ 0.5, 13 }, (struct floats){ 0 },
		      2, (struct large){ { 21, 22, 23, 24, 25 } }, 3, (struct packed){ 1, 26 }, two,
		      4, 5);
	in_two_registers(7, two, 1);
	past_registers(1, 2, (struct large){ { 21 } }, (struct floats){ 0 }, (struct floats){ 0 },
		       (struct floats){ 0 }, 6, 7, two, 0.5F, 8, 9);
	returns_large(1, 2);
	in_registers(1, 2, 3);
	address_taken(1, 2);
	pruned(1, 2, three, three + 1);
	takes_function(address_taken, &counter);
	takes_function((void (*)(long, int))(void *)getppid, &counter);
	fprintf(stderr, "parent %d\n", getppid());
	return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
