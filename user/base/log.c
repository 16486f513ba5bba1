#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define LINE_SIZE 2048

static void (*log_sink)(void *arg, enum log_level level, const char *text);
static void *log_sink_arg;
static bool progress_shown;

void log_redirect(void (*sink)(void *arg, enum log_level level, const char *text), void *arg)
{
	log_sink = sink;
	log_sink_arg = arg;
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
	text_sanitize(line);
	if (log_sink) {
		log_sink(log_sink_arg, level, line);
	} else {
		log_progress_end();
		fprintf(stderr, "unspool: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "",
			line);
	}
	errno = saved_errno;
}

void log_progress(const char *fmt, ...)
{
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
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
