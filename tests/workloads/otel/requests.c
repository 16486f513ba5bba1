/*
 * Works and sleeps in functions that each have their own OpenTelemetry context.
 *
 *   requests [--once] [LIBRARY]
 *
 * It prints a line "FUNCTION TRACE_ID SPAN_ID" for each context with ids, and then "ready". It
 * reads a number of rounds, -1 for no end, and prints "done" after them. With --once it only sleeps
 * in one context, as its very first act.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

struct record {
	uint8_t trace_id[16], span_id[8], valid, flags;
	uint16_t attributes_size;
	uint8_t attributes[612];
};

enum {
	KEY_ROUTE,
	KEY_NOTE,
	KEY_UNNAMED = 200
};

static void (*attach)(const void *record);
static struct record first, second, invalid, sleeping, anonymous = { .valid = 1 };

#ifdef SETS_VARIABLE
extern __thread const void *volatile otel_thread_ctx_v1;

void attach_context(const void *record)
{
	otel_thread_ctx_v1 = record;
}
#endif

static void publish_keys(void)
{
	/* ProcessContext { attributes { key, value { array_value { values, values } } } } */
	static const char payload[] =
		"\x12\x39\x0a\x1dthreadlocal.attribute_key_map\x12\x18\x2a\x16"
		"\x0a\x0c\x0a\x0ahttp.route\x0a\x06\x0a\x04note";
	int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);
	struct {
		char signature[8];
		uint32_t version, payload_size;
		uint64_t published_at;
		const char *payload;
	} header = { "OTEL_CTX", 2, sizeof(payload) - 1, 1, payload };

	if (write(fd, &header, sizeof(header)) < 0 ||
	    mmap(NULL, sizeof(header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		abort();
}

static void add_attribute(struct record *record, uint8_t key, const char *value)
{
	uint8_t *at = &record->attributes[record->attributes_size];

	at[0] = key;
	at[1] = strlen(value);
	memcpy(&at[2], value, at[1]);
	record->attributes_size += 2 + at[1];
}

static void print_hex(const uint8_t *bytes, size_t size)
{
	putchar(' ');
	for (size_t i = 0; i < size; i++)
		printf("%02x", bytes[i]);
}

static void begin_span(struct record *record, const char *function)
{
	if (getrandom(record, sizeof(record->trace_id) + sizeof(record->span_id), 0) < 0)
		abort();
	record->valid = 1;
	printf("%s", function);
	print_hex(record->trace_id, sizeof(record->trace_id));
	print_hex(record->span_id, sizeof(record->span_id));
	putchar('\n');
}

static void make_contexts(void)
{
	char long_text[201] = { 0 };

	begin_span(&first, "in_first");
	add_attribute(&first, KEY_ROUTE, "/replaced");
	add_attribute(&first, KEY_UNNAMED, "unnamed");
	add_attribute(&first, KEY_ROUTE, "/first");
	invalid = first;
	invalid.valid = 2;
	begin_span(&second, "in_second");
	add_attribute(&second, KEY_NOTE, memset(long_text, 'x', sizeof(long_text) - 1));
	add_attribute(&second, KEY_ROUTE, "/cut off");
	second.attributes_size--;
	begin_span(&sleeping, "in_long_sleep");
	add_attribute(&anonymous, KEY_NOTE, "</script>\033[2J;\"\n\xff");
}

static void work_and_sleep(void)
{
	for (volatile int i = 0; i < 400000; i++)
		;
	usleep(500);
}

#define CONTEXT_FUNCTION(name)                                                                     \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		work_and_sleep();                                                                  \
	}

CONTEXT_FUNCTION(in_first)
CONTEXT_FUNCTION(in_second)
CONTEXT_FUNCTION(in_invalid)
CONTEXT_FUNCTION(in_anonymous)
CONTEXT_FUNCTION(in_none)

KEEP static void in_long_sleep(void)
{
	for (;;)
		pause();
}

static void *sleep_in_span(void *barrier)
{
	attach(&sleeping);
	pthread_barrier_wait(barrier);
	in_long_sleep();
	return NULL;
}

/* This thread may have no block for the variable at all. */
KEEP static void *in_other_thread(void *unused)
{
	pause();
	return unused;
}

static long read_number(void)
{
	char line[32];

	return fgets(line, sizeof(line), stdin) ? strtol(line, NULL, 10) : 0;
}

int main(int argc, char **argv)
{
	int once = argc > 1 && !strcmp(argv[1], "--once");
	pthread_barrier_t barrier;
	pthread_t thread;

	setlinebuf(stdout);
	make_contexts();
	publish_keys();
	if (!once)
		pthread_create(&thread, NULL, in_other_thread, NULL);
	attach = (void (*)(const void *))dlsym(dlopen(argv[1 + once], RTLD_NOW), "attach_context");
	if (once) {
		attach(&sleeping);
		in_long_sleep();
	}
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, sleep_in_span, &barrier);
	pthread_barrier_wait(&barrier);
	puts("ready");
	for (long rounds = read_number(); rounds; rounds--) {
		attach(&first);
		in_first();
		attach(&second);
		in_second();
		attach(&invalid);
		in_invalid();
		attach(&anonymous);
		in_anonymous();
		attach(NULL);
		in_none();
	}
	puts("done");
	return (int)read_number();
}
