/* The thread-local variable of OpenTelemetry's thread context, and the function that sets it. */

/* With a large block, glibc has no room for a library from dlopen beside the thread pointer. */
#ifndef PADDING
#define PADDING 40
#endif
#ifndef ALIGNMENT
#define ALIGNMENT 64
#endif

__thread char before_it[PADDING] __attribute__((aligned(ALIGNMENT))) = { 1 };
__thread const void *volatile otel_thread_ctx_v1;
__thread char after_it[3];

/* With LOCAL, the library's relocations do not name the variable. */
#ifdef LOCAL
static __thread const void *volatile variable __attribute__((alias("otel_thread_ctx_v1")));
#else
#define variable otel_thread_ctx_v1
#endif

#ifndef ONLY_VARIABLE
void attach_context(const void *record)
{
	variable = record;
}
#endif
