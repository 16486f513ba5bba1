/*
 * shapes SHAPE MILLISECONDS [DEPTH]: prints "ready", then spends its time under one call chain
 * that is hard to unwind in one particular way. tests/live/test_native.py lists the chains.
 */
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long milliseconds;
static int depth;
static volatile sig_atomic_t handled;

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

FRAME static void inner(void)
{
	spin(milliseconds);
}

FRAME static void middle(void)
{
	inner();
}

FRAME static void chain(void)
{
	middle();
}

/* Two functions with frames of different sizes, so that a lost or doubled frame shows. */
static void pong(int left);

FRAME static void ping(int left)
{
	if (left > 1)
		pong(left - 1);
	else
		spin(milliseconds);
}

FRAME static void pong(int left)
{
	char local[40];

	KEEP(local);
	if (left > 1)
		ping(left - 1);
	else
		spin(milliseconds);
}

FRAME static void deep(void)
{
	ping(depth);
}

FRAME static void big_buffer(void)
{
	char buffer[60 * 1024];

	KEEP(buffer);
	inner();
}

FRAME static void huge_buffer(void)
{
	char buffer[1 << 20];

	KEEP(buffer);
	inner();
}

FRAME static void on_signal(int number)
{
	inner();
	handled = 1;
	if (number == SIGILL)
		_exit(0);
}

FRAME static void interrupted(int flags)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags };

	sigaction(SIGVTALRM, &action, NULL);
	/* This timer counts user time alone, so it goes off in the loop below. */
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 10000 }, NULL);
	while (!handled)
		;
}

FRAME static void signalled(void)
{
	interrupted(0);
}

/* The handler's stack lies above the interrupted frame, so the stack pointer goes backwards. */
FRAME static void other_stack(void)
{
	char memory[64 * 1024];

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	interrupted(SA_ONSTACK);
}

/* The pc in a signal frame is no return address: one byte before it is another function. */
FRAME static void traps_at_once(void)
{
	__asm__ volatile(ILLEGAL_INSTRUCTION);
}

FRAME static void fault(void)
{
	signal(SIGILL, on_signal);
	traps_at_once();
}

FRAME static _Noreturn void never_returns(void)
{
	inner();
	_exit(0);
}

/* The call is this function's last instruction, so its return address lies outside it. */
FRAME static void last_call(void)
{
	never_returns();
}

FRAME static void tiny(void *memory)
{
	KEEP(memory);
}

/* These are short and called often, so that samples land on each of their instructions. */
FRAME static void with_alloca(int size)
{
	tiny(alloca(size));
}

FRAME static void with_alignment(void)
{
	_Alignas(256) char aligned[256];

	tiny(aligned);
}

/* For this, GCC keeps the caller's stack pointer in a register or slot, found by an expression. */
FRAME static void with_both(int size, long a, long b, long c, long d, long e, long on_stack)
{
	_Alignas(256) char aligned[256];

	KEEP(aligned + a + b + c + d + e + on_stack);
	tiny(alloca(size));
}

FRAME static void variable_frames(void)
{
	REPEAT_FOR(milliseconds, 10000, with_alloca(16 + round % 4096));
}

FRAME static void realigned(void)
{
	REPEAT_FOR(milliseconds, 10000, with_alignment());
}

FRAME static void realigned_variable(void)
{
	REPEAT_FOR(milliseconds, 10000, with_both(16 + round % 4096, 1, 2, 3, 4, 5, 6));
}

/* The frames below this one count from a stack pointer and from a frame pointer that have a tag. */
FRAME static void tagged(void)
{
	KEEP(alloca(16 + depth));
	prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0);
	TAG_STACK_POINTER();
	variable_frames();
}

FRAME static void plt(void)
{
	REPEAT_FOR(milliseconds, 10000, KEEP(labs(round)));
}

/* Some CPUs take no interrupt at a stub's one jump, so this stub jumps to itself, for ever. */
FRAME static void plt_loop(void)
{
	char *stub, *slot;

	FIND_PLT_ENTRY(labs, stub, slot);
	memcpy(slot, &stub, sizeof(stub));
	KEEP(labs(milliseconds));
}

FRAME static void vdso(void)
{
	struct timespec time;

	REPEAT_FOR(milliseconds, 1000, clock_gettime(CLOCK_MONOTONIC, &time));
}

FRAME static void in_kernel(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	REPEAT_FOR(milliseconds, 10, KEEP(read(fd, buffer, sizeof(buffer))));
}

FRAME static void vfork_once(void)
{
	pid_t child = vfork();

	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
}

FRAME static void vforks(void)
{
	REPEAT_FOR(milliseconds, 10, vfork_once());
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "chain", chain },
		{ "deep", deep },
		{ "big_buffer", big_buffer },
		{ "huge_buffer", huge_buffer },
		{ "signalled", signalled },
		{ "other_stack", other_stack },
		{ "fault", fault },
		{ "last_call", last_call },
		{ "variable_frames", variable_frames },
		{ "realigned", realigned },
		{ "realigned_variable", realigned_variable },
		{ "tagged", tagged },
		{ "plt", plt },
		{ "plt_loop", plt_loop },
		{ "vdso", vdso },
		{ "in_kernel", in_kernel },
		{ "vforks", vforks },
	};

	for (size_t i = 0; argc >= 3 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		milliseconds = atol(argv[2]);
		depth = argc > 3 ? atoi(argv[3]) : 1;
		puts("ready");
		fflush(stdout);
		shapes[i].run();
		return 0;
	}
	fputs("usage: shapes SHAPE MILLISECONDS [DEPTH]\n", stderr);
	return 2;
}
