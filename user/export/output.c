#include "export/output.h"

#include "base/clock.h"
#include "base/log.h"
#include "export/children_note.h"
#include "export/task_note.h"
#include "export/destination.h"
#include "export/digest.h"
#include "export/endings.h"
#include "profile/recording.h"

#define FLUSH_INTERVAL SECOND
/* A new profile costs naming every frame again, so a small one is kept and a middling one ages. */
#define SMALL_PROFILE (2 << 20)
#define LARGE_PROFILE (64 << 20)
#define PROFILE_LIFETIME (180 * SECOND)

struct output {
	struct profile *profile;
	struct destination *destination;
	const struct export_format *format; /* NULL for a recording */
	struct recording_writer *writer;    /* NULL until there is something to write */
	struct digest digests[PROFILE_EVENT_LIMIT];
	u64 next_flush, changed_at;
	size_t carried_over; /* what the profile began with, such as the stacks of held blocks */
	int error;	     /* already logged */
};

static bool holds_event(const struct output *output, u32 event)
{
	return !event || !output->format || output->format->has_all_events;
}

/* It comes before the run, which the user may not want to make twice. */
static void warn_of_events_left_out(const struct output *output)
{
	for (u32 index = 0; index < profile_event_count(output->profile); index++) {
		struct profile_event event = profile_event(output->profile, index);

		if (!holds_event(output, index))
			log_warning(
				"%s will hold only %s, and not %s; a recording or an .html page holds all events",
				destination_name(output->destination),
				profile_run(output->profile)->event, event.name);
	}
}

int output_open_as(const char *path, const struct export_format *format, struct profile *profile,
		   struct output **out)
{
	AUTO(output) struct output *output = xcalloc(1, sizeof(*output));
	int error = destination_open(path, &output->destination);

	if (error)
		return error;
	output->profile = profile;
	output->format = format;
	for (u32 event = 0; event < PROFILE_EVENT_LIMIT; event++)
		output->digests[event].event = event;
	warn_of_events_left_out(output);
	*out = TAKE(output);
	return 0;
}

int output_open(const char *path, struct profile *profile, struct output **out)
{
	return output_open_as(path, export_format_of_path(path), profile, out);
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	recording_writer_destroy(output->writer);
	destination_destroy(output->destination);
	for (u32 event = 0; event < PROFILE_EVENT_LIMIT; event++)
		digest_deinit(&output->digests[event]);
	free(output);
}

static struct recording_writer *writer_of(struct output *output)
{
	if (!output->writer)
		output->writer = recording_writer_create(
			fileno(destination_begin(output->destination)), output->profile);
	return output->writer;
}

void output_add(struct output *output, const struct profile_sample *sample)
{
	if (!output->format && !output->error)
		recording_writer_add(writer_of(output), sample);
	digest_add(&output->digests[sample->event], output->profile, sample);
	if (output->format && holds_event(output, sample->event))
		profile_add_sample(output->profile, sample);
}

int output_flush(struct output *output, u64 now)
{
	if (output->writer && !output->error && now >= output->next_flush) {
		output->next_flush = now + FLUSH_INTERVAL;
		output->error = destination_finish(output->destination,
						   recording_writer_flush(output->writer));
	}
	return output->error;
}

bool output_wants_new_profile(const struct output *output)
{
	const struct profile_info *run = profile_run(output->profile);
	bool aged = run->end > MAX(run->start, output->changed_at) + PROFILE_LIFETIME;
	size_t samples;

	profile_samples(output->profile, &samples);
	return !samples &&
	       profile_memory(output->profile) >
		       2 * output->carried_over + (aged ? SMALL_PROFILE : LARGE_PROFILE);
}

void output_change_profile(struct output *output, struct profile *profile)
{
	if (!output->format)
		recording_writer_change_profile(writer_of(output), profile);
	for (u32 event = 0; event < profile_event_count(output->profile); event++) {
		digest_fold(&output->digests[event], output->profile);
		digest_release(&output->digests[event]);
	}
	output->changed_at = profile_run(output->profile)->end;
	output->carried_over = profile_memory(profile);
	output->profile = profile;
}

static void print_hottest(const struct digest *digest, bool is_alone)
{
	const struct profile *profile = digest->summary.profile;
	const char *event = profile_run(profile)->event;

	if (!digest->summary.samples) {
		AUTO_FREE char *why = summary_why_empty(profile);

		log_info("the profile%s%s is empty: %s", is_alone ? "" : " of ",
			 is_alone ? "" : event, why);
		return;
	}
	if (!is_alone)
		fprintf(stderr, "Event %s\n", event);
	hottest_print(&digest->hottest, profile, stderr);
	if (!is_alone)
		fputc('\n', stderr);
}

static void print_counts(const struct output *output, u32 event)
{
	const struct summary *summary = &output->digests[event].summary;
	AUTO_FREE char *line = summary_line(summary);
	AUTO_FREE char *note = summary_inlining_note(summary);

	if (note)
		log_info("%s", note);
	if (!holds_event(output, event))
		log_info("%s; not written", line);
	else if (event + 1 < profile_event_count(output->profile) && holds_event(output, event + 1))
		log_info("%s", line);
	else
		log_info("%s; wrote %s", line, destination_name(output->destination));
}

static void print_summary(struct output *output)
{
	u32 count = profile_event_count(output->profile);

	log_progress_end();
	for (u32 event = 0; event < count; event++) {
		digest_fold(&output->digests[event], output->profile);
		print_hottest(&output->digests[event], count == 1);
	}
	children_warn(output->profile);
	task_note_log(&profile_run(output->profile)->tasks);
	for (u32 event = 0; event < count; event++)
		print_counts(output, event);
}

int output_finish(struct output *output)
{
	int error = 0;

	if (output->error)
		return output->error;
	if (output->format)
		output->format->write(
			destination_begin(output->destination), output->profile,
			&(struct export_options){ .min_percent = EXPORT_USUAL_MIN_PERCENT });
	else
		error = recording_writer_finish(writer_of(output));
	output->error = destination_finish(output->destination, error);
	if (!output->error)
		print_summary(output);
	return output->error;
}
