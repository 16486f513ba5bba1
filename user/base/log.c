#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/threads.h"
#include "base/vec.h"

#define LINE_SIZE 2048

struct held_message {
	enum log_level level;
	char *text;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void (*log_sink)(void *arg, enum log_level level, const char *text);
static void *log_sink_arg;
static pthread_t log_sink_thread;
static VEC(struct held_message) held; /* from other threads than the sink's */
static bool progress_shown;
static _Thread_local char *kept_error;
static _Thread_local size_t kept_error_size;

void log_keep_error(char *text, size_t size)
{
	kept_error = text;
	kept_error_size = size;
}

void log_flush(void)
{
	LOCKED(&lock);

	vec_for_each(message, &held) {
		log_sink(log_sink_arg, message->level, message->text);
		free(message->text);
	}
	vec_free(&held);
}

void log_redirect(void (*sink)(void *arg, enum log_level level, const char *text), void *arg)
{
	LOCKED(&lock);

	log_flush();
	log_sink = sink;
	log_sink_arg = arg;
	log_sink_thread = pthread_self();
}

static void write_line(enum log_level level, const char *line)
{
	LOCKED(&lock);

	if (kept_error && level == LOG_LEVEL_ERROR) {
		snprintf(kept_error, kept_error_size, "%s", line);
	} else if (!log_sink) {
		log_progress_end();
		fprintf(stderr, "unspool: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "",
			line);
	} else if (pthread_equal(pthread_self(), log_sink_thread)) {
		log_sink(log_sink_arg, level, line);
	} else {
		vec_push(&held, { level, xdup_string(line) });
	}
}

void log_message(enum log_level level, const char *fmt, ...)
{
	int saved_errno = errno;
	char line[LINE_SIZE];
	va_list args;

	if (level == LOG_LEVEL_DEBUG && !getenv("UNSPOOL_DEBUG"))
		return;
	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	write_line(level, text_sanitize(line));
	errno = saved_errno;
}

void log_progress(const char *fmt, ...)
{
	LOCKED(&lock);
	char line[80];
	va_list args;

	if (log_sink || !isatty(STDERR_FILENO))
		return;
	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	fprintf(stderr, "\r%s\033[K", text_sanitize(line));
	progress_shown = true;
}

void log_progress_end(void)
{
	LOCKED(&lock);

	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
