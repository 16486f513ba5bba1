/* Turns the values that a script's kernel side keeps into text: stacks, symbols and times. */
#pragma once

#include "base/hashmap.h"
#include "engine/engine.h"
#include "export/roster.h"
#include "script/maps.h"

struct renderer {
	struct engine *engine;
	const struct script_maps *maps;
	struct export_options options; /* which frames a stack shows, and how they read */
	struct roster *roster;	       /* the functions that have been shown */
	struct hashmap functions;      /* by frame: an id in `roster` */
	struct hashmap ustacks; /* by key: a context in the upper half and a stack in the lower */
	struct hashmap kstacks; /* by key: a stack */
	u64 patience; /* nanoseconds that it may still wait for the engine to name a key */
	u64 lost_stacks;
	bool suggested_hiding;
	bool has_target;
};

typedef VEC(u32) frame_list;

/* Leaves `engine`, `maps` and `has_target` to the caller. */
void renderer_init(struct renderer *renderer, const struct export_options *options);
void renderer_deinit(struct renderer *renderer);

/* What the engine says of a key that unspool_ustack() gave. */
void renderer_learn(struct renderer *renderer, u64 key, u32 stack, u32 context);

/*
 * Appends the frames that a stack shows, leaf first, as ids in the engine's profile. Hidden frames
 * do not count against the type's limit. Later texts tell these frames from their namesakes.
 */
void render_frames(struct renderer *renderer, const struct type *type, u64 key, frame_list *out);

/* The process of a user stack that has been named, or NULL. */
const char *render_process(struct renderer *renderer, u64 key);

/*
 * The text of any value. A stack has a line for each frame, after `indent` spaces. A string is as
 * the target gave it. The caller frees the result.
 */
char *render_value(struct renderer *renderer, const struct type *type, const void *value,
		   int indent);

/* The name of an enum's constant, or else the number. The caller frees it. */
char *render_enumerator(const struct type *type, u64 value);

/* From render_composite.c. What the caller must free is safe to print, and `style` is that of %r.
 */
char *render_composite(struct renderer *renderer, const struct type *type, const void *value,
		       int indent);
char *render_buffer(const struct type *type, const void *value, char style);
void render_json(FILE *out, struct renderer *renderer, const struct type *type, const void *value,
		 int indent);
void render_json_string(FILE *out, const char *text);

/* strftime() of a CLOCK_REALTIME in nanoseconds, with %f for microseconds. The caller frees it. */
char *format_wall_time(const char *format, u64 nanoseconds);
