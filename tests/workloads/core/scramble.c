/*
 * Preloaded into a runtime. SIGSTKFLT parks a thread for ever. SIGPWR has it spin instead, and
 * spoil the words that its stack leads to, a few at a time. No thread runs on what is spoilt, so
 * the process lives on with frames, methods and tables that point anywhere.
 */
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "machine.h"

#define SPOILT_AT_ONCE 4
#define STACK_WORDS 1024
#define OBJECT_WORDS 24
#define SPINS 200000

struct spoilt {
	uint64_t address, before;
};

/* Not through libc, whose own data is spoilt too. */
static int move_word(long number, uint64_t address, uint64_t *word)
{
	struct iovec here = { word, sizeof(*word) }, there = { (void *)address, sizeof(*word) };

	return call(number, call(SYS_getpid, 0, 0, 0), &here, &there) > 0;
}

static uint64_t below(uint64_t *state, uint64_t limit)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return (*state >> 20) % limit;
}

/* The address of a word on the stack, or in an object a few pointers away from it. */
static uint64_t wander(uint64_t *state, uint64_t stack)
{
	for (;;) {
		uint64_t address = stack + 8 * below(state, STACK_WORDS), word;

		for (int hops = (int)below(state, 5);
		     move_word(SYS_process_vm_readv, address, &word);) {
			if (!hops--)
				return address;
			address = (word & ~7UL) + 8 * below(state, OBJECT_WORDS);
		}
	}
}

static void scramble(int number, siginfo_t *info, void *context)
{
	uint64_t stack = CONTEXT_SP((ucontext_t *)context) & ~7UL;
	uint64_t state = number + info->si_signo, own = (uint64_t)&state, word;
	struct spoilt spoilt[SPOILT_AT_ONCE] = { 0 };

	for (;;) {
		for (struct spoilt *next = spoilt; next < spoilt + SPOILT_AT_ONCE; next++) {
			do
				next->address = wander(&state, stack);
			while (next->address - (own - 1024) < stack - (own - 1024));
			move_word(SYS_process_vm_readv, next->address, &next->before);
			/* Another word, a cycle, a near miss or noise. */
			move_word(SYS_process_vm_readv, wander(&state, stack), &word);
			word = (uint64_t[]){ word, next->address - 8 * below(&state, OBJECT_WORDS),
					     next->before + below(&state, 64) - 32,
					     state }[below(&state, 4)];
			move_word(SYS_process_vm_writev, next->address, &word);
		}
		for (volatile int i = 0; i < SPINS; i++)
			;
		for (int i = SPOILT_AT_ONCE; i--;)
			move_word(SYS_process_vm_writev, spoilt[i].address, &spoilt[i].before);
	}
}

static void park(int number __attribute__((unused)))
{
	const uint64_t all_signals = -1ULL;

	for (;;)
		call(SYS_rt_sigsuspend, (long)&all_signals, (void *)sizeof(all_signals), 0);
}

__attribute__((constructor)) static void install(void)
{
	sigaction(SIGPWR, &(struct sigaction){ .sa_sigaction = scramble, .sa_flags = SA_SIGINFO },
		  0);
	signal(SIGSTKFLT, park);
}
