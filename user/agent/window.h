/*
 * Stretches of time whose samples are gathered in profiles of their own: the agent's current
 * interval, and those that clients are pulling. Only windows_pull() and pulled_destroy() are
 * for other threads. Each kind has a limit on its memory, kept as profile/bounded.h says.
 *
 * Of "leak", which must be the run's last event, a window gets what is held at its end.
 */
#pragma once

#include "engine/engine.h"
#include "profile/bounded.h"

struct windows;

/* What the intervals have been given since the start. */
struct window_counts {
	u64 samples[PROFILE_EVENT_LIMIT];
	u64 held_bytes; /* at the end of the last one that had them */
};

/* NULL, with a message, on failure. */
struct windows *windows_create(void);
void windows_destroy(struct windows *windows);

/* Opens the first interval. Call it once sampling has started. */
int windows_begin(struct windows *windows, struct engine *engine);
void windows_add(struct windows *windows, const struct profile_sample *sample);
/* The current interval should be rotated now. If it is not, it starts to lose detail. */
bool windows_interval_is_full(const struct windows *windows);
/* The current interval, with what it had no room for. Its profile will count that as lost. */
const struct bounded_profile *windows_interval(const struct windows *windows);
/* The bytes that the current interval and all pulls hold. */
size_t windows_memory(const struct windows *windows);
struct window_counts windows_counts(const struct windows *windows);
/* Whether the run has "leak". */
bool windows_want_held(const struct windows *windows);
/* Gives the current interval what is held now, if the run has "leak". Not from inside
 * engine_poll(). */
void windows_add_held(struct windows *windows);
/*
 * Returns the current interval, which the caller destroys, and opens the next. It has the event
 * "leak" only after windows_add_held().
 */
struct profile *windows_rotate(struct windows *windows);
/* Has the engine start a new profile if its own is large. Not from inside engine_poll(). */
void windows_renew_engine(struct windows *windows);
/* Opens and closes pulled windows. Returns when it is next due, or `latest` if that is sooner. */
u64 windows_serve(struct windows *windows, u64 latest);
/* Stops the engine. What that finds to be held is what all windows get from then on. */
void windows_stop_engine(struct windows *windows);
/* Closes pulled windows early, and refuses new ones. */
void windows_end(struct windows *windows);

/* The answer to a pull. It counts against the memory for pulls until it is destroyed. */
struct pulled {
	struct windows *windows;
	void *pprof;
	size_t size;
};

/* Waits for an event's samples of the next `duration`. NULL if the run has ended, or memory is
 * short. */
struct pulled *windows_pull(struct windows *windows, u32 event, u64 duration);
void pulled_destroy(struct pulled *pulled);
