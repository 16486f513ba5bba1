/* Finds the functions that the user means by a name or a label. */
#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "export/annotate.h"
#include "export/place.h"

/* The ways in which a frame can fit, the best first. Only the best that any frame has counts. */
enum fit {
	FIT_NAME,
	FIT_LABEL,
	FIT_OTHER_LABEL, /* as --qualified or --lines would show it */
	FIT_END_OF_NAME,
	FIT_END_OF_LABEL,
	FIT_NONE,
};

static bool is_last_part(const char *name, const char *wanted)
{
	size_t size = strlen(name), tail = strlen(wanted);

	return size > tail && ends_with(name, wanted) && strchr(".:#$ *~^", name[size - tail - 1]);
}

static enum fit fit_of(const struct symbol *frame, const char *label, const char *wanted)
{
	if (!strcmp(frame->name, wanted))
		return FIT_NAME;
	if (!strcmp(label, wanted))
		return FIT_LABEL;
	if (frame_has_label(frame, wanted))
		return FIT_OTHER_LABEL;
	if (is_last_part(frame->name, wanted))
		return FIT_END_OF_NAME;
	return strstr(wanted, " (") && is_last_part(label, wanted) ? FIT_END_OF_LABEL : FIT_NONE;
}

static int refuse(const struct annotation *annotation, const char *wanted, bool is_ambiguous)
{
	AUTO_VEC VEC(const char *) labels = { 0 };
	AUTO_FREE char *nearest = NULL;

	for (u32 id = 1; id <= profile_frame_count(annotation->profile); id++)
		vec_push(&labels, naming_label(annotation->naming, id));
	if (!labels.count)
		return log_failure(-ENOENT,
				   "the recording has no samples; `unspool report` says why");
	nearest = text_nearest(wanted, labels.items, labels.count);
	return log_failure(-ENOENT, "%s '%s'; the nearest names are %s",
			   is_ambiguous ? "several functions end in" : "no sample is in", wanted,
			   nearest);
}

/* `places` gets, by the id of each function that fits, its place in `out` plus 1. */
static int find_functions(const struct annotation *annotation, const char *wanted, u32 *places,
			  candidate_list *out)
{
	u32 count = profile_frame_count(annotation->profile);
	AUTO_FREE u8 *fits = xcalloc(count + 1, 1);
	enum fit best = FIT_NONE;

	for (u32 id = 1; id <= count; id++) {
		struct symbol frame = profile_frame(annotation->profile, id);

		fits[id] = fit_of(&frame, naming_label(annotation->naming, id), wanted);
		best = MIN(best, fits[id]);
	}
	if (best == FIT_NONE)
		return refuse(annotation, wanted, false);
	for (u32 id = 1; id <= count; id++) {
		u32 function = naming_function(annotation->naming, id);

		if (fits[id] != best || places[function])
			continue;
		if (out->count &&
		    strcmp(profile_frame(annotation->profile, id).name,
			   profile_frame(annotation->profile, out->items->frame).name) != 0)
			return refuse(annotation, wanted, true);
		vec_push(out, { .frame = id });
		places[function] = out->count;
	}
	return 0;
}

/* A stack counts once for each function, however often that recurses. */
static void weigh(const struct annotation *annotation, const u32 *places, candidate_list *list)
{
	const struct profile *profile = annotation->profile;
	AUTO_FREE u32 *counted_for = xcalloc(list->count + 1, sizeof(*counted_for));

	for (u32 leaf = 1; leaf <= profile_stack_count(profile); leaf++) {
		for (u32 stack = leaf; stack && annotation->amounts[leaf];
		     stack = profile_stack_caller(profile, stack)) {
			u32 frame = profile_stack_frame(profile, stack);
			u32 place = places[naming_function(annotation->naming, frame)];

			if (place && counted_for[place] != leaf)
				list->items[place - 1].amount += annotation->amounts[leaf];
			counted_for[place] = leaf;
		}
	}
}

static int by_falling_amount(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	return COMPARE(b->amount, a->amount) ?: COMPARE(a->frame, b->frame);
}

int annotation_find(const struct annotation *annotation, const char *wanted, candidate_list *out)
{
	AUTO_FREE u32 *places = xcalloc(naming_function_count(annotation->naming) + 1, sizeof(u32));
	int err = find_functions(annotation, wanted, places, out);

	if (err)
		return err;
	weigh(annotation, places, out);
	vec_sort(out, by_falling_amount);
	while (out->count && !out->items[out->count - 1].amount)
		out->count--;
	return out->count ? 0 : log_failure(-ENOENT, "no sample is in '%s'", wanted);
}
