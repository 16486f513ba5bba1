/* A deterministic subject for scripts. Its first argument chooses what it does. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEPARATE __attribute__((noipa))
#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
#define BURST 4000
#define THREADS 4

SEMAPHORE shop_order_semaphore, shop_places_semaphore, shop_guarded_semaphore;
long counters[4] = { 11, 22, 33, 44 };
int total = -77;
static int sink;

SEPARATE long weigh(long value, const char *name)
{
	return name ? value * 2 : 0;
}

SEPARATE long eight(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return a + b + c + d + e + f + g + h;
}

SEPARATE void point_at(const void *data)
{
	(void)data;
}

/* One probe whose sites keep their argument in different places. */
SEPARATE void places(long *array, long index, short narrow)
{
	STAP_PROBE1(shop, places, 5);
	STAP_PROBE1(shop, places, narrow);
	STAP_PROBE1(shop, places, array[1]);
	STAP_PROBE1(shop, places, array[index]);
	STAP_PROBE1(shop, places, total);
}

/* bpftrace has a buffer for each CPU, and so keeps the order only of one CPU's events. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void values(void)
{
	static const long numbers[] = { -5, 0, 1, 2, 3, 4, 100, 5000, 3000000 };
	/* On the stack, since a probe cannot read a page that was never touched. */
	char names[][8] = { "even", "odd" }, path[] = "/dev/null", missing[] = "/no/such/file";
	int words[] = { 7, -8, 9 };
	char text[] = "hello, world";
	int fd = open(path, O_WRONLY);

	stay_on_this_cpu();
	for (int i = 0; i < 9; i++) {
		weigh(numbers[i], names[i % 2]);
		STAP_PROBE2(shop, order, numbers[i], names[i % 2]);
		if (write(fd, text, i + 1) < 0)
			abort();
	}
	if (open(missing, O_RDONLY) >= 0 || write(99, text, 1) >= 0)
		abort();
	eight(1, 2, 3, 4, 5, 6, 7, 8);
	point_at(words);
	places(counters, 3, -2);
	if (shop_guarded_semaphore)
		STAP_PROBE(shop, guarded);
}

SEPARATE void tick(void)
{
	syscall(SYS_getppid);
}

SEPARATE void from_left(void)
{
	tick();
}

SEPARATE void from_right(void)
{
	tick();
}

SEPARATE void burst(void)
{
	for (int i = 0; i < BURST; i++)
		i % 4 ? from_right() : from_left();
}

static void once(void)
{
	from_left();
}

static void forks(void)
{
	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			once();
			_exit(0);
		}
		wait(NULL);
	}
}

static pthread_barrier_t gate;

static void *worker(void *unused)
{
	pthread_barrier_wait(&gate);
	burst();
	return unused;
}

/* Its threads exist before it says so, and wait for a line of input. */
static void threads(void)
{
	pthread_t ids[THREADS];

	pthread_barrier_init(&gate, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&ids[i], NULL, worker, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&gate);
	forks();
	for (int i = 0; i < THREADS; i++)
		pthread_join(ids[i], NULL);
}

SEPARATE void descend(int depth)
{
	depth ? descend(depth - 1) : tick();
}

static void deep(void)
{
	for (int i = 0; i < 10 * BURST; i++)
		descend(40);
}

static void hostile(void)
{
	char text[] = "a\033[31m\xff<b>\n@x: 1";

	prctl(PR_SET_NAME, text);
	weigh(1, text);
}

SEPARATE void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 30000000 }, NULL);
}

SEPARATE void touch_pages(void)
{
	volatile char *pages =
		mmap(NULL, 64 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 64; i++)
		pages[i * 4096] = 1;
}

SEPARATE void allocate(void)
{
	free(malloc(3 << 20));
	point_at(malloc(12345));
}

static void *sleeper(void *unused)
{
	nap();
	return unused;
}

/* Waits on a futex until the new thread has seen it do so, and has slept. */
SEPARATE void wait_for_thread(void)
{
	pthread_t id;

	pthread_create(&id, NULL, sleeper, NULL);
	syscall(SYS_futex, &sink, 0, 0, &(struct timespec){ .tv_nsec = 30000000 });
	pthread_join(id, NULL);
}

SEPARATE void signal_self(void)
{
	signal(SIGUSR1, SIG_IGN);
	kill(getpid(), SIGUSR1);
}

/* Something for each of the bundled scripts to find. */
static void chores(void)
{
	values();
	nap();
	touch_pages();
	allocate();
	wait_for_thread();
	signal_self();
	forks();
}

SEPARATE void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 10) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "values", values },	{ "burst", burst }, { "once", once },
		{ "threads", threads }, { "deep", deep },   { "hostile", hostile },
		{ "chores", chores },	{ "spin", spin },   { "forks", forks },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
