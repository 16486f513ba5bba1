/* Scope guards: `AUTO_FREE char *text = ...;` is released when its block ends. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Lets `AUTO(name) struct name *x` end in name_destroy(x), unless x is NULL. */
#define DEFINE_AUTO(name)                                                                          \
	static inline void name##_cleanup(struct name **object)                                    \
	{                                                                                          \
		if (*object)                                                                       \
			name##_destroy(*object);                                                   \
	}
#define AUTO(name) CLEANUP(name##_cleanup)

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)
#define AUTO_FCLOSE CLEANUP(cleanup_fclose)

/* Moves a value out of its guard. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
