#include "export/summary.h"

#include <math.h>

#include "base/text.h"
#include "export/classes.h"
#include "export/export.h"
#include "export/growth.h"
#include "export/measure.h"

#define REASON_PREFIX "[truncated: "

void summary_deinit(struct summary *summary)
{
	hashmap_deinit(&summary->truncated);
}

static bool has_unsure_inlining(const struct profile *profile, u32 stack)
{
	for (; stack; stack = profile_stack_caller(profile, stack)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, stack));

		if (frame.language != LANGUAGE_KERNEL)
			return frame.flags & SYMBOL_INLINING_UNSURE;
	}
	return false;
}

void summary_add(struct summary *summary, const struct profile_sample *sample)
{
	u32 truncation = profile_stack_truncation(summary->profile, sample->stack);

	summary->samples++;
	summary->of_script =
		!sample->time && strcmp(profile_run(summary->profile)->unit, "count") == 0;
	summary->weight += sample->weight;
	summary->unsure_inlining += has_unsure_inlining(summary->profile, sample->stack);
	if (truncation)
		hashmap_put(&summary->truncated, truncation)->value++;
	else
		summary->complete++;
}

struct summary summary_of(const struct profile *profile)
{
	struct summary summary = { .profile = profile };
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		summary_add(&summary, &samples[i]);
	return summary;
}

double summary_completeness(const struct summary *summary)
{
	return floor(percent(summary->complete * 10, summary->samples)) / 10;
}

char *summary_line(const struct summary *summary)
{
	const struct profile_info *info = profile_run(summary->profile);
	const char *one = summary->of_script ? "map entry" : "sample";
	const char *many = summary->of_script ? "map entries" : "samples";
	enum measure measure = measure_of(summary->profile);
	char amount[64] = "", share[32] = "";

	if (measure == MEASURE_TIME || measure == MEASURE_BYTES)
		snprintf(amount, sizeof(amount), " (%s%s)",
			 measure_amount(measure, summary->weight).text,
			 has_growth(summary->profile) ? " still held" : "");
	if (summary->samples)
		snprintf(share, sizeof(share), " %.1f%% complete,", summary_completeness(summary));
	return text_sanitize(xformat("%llu %s of %s%s in %.1f s,%s %llu lost", summary->samples,
				     summary->samples == 1 ? one : many, info->event, amount,
				     measure_seconds(summary->profile), share, info->lost));
}

char *summary_inlining_note(const struct summary *summary)
{
	if (!summary->unsure_inlining)
		return NULL;
	return xformat(
		"the top inlined Java frames are uncertain in %llu of %llu samples, so a small method may count as its caller; --jvm-debug-info makes them exact in code that is compiled during the run",
		summary->unsure_inlining, summary->samples);
}

/* These must also be true of a run that found no place for its probes, and has said so. */
static const char *const empty_events[][2] = {
	{ "lock", "no thread waited for a lock; `-e off-cpu` shows all waits" },
	{ "alloc", "no object was sampled; a runtime that allocates little needs a longer run" },
	{ "malloc", "no allocation was sampled; a lower --sample-bytes samples more of them" },
	{ "leak", "no sampled block is still held; a lower --sample-bytes finds smaller leaks" },
	{ "exception", "no throw was seen in this time" },
};

char *summary_why_empty(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);

	if (info->lost)
		return xformat("all %llu samples were lost; try %s", info->lost,
			       has_allocations_or_throws(profile) ? "a larger --buffer"
								  : "a lower rate with -F");
	if (!*info->event)
		return xdup_string("the recording ends before its first samples");
	if (info->children.count)
		return xdup_string(
			"the target's children do the work; sample them with `--children`");
	for (size_t i = 0; i < ARRAY_SIZE(empty_events); i++) {
		if (measures_event(profile, empty_events[i][0]))
			return xdup_string(empty_events[i][1]);
	}
	if (measure_of(profile) != MEASURE_SAMPLES)
		return text_sanitize(
			xformat("the target had no %s event during the run", info->event));
	if (info->unsampled_percent)
		return xdup_string(
			"the target ran only in brief threads or in the kernel, which a walk on the host can miss; raise -F");
	if (measure_seconds(profile) * info->frequency < 5)
		return xformat("the run was too short for %u Hz; run for longer, or raise -F",
			       info->frequency);
	return xdup_string("the target used next to no CPU; `-e off-cpu` shows where it waits");
}

json_t *json_text(const char *text)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));

	return json_string(clean);
}

static json_t *reasons_json(const struct summary *summary)
{
	json_t *reasons = json_object();

	hashmap_for_each(entry, &summary->truncated) {
		const char *name = profile_frame(summary->profile, entry->key).name;
		size_t skip = starts_with(name, REASON_PREFIX) ? strlen(REASON_PREFIX) : 0;
		AUTO_FREE char *reason =
			text_sanitize(xdup(name + skip, strcspn(name + skip, "]")));
		u64 before = json_integer_value(json_object_get(reasons, reason));

		json_object_set_new(reasons, reason, json_integer(before + entry->value));
	}
	return reasons;
}

json_t *summary_json(const struct summary *summary)
{
	const struct profile_info *info = profile_run(summary->profile);

	return json_pack(
		"{sI sI sI so so* so so sI sI so sf sI}", "samples", (json_int_t)summary->samples,
		"complete", (json_int_t)summary->complete, "lost", (json_int_t)info->lost,
		"truncated", reasons_json(summary), "uncertain_inlining",
		summary->unsure_inlining ? json_integer((json_int_t)summary->unsure_inlining)
					 : NULL,
		"event", json_text(info->event), "unit", json_text(info->unit), "weight",
		(json_int_t)summary->weight, "frequency", (json_int_t)info->frequency, "target",
		json_text(info->target), "seconds", measure_seconds(summary->profile),
		"start_unix_ns", (json_int_t)info->start_wall);
}

void export_stats(FILE *file, const struct profile *profile,
		  const struct export_options *options UNUSED)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	json_auto_t *stats = summary_json(&summary);

	json_dumpf(stats, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	fputc('\n', file);
}
