/* Finds a function's samples, and prints what all parts of an annotation share. */
#include "export/annotate.h"

#include <errno.h>
#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"

static bool is_last_part(const char *name, const char *wanted)
{
	size_t size = strlen(name), tail = strlen(wanted);

	return size > tail && ends_with(name, wanted) && strchr(".:#$ *~^", name[size - tail - 1]);
}

static int find_function(struct annotation *annotation, const char *wanted)
{
	AUTO_VEC VEC(const char *) names = { 0 };
	AUTO_FREE char *nearest = NULL;
	bool ambiguous = false;

	for (u32 id = 1; id <= profile_frame_count(annotation->profile); id++) {
		const char *name = profile_frame(annotation->profile, id).name;

		if (strcmp(name, wanted) == 0) {
			annotation->function = name;
			return 0;
		}
		if (is_last_part(name, wanted)) {
			ambiguous |=
				annotation->function && strcmp(annotation->function, name) != 0;
			annotation->function = name;
		}
		vec_push(&names, name);
	}
	if (annotation->function && !ambiguous)
		return 0;
	if (!names.count)
		return log_failure(-ENOENT,
				   "the recording has no samples; `unspool report` says why");
	nearest = text_nearest(wanted, names.items, names.count);
	return log_failure(-ENOENT, "%s '%s'; the nearest names are %s",
			   ambiguous ? "several functions end in" : "no sample is in", wanted,
			   nearest);
}

/* Goes from the leaf to the function's innermost frame, if the stack has one. */
static bool find_hit(const struct annotation *annotation, u32 stack, struct hit *hit)
{
	const struct profile *profile = annotation->profile;
	bool begins_instruction = true;

	*hit = (struct hit){ .self = true };
	for (; stack; stack = profile_stack_caller(profile, stack)) {
		u32 id = profile_stack_frame(profile, stack);
		struct symbol frame = profile_frame(profile, id);

		if (!hit->frame && begins_instruction) {
			hit->self = !hit->inner;
			hit->inner = stack;
		}
		begins_instruction = !(frame.flags & SYMBOL_INLINED);
		if (!hit->frame && strcmp(frame.name, annotation->function) == 0)
			hit->frame = id;
		if (!hit->frame && !(frame.flags & SYMBOL_HIDDEN))
			hit->callee = id;
		if (hit->frame && begins_instruction) {
			hit->physical = id;
			return true;
		}
	}
	return false;
}

int annotation_gather(struct annotation *annotation, const char *wanted)
{
	const struct profile *profile = annotation->profile;
	AUTO_FREE u64 *amounts = xcalloc(profile_stack_count(profile) + 1, sizeof(*amounts));
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	int err = find_function(annotation, wanted);
	struct hit hit;

	if (err)
		return err;
	annotation->measure = measure_of(profile);
	for (size_t i = 0; i < count; i++)
		amounts[samples[i].stack] += measure_sample(annotation->measure, &samples[i]);
	for (u32 stack = 0; stack <= profile_stack_count(profile); stack++) {
		annotation->of_profile += amounts[stack];
		if (!amounts[stack] || !find_hit(annotation, stack, &hit))
			continue;
		hit.amount = amounts[stack];
		annotation->total += hit.amount;
		annotation->self += hit.self ? hit.amount : 0;
		vec_push(&annotation->hits, hit);
	}
	return annotation->total
		       ? 0
		       : log_failure(-ENOENT, "no sample is in '%s'", annotation->function);
}

void annotation_deinit(struct annotation *annotation)
{
	vec_free(&annotation->hits);
}

void annotation_print_text(FILE *out, const char *fmt, ...)
{
	char line[2 * SYMBOL_NAME_LIMIT];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	fprintf(out, "%s\n", text_sanitize(line));
}

void annotation_print_shares(FILE *out, const struct annotation *annotation, u64 total, u64 self)
{
	for (int column = 0; column < 2; column++) {
		u64 amount = column ? self : total;

		if (amount)
			fprintf(out, "%5.1f%% ",
				percent((double)amount, (double)annotation->total));
		else
			fprintf(out, "%7s", "");
	}
}

void annotation_print_heading(FILE *out, const struct annotation *annotation)
{
	annotation_print_text(
		out, "%s: %s%s%s, %.1f%% of the profile; %.1f%% of that in its own code",
		annotation->function, measure_amount(annotation->measure, annotation->total).text,
		annotation->measure == MEASURE_TIME ? "" : " ",
		annotation->measure == MEASURE_TIME ? "" : measure_unit(annotation->profile),
		percent((double)annotation->total, (double)annotation->of_profile),
		percent((double)annotation->self, (double)annotation->total));
}
