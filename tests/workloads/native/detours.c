/*
 * detours NAME: leaves its callers in one unusual way, over and over. The assembly is in
 * detours_ARCH.S. It prints "ready" before the first time.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#include "assembly.h"

#define APART __attribute__((noipa))
#define COPY_SIZE 64
#define STACK_WORDS 8192
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static volatile long sink;

APART void leaf(void)
{
	sink++;
}

/* It leaves return addresses below its caller's frame, where a wrong rule would find them. */
APART void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	sink++;
}

/* Its variable-length array makes it need its frame pointer back. */
APART void framed(void (*function)(void))
{
	volatile char room[1 + (sink & 1)];

	room[0] = 0;
	litter(8);
	function();
	sink += room[0];
}

void no_directives(void), missed_push(void), wrong_size(void), silent_epilogue(void);
void unsaved_frame_pointer(void), silent_realignment(void), scratch_link(void);
void inner_subroutine(void), in_passes(void), growing(void);
/* Only some architectures have these. */
__attribute__((weak)) void indexed(void), large_frame(void), copied(void);
__attribute__((weak)) void call_copy(void (*callee)(void), void *copy);

APART void inline_push(void)
{
	leaf();
	PUSH_AND_POP();
}

/* The copy is anonymous code, which has no rules. */
APART void without_rules(void)
{
	static char *copy;

	if (!copy) {
		copy = mmap(NULL, COPY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(copy, (void *)copied, COPY_SIZE);
		__builtin___clear_cache(copy, copy + COPY_SIZE);
	}
	call_copy(leaf, copy);
}

static jmp_buf way_back;

APART void jumper(void)
{
	longjmp(way_back, 1);
}

APART void long_jump(void)
{
	if (!setjmp(way_back))
		framed(jumper);
}

APART void on_inner_signal(int number)
{
	sink += number;
}

APART void on_signal(int number)
{
	if (number == SIGUSR1)
		kill(getpid(), SIGUSR2);
	sink++;
}

/* The handler of one signal raises another, on a stack of their own. */
APART void signals(void)
{
	static char stack[1 << 16];
	static int is_set;

	if (!is_set++) {
		sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
		sigaction(SIGUSR1,
			  &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
			  NULL);
		sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_inner_signal }, NULL);
	}
	kill(getpid(), SIGUSR1);
}

/* A context is a stack pointer to swap_by_stack(), and a row of words to swap_by_record(). */
void swap_by_stack(uintptr_t *from, uintptr_t *to), swap_by_record(uintptr_t *from, uintptr_t *to);
void bare_start(void), described_start(void), linked_start(void),
	call_on_stack(void (*function)(void), void *top);

static uintptr_t own_context[16], fiber_context[16], *fiber_stack;
static void (*swap)(uintptr_t *from, uintptr_t *to);

APART void yield(void)
{
	swap(fiber_context, own_context);
	sink++;
}

APART void resume(void)
{
	swap(own_context, fiber_context);
	sink++;
}

APART void endless_entry(void)
{
	for (;;)
		framed(yield);
}

APART void returning_entry(void)
{
	while (sink != -1)
		framed(yield);
}

APART void finished(void)
{
	abort();
}

/* The words beyond the fiber's top are return addresses, which would lead on to main. */
APART uintptr_t *new_stack(void)
{
	fiber_stack = malloc(STACK_WORDS * sizeof(*fiber_stack));
	for (int i = 0; i < STACK_WORDS; i++)
		fiber_stack[i] = (uintptr_t)__builtin_return_address(0);
	return fiber_stack + STACK_WORDS - 100;
}

static void start_by_stack(void (*entry)(void), uintptr_t return_address)
{
	bool is_stub = entry == bare_start || entry == described_start || entry == linked_start;

	fiber_context[0] = (uintptr_t)context_on_stack(new_stack(), (uintptr_t)entry,
						       is_stub ? NULL : &return_address,
						       (uintptr_t)endless_entry);
	swap = swap_by_stack;
}

static void start_by_record(void (*entry)(void), uintptr_t return_address)
{
	context_in_record(fiber_context, new_stack(), (uintptr_t)entry, return_address);
	swap = swap_by_record;
}

/* The compiler's CFI knows nothing of this switch. */
APART void swap_by_inline_code(uintptr_t *from, uintptr_t *to)
{
	leaf();
	SWAP_STACKS(from, to);
	leaf();
}

static void start_inlined(void)
{
	fiber_context[0] =
		(uintptr_t)context_for_swap_stacks(new_stack(), (uintptr_t)endless_entry);
	swap = swap_by_inline_code;
}

#ifdef __GLIBC__
static ucontext_t own_ucontext, fiber_ucontext;
static sigjmp_buf own_buffer, fiber_buffer;

APART void swap_by_libc(uintptr_t *from, uintptr_t *to)
{
	swapcontext(from == own_context ? &own_ucontext : &fiber_ucontext,
		    to == own_context ? &own_ucontext : &fiber_ucontext);
}

/* As in QEMU, only the first switch pays for swapcontext's system call. */
APART void swap_by_jump(uintptr_t *from, uintptr_t *to)
{
	static int has_begun;

	if (sigsetjmp(from == own_context ? own_buffer : fiber_buffer, 0))
		return;
	if (!has_begun++)
		setcontext(&fiber_ucontext);
	siglongjmp(to == own_context ? own_buffer : fiber_buffer, 1);
}

static void start_by_libc(void (*how)(uintptr_t *from, uintptr_t *to))
{
	uintptr_t *top = new_stack();

	getcontext(&fiber_ucontext);
	fiber_ucontext.uc_stack =
		(stack_t){ .ss_sp = fiber_stack, .ss_size = (top - fiber_stack) * sizeof(*top) };
	makecontext(&fiber_ucontext, returning_entry, 0);
	swap = how;
}
#endif

static __attribute__((aligned(16))) char two_stacks[2][4096];

APART void on_lower_stack(void)
{
	call_on_stack(leaf, two_stacks[1] + sizeof(two_stacks[1]));
}

/* The second call is on a stack that lies above its caller's. */
APART void other_stacks(void)
{
	call_on_stack(on_lower_stack, two_stacks[1]);
}

static void start_fiber(const char *name)
{
	if (!strcmp(name, "zero"))
		start_by_stack(endless_entry, 0);
	else if (!strcmp(name, "rubbish"))
		start_by_record(returning_entry, 0xdeaddeaddeaddead);
	else if (!strcmp(name, "data"))
		start_by_record(endless_entry, (uintptr_t)&sink);
	else if (!strcmp(name, "function"))
		start_by_stack(returning_entry, (uintptr_t)finished);
	else if (!strcmp(name, "bare_start"))
		start_by_stack(bare_start, 0);
	else if (!strcmp(name, "described_start"))
		start_by_stack(described_start, 0);
	else if (!strcmp(name, "linked_start"))
		start_by_stack(linked_start, 0);
	else if (!strcmp(name, "inlined"))
		start_inlined();
#ifdef __GLIBC__
	else if (!strcmp(name, "swapcontext"))
		start_by_libc(swap_by_libc);
	else if (!strcmp(name, "siglongjmp"))
		start_by_libc(swap_by_jump);
#endif
	else
		exit(2);
}

#define NAMED(function)                                                                            \
	{                                                                                          \
#function, function                                                                \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void);
	} functions[] = {
		NAMED(no_directives),
		NAMED(missed_push),
		NAMED(wrong_size),
		NAMED(silent_epilogue),
		NAMED(unsaved_frame_pointer),
		NAMED(silent_realignment),
		NAMED(indexed),
		NAMED(scratch_link),
		NAMED(inner_subroutine),
		NAMED(in_passes),
		NAMED(growing),
		NAMED(inline_push),
		NAMED(long_jump),
		NAMED(signals),
		NAMED(other_stacks),
		NAMED(large_frame),
		NAMED(without_rules),
	};
	void (*function)(void) = resume;

	if (argc != 2)
		return 2;
	for (size_t i = 0; i < COUNT(functions); i++) {
		if (!strcmp(argv[1], functions[i].name))
			function = functions[i].function;
	}
	if (function == resume)
		start_fiber(argv[1]);
	for (long turn = 0;; turn++) {
		framed(function);
		if (!turn && write(STDOUT_FILENO, "ready\n", 6) != 6)
			return 1;
	}
}
