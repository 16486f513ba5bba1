/* One-line messages and progress on stderr, with control characters made harmless. */
#pragma once

#include "base/util.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG, /* shown when UNSPOOL_DEBUG is set */
};

void log_message(enum log_level level, const char *fmt, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)

/*
 * Logs an error and yields `code`, a negative errno. Whoever knows the cause and the remedy logs
 * the one line; callers pass the code up in silence.
 */
#define log_failure(code, ...)                                                                     \
	({                                                                                         \
		int code_ = (code);                                                                \
		log_error(__VA_ARGS__);                                                            \
		code_;                                                                             \
	})

/* A line that the next message replaces. It shows only on a terminal. */
void log_progress(const char *fmt, ...) PRINTF_LIKE(1, 2);
void log_progress_end(void);

/*
 * Sends messages to `sink` instead, as a full-screen view needs. NULL restores stderr. The sink
 * runs only on the calling thread: messages of other threads wait until that calls log_flush().
 */
void log_redirect(void (*sink)(void *arg, enum log_level level, const char *text), void *arg);
void log_flush(void);
/* Until it is called with NULL, this thread's errors are not shown, and the last is kept here. */
void log_keep_error(char *text, size_t size);
