/* Narrows a profile to the samples that a user asked for. */
#pragma once

#include "export/pattern.h"
#include "profile/profile.h"

/*
 * A pattern for the whole of a context_property(). That of "process" or "thread" also takes a pid
 * or tid, that of "pod" takes NAMESPACE/NAME, and that of "container" the start of an id.
 */
struct filter_rule {
	char *key;
	struct pattern pattern;
};

/* A pattern for any frame of a stack. */
struct frame_rule {
	struct pattern pattern;
	bool by_place; /* no function's name has it, so it is for files, objects and labels */
};

typedef VEC(struct frame_rule) frame_rules;

/* A sample must meet one rule of every key. `struct filter filter = { 0 };` keeps all. */
struct filter {
	VEC(struct filter_rule) rules;
	frame_rules matches, excludes;
	u64 from, to; /* since the start of the run; `to` is 0 for its end */
};

void filter_deinit(struct filter *filter);
/* These borrow `pattern`. */
void filter_add_rule(struct filter *filter, const char *key, const char *pattern);
void filter_add_frames(frame_rules *list, const char *pattern);

bool filter_takes_context(const struct filter *filter, const struct profile_context *context);

/*
 * Decides which patterns are for places. Fails, and logs the nearest names, if a pattern or the
 * range meets nothing in `profiles`.
 */
int filter_prepare(struct filter *filter, struct profile *const *profiles, size_t count);
/* Drops the other samples. A time range becomes the profile's start and end. */
void filter_apply(const struct filter *filter, struct profile *profile);
