/* Finds a function's samples, and prints what all parts of an annotation share. */
#include "export/annotate.h"

#include <stdarg.h>

#include "base/text.h"
#include "export/classes.h"

/* Goes from the leaf to the function's innermost frame, if the stack has one. */
static bool find_hit(const struct annotation *annotation, u32 stack, struct hit *hit)
{
	const struct profile *profile = annotation->profile;
	bool begins_instruction = true;

	*hit = (struct hit){ .self = true };
	for (; stack; stack = profile_stack_caller(profile, stack)) {
		u32 id = profile_stack_frame(profile, stack);
		struct symbol frame = profile_frame(profile, id);

		/* The function below a class made the object itself. */
		if (frame_is_class(profile, id) &&
		    naming_function(annotation->naming, id) != annotation->function_id) {
			hit->callee = id;
			continue;
		}
		if (!hit->frame && begins_instruction) {
			hit->self = !hit->inner;
			hit->inner = stack;
		}
		begins_instruction = !(frame.flags & SYMBOL_INLINED);
		if (!hit->frame &&
		    naming_function(annotation->naming, id) == annotation->function_id)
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

void annotation_prepare(struct annotation *annotation, const struct profile *profile)
{
	annotation->profile = profile;
	annotation->naming = naming_create(profile, &(struct export_options){ .hidden = true });
	annotation->measure = measure_of(profile);
	annotation->amounts = measure_by_stack(profile);
	for (u32 stack = 0; stack <= profile_stack_count(profile); stack++)
		annotation->of_profile += annotation->amounts[stack];
}

void annotation_deinit(struct annotation *annotation)
{
	naming_destroy(annotation->naming);
	free(annotation->amounts);
	vec_free(&annotation->hits);
}

void annotation_gather(struct annotation *annotation, const struct candidate *candidate)
{
	struct hit hit;

	annotation->function_id = naming_function(annotation->naming, candidate->frame);
	annotation->function = profile_frame(annotation->profile, candidate->frame).name;
	annotation->label = naming_label(annotation->naming, candidate->frame);
	annotation->hits.count = annotation->total = annotation->self = 0;
	for (u32 stack = 1; stack <= profile_stack_count(annotation->profile); stack++) {
		if (!annotation->amounts[stack] || !find_hit(annotation, stack, &hit))
			continue;
		hit.amount = annotation->amounts[stack];
		annotation->total += hit.amount;
		annotation->self += hit.self ? hit.amount : 0;
		vec_push(&annotation->hits, hit);
	}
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
	annotation_print_text(out, "%s: %s, %.1f%% of the profile; %.1f%% of that in its own code",
			      annotation->label,
			      measure_with_unit(annotation->profile, annotation->total).text,
			      percent((double)annotation->total, (double)annotation->of_profile),
			      percent((double)annotation->self, (double)annotation->total));
}
