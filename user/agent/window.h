/*
 * Stretches of time whose samples are gathered in profiles of their own: the agent's current
 * interval, and those that clients are pulling. Only windows_pull() is for other threads.
 */
#pragma once

#include "engine/engine.h"

struct windows;

/* NULL, with a message, on failure. */
struct windows *windows_create(void);
void windows_destroy(struct windows *windows);

/* Opens the first interval. Call it once sampling has started. */
int windows_begin(struct windows *windows, struct engine *engine);
void windows_add(struct windows *windows, const struct profile_sample *sample);
/* Returns the current interval, which the caller destroys, and opens the next. */
struct profile *windows_rotate(struct windows *windows);
/* Opens and closes pulled windows. Returns when it is next due, or `latest` if that is sooner. */
u64 windows_serve(struct windows *windows, u64 latest);
/* Closes pulled windows early, and refuses new ones. */
void windows_end(struct windows *windows);

/* Waits for the samples of the next `duration`. NULL if the run has ended. */
struct profile *windows_pull(struct windows *windows, u64 duration);
