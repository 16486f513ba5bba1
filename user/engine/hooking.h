/*
 * Keeps the hooks of the run's events set in whatever files the target maps. Those that are known
 * at the start are searched then, and later ones by a job on the loader.
 */
#pragma once

#include "engine/forecast.h"
#include "engine/selection.h"

struct hooking;

/* It searches for the hooks of the control block's `hooked_events`. */
struct hooking *hooking_create(struct services *services, const struct selection *selection,
			       struct tracker *tracker);
/* The loader must have been destroyed. */
void hooking_destroy(struct hooking *hooking);

/* These two log their failures. The first refuses a target that certainly has no hooks. */
int hooking_find(struct hooking *hooking, const struct forecast *forecast);
int hooking_start(struct hooking *hooking);
/* Call it often. */
void hooking_update(struct hooking *hooking);
/* Removes the probes. It may be called twice. */
void hooking_stop(struct hooking *hooking);
/* The same, and then names each event that found no hooks in the target. False if none found any.
 */
bool hooking_finish(struct hooking *hooking);
