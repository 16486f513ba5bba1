/*
 * An interpreter that is just enough to profile. Its frames are on the heap, and one call of
 * toy_run() runs any number of them. The program below always has this stack:
 *
 *   main > outer > middle > toy_run > call_back > inner > toy_run > spin
 */
#include <stdio.h>
#include <stdlib.h>

struct function {
	const char *name;
	const struct function *callee; /* it calls this, */
	void (*native)(void);	       /* or else this */
};

struct frame {
	struct frame *caller;
	const char *name;
	const void *runner; /* an address in the native frame of the toy_run() that runs it */
	const struct function *function;
};

/* A profiler finds the interpreter by these two symbols. */
struct frame *volatile toy_top_frame;

__attribute__((noipa)) void toy_run(const struct function *function)
{
	struct frame *base = toy_top_frame;

	for (; function; function = function->callee) {
		struct frame *frame = malloc(sizeof(*frame));

		*frame = (struct frame){ toy_top_frame, function->name, &base, function };
		toy_top_frame = frame;
	}
	if (toy_top_frame != base)
		toy_top_frame->function->native();
	while (toy_top_frame != base) {
		struct frame *frame = toy_top_frame;

		toy_top_frame = frame->caller;
		free(frame);
	}
}

__attribute__((noipa)) static void spin(void)
{
	dprintf(1, "ready\n");
	for (;;)
		__asm__ volatile("");
}

__attribute__((noipa)) static void call_back(void)
{
	toy_run(&(struct function){ "inner", .native = spin });
}

int main(void)
{
	static const struct function middle = { "middle", .native = call_back };

	toy_run(&(struct function){ "outer", .callee = &middle });
	return 0;
}
