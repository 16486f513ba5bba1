/*
 * Spins on a stack whose address has a tag in its top byte, in a function that was called through a
 * tagged pointer. It does not tell the kernel of its tags, so the kernel refuses such addresses.
 */
#include <stdio.h>
#include <ucontext.h>

#include "../native/spin.h"

#define TAGGED(pointer, tag) ((__typeof__(pointer))((uintptr_t)(pointer) | (uintptr_t)(tag) << 56))

static volatile int size = 300;

FRAME static void count(volatile char *bytes)
{
	for (;;)
		bytes[0]++;
}

/* Its frame is found from the frame pointer. */
FRAME static void with_an_array(void)
{
	void (*volatile callee)(volatile char *) = TAGGED(&count, 0xa5);
	char bytes[size];

	callee(bytes);
}

FRAME static void on_tagged_stack(void)
{
	with_an_array();
}

int main(void)
{
	static char stack[1 << 16];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = TAGGED(&stack[0], 0x5a), .ss_size = sizeof(stack) };
	makecontext(&context, on_tagged_stack, 0);
	fputs("ready\n", stderr);
	return setcontext(&context);
}
