#include "export/output.h"

#include "base/clock.h"
#include "base/log.h"
#include "export/children_note.h"
#include "export/task_note.h"
#include "export/destination.h"
#include "export/endings.h"
#include "export/hottest.h"
#include "export/summary.h"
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
	struct summary summary;
	struct hottest hottest;
	u64 next_flush, changed_at;
	int error; /* already logged */
};

int output_open_as(const char *path, const struct export_format *format, struct profile *profile,
		   struct output **out)
{
	AUTO(output) struct output *output = xcalloc(1, sizeof(*output));
	int error = destination_open(path, &output->destination);

	if (error)
		return error;
	output->profile = profile;
	output->summary.profile = profile;
	output->format = format;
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
	summary_deinit(&output->summary);
	hottest_deinit(&output->hottest);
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
	/* Only a recording holds several events. The summary and the other formats show the first.
	 */
	if (sample->event)
		return;
	summary_add(&output->summary, sample);
	hottest_add(&output->hottest, output->profile, sample);
	if (output->format)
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

	return !output->format &&
	       profile_memory(output->profile) > (aged ? SMALL_PROFILE : LARGE_PROFILE);
}

void output_change_profile(struct output *output, struct profile *profile)
{
	recording_writer_change_profile(writer_of(output), profile);
	hottest_fold(&output->hottest, output->profile);
	hashmap_deinit(&output->summary.truncated);
	output->changed_at = profile_run(output->profile)->end;
	output->summary.profile = output->profile = profile;
}

static void print_summary(struct output *output)
{
	AUTO_FREE char *line = summary_line(&output->summary);
	AUTO_FREE char *note = summary_inlining_note(&output->summary);

	log_progress_end();
	hottest_fold(&output->hottest, output->profile);
	hottest_print(&output->hottest, stderr);
	if (!output->summary.samples) {
		AUTO_FREE char *why = summary_why_empty(output->profile);

		log_info("the profile is empty: %s", why);
	}
	children_warn(output->profile);
	task_note_log(&profile_run(output->profile)->tasks);
	if (note)
		log_info("%s", note);
	log_info("%s; wrote %s", line, destination_name(output->destination));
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
