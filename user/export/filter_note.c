#include "export/filter_note.h"

#include "base/clock.h"
#include "base/text.h"
#include "export/summary.h"

static void add_flag(char **text, const char *flag, const char *value)
{
	AUTO_FREE char *earlier = *text;
	const char *quote = !*value || strpbrk(value, " \\$|?*()[]<>&;") ? "'" : "";

	*text = xformat("%s%s--%s %s%s%s", earlier ?: "", earlier ? " " : "", flag, quote, value,
			quote);
}

static void add_time_flag(char **text, const char *flag, u64 time)
{
	AUTO_FREE char *value = xformat("%.12gs", (double)time / SECOND);

	if (time)
		add_flag(text, flag, value);
}

/* Such as "--match parse --to 5s", to free. NULL if the filter keeps all. */
static char *flags_text(const struct filter *filter)
{
	static const char *const own_flags[] = { "process", "thread", "pod", "container" };
	char *text = NULL;

	vec_for_each(rule, &filter->rules) {
		AUTO_FREE char *label = xformat("%s=%s", rule->key, rule->pattern.text);
		bool has_flag = false;

		for (size_t i = 0; i < ARRAY_SIZE(own_flags); i++)
			has_flag = has_flag || strcmp(rule->key, own_flags[i]) == 0;
		add_flag(&text, has_flag ? rule->key : "label",
			 has_flag ? rule->pattern.text : label);
	}
	vec_for_each(rule, &filter->matches)
		add_flag(&text, "match", rule->pattern.text);
	vec_for_each(rule, &filter->excludes)
		add_flag(&text, "exclude", rule->pattern.text);
	add_time_flag(&text, "from", filter->from);
	add_time_flag(&text, "to", filter->to);
	return text;
}

static char *describe_kept(const struct profile *profile, const struct filter_effect *effect)
{
	size_t kept;

	profile_samples(profile, &kept);
	return xformat("%zu of the %zu samples of a run of %.1f s", kept, effect->samples_before,
		       effect->seconds_before);
}

char *filter_note(const struct export_options *options, const struct profile *const *profiles,
		  size_t count)
{
	const struct filter_effect *effects = options->filtered;
	AUTO_FREE char *flags = effects ? flags_text(effects->filter) : NULL;

	if (!flags)
		return NULL;

	AUTO_FREE char *first = describe_kept(profiles[0], &effects[0]);
	AUTO_FREE char *second = count > 1 ? describe_kept(profiles[1], &effects[1]) : NULL;

	return text_sanitize(xformat("Filtered by %s, which keeps %s%s%s.", flags, first,
				     second ? ", and " : "", second ?: ""));
}

char *filter_note_of_empty(const struct export_options *options, const struct profile *profile,
			   size_t index)
{
	size_t before = options->filtered ? options->filtered[index].samples_before : 0;
	AUTO_FREE char *why =
		before ? xformat("none of the %zu in the recording passes all filters", before)
		       : summary_why_empty(profile);

	return xformat("No samples: %s.", why);
}
