/* Functions that end in every way that a compiler knows. Those named t_* are tallied. */
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdexcept>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tally.h"

#define ROUNDS 40
#define FIBER_STACK (64 << 10)

static volatile int sink;
static jmp_buf escape;
static ucontext_t scheduler, fibers[2];
static char stacks[2][FIBER_STACK];
static int fiber, wake[2];

extern "C" {
/* In returns_x86_64.S or returns_arm64.S. */
int only_ret(void), t_around_data(int), t_into_middle(int), shares_middle(int), locks_first(int *);
int t_inline_table(int), has_vectors(void);
void stores_vector(double *, double);

PROBED int helper(int i)
{
	return sink = i * 3;
}
PROBED __attribute__((cold)) int seldom(int i)
{
	return sink = i + 1000;
}

PROBED int t_throws(int i)
{
	if (i % 5 == 4)
		throw std::runtime_error("bad request");
	return i;
}

PROBED int t_catches(int i)
{
	try {
		return CALL(t_throws, i);
	} catch (const std::exception &) {
		return -7;
	}
}

PROBED int t_cold(int i)
{
	if (i % 4 == 3)
		return seldom(i) + seldom(i + 1);
	return i % 2 ? helper(i) + 1 : i;
}

PROBED int t_switch(int i)
{
	switch (i % 9) {
	case 0:
		return sink + 5;
	case 1:
		return helper(i);
	case 2:
		return sink * i;
	case 3:
		return seldom(i);
	case 4:
		return sink ^ i;
	case 5:
		return sink = 77;
	case 6:
		return i << 4;
	default:
		return -1;
	}
}

PROBED int t_computed_goto(int i)
{
	static void *const labels[] = { &&first, &&second, &&third };

	goto *labels[i % 3];
first:
	return sink + 1;
second:
	return sink * 5;
third:
	return helper(i);
}

PROBED int t_tail(int i)
{
	return i % 2 ? helper(i) : i;
}
PROBED int t_tail_that_throws(int i)
{
	tally_of("t_throws")->calls += i % 5 == 4;
	return i % 5 == 4 ? t_throws(i) : i;
}
PROBED int t_tail_to_library(const char *text)
{
	return atoi(text);
}
PROBED size_t t_tail_to_variant(const char *text)
{
	return strlen(text);
}
PROBED int t_tail_by_pointer(int (*function)(int), int i)
{
	return function(i);
}
PROBED int calls_by_tail(int (*function)(int), int i)
{
	tally_of("t_tail_by_pointer")->calls++;
	return t_tail_by_pointer(function, i);
}
PROBED int sometimes_throws(int i)
{
	if (i % 3 == 1)
		throw std::runtime_error("no");
	return i;
}
PROBED int t_recursive(int depth)
{
	return depth ? CALL(t_recursive, depth - 1) + 1 : sink * 0;
}
PROBED int t_never_returns(void)
{
	longjmp(escape, 1);
}
PROBED int t_jumps_out(int i)
{
	return i % 3 ? i : CALL(t_never_returns);
}
PROBED int t_yields(int i)
{
	swapcontext(&fibers[fiber], &scheduler);
	return sink = i;
}
PROBED int t_waits(void)
{
	char byte;
	return read(wake[0], &byte, 1) + 1;
}
PROBED int t_forks(void)
{
	return fork() ? 2 : 3;
}

PROBED int leaves_by_pointer(int (*function)(void))
{
	return function();
}

/* Its callers are not known, and neither are its ends. */
PROBED int unknowable(int (*function)(int), int i)
{
	return function(i);
}
int (*volatile to_unknowable)(int (*)(int), int) = unknowable;
}

static void compiled_shapes(int i)
{
	const char *volatile digits = &"1234567"[i % 7];

	CALL(t_catches, i);
	CALL(t_cold, i);
	CALL(t_switch, i);
	CALL(t_computed_goto, i);
	CALL(t_tail, i);
	helper(i);
	CALL(t_tail_to_library, digits);
	CALL(t_tail_to_variant, digits);
	sink = strlen(digits);
	tally_return("t_tail_by_pointer", calls_by_tail(helper, i));
	to_unknowable(helper, i);
	try {
		CALL(t_tail_that_throws, i);
		CALL(t_tail_by_pointer, sometimes_throws, i);
	} catch (const std::exception &) {
	}
	if (!setjmp(escape))
		CALL(t_jumps_out, i);
}

static void written_shapes(int i)
{
	int counter = i;

	CALL(t_around_data, i);
	CALL(t_into_middle, i);
	shares_middle(i);
	CALL(t_inline_table, i % 2);
	sink = locks_first(&counter);
}

static void run_fiber(void)
{
	for (int i = 0;; i++)
		CALL(t_yields, i);
}

static void *resume_fibers(void *)
{
	for (fiber = 0; fiber < 2; fiber++)
		swapcontext(&scheduler, &fibers[fiber]);
	return nullptr;
}

/* Each call of t_yields() ends on another thread than it began on. */
static void move_fibers(void)
{
	pthread_t thread;

	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = { stacks[i], 0, FIBER_STACK };
		makecontext(&fibers[i], run_fiber, 0);
	}
	for (int i = 0; i < 4; i++) {
		resume_fibers(nullptr);
		pthread_create(&thread, nullptr, resume_fibers, nullptr);
		pthread_join(thread, nullptr);
	}
}

static void *be_cancelled(void *)
{
	struct cleanup {
		~cleanup()
		{
			sink = -1;
		}
	} on_the_way_out;

	CALL(t_waits);
	return nullptr;
}

static void cancel_thread(void)
{
	pthread_t thread;

	sink = pipe(wake);
	pthread_create(&thread, nullptr, be_cancelled, nullptr);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	if (sink != -1)
		abort();
}

static void fork_child(void)
{
	if (CALL(t_forks) == 3)
		_exit(0);
	wait(nullptr);
	tally_return("t_forks", 3);
}

/* These three read their own return address. */
static int read_return_addresses(void)
{
	if (!_setjmp(escape))
		_longjmp(escape, 1);
	if (!vfork())
		_exit(0);
	wait(nullptr);
	return !dlsym(RTLD_NEXT, "puts");
}

/* Says that it is ready from within a call, and makes one more. */
extern "C" PROBED int reads_line(bool is_first)
{
	if (is_first)
		puts("ready"), fflush(stdout), getchar();
	return sink = is_first ? 1 : 2;
}

static int store_vector(void)
{
	double stored[2] = { 0 };

	if (!has_vectors())
		return 0;
	stores_vector(stored, 1);
	return stored[0] != 1;
}

static int call_by_name(void)
{
	auto function = (decltype(&t_tail_by_pointer))dlsym(RTLD_DEFAULT, "t_tail_by_pointer");

	return function(helper, 0) + function(helper, 0) + t_tail_by_pointer(helper, 0);
}

/* After the longjmp it goes on at the instruction that the call would have returned to. */
static PROBED int jump_over_return(void)
{
	if (__builtin_expect(!setjmp(escape), true))
		leaves_by_pointer(t_never_returns);
	return sink = 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "libc"))
		return read_return_addresses();
	if (!strcmp(mode, "by-name"))
		return call_by_name();
	if (!strcmp(mode, "longjmp"))
		return jump_over_return();
	if (!strcmp(mode, "vector"))
		return store_vector();
	if (!strcmp(mode, "waiting"))
		return reads_line(true) + reads_line(false) - 3;
	for (int i = 0; i < ROUNDS; i++) {
		compiled_shapes(i);
		written_shapes(i);
		only_ret();
	}
	CALL(t_recursive, 200);
	move_fibers();
	cancel_thread();
	fork_child();
	print_tallies();
	return 0;
}
