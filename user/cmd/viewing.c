#include "cmd/viewing.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "export/children_note.h"
#include "export/task_note.h"
#include "export/measure.h"
#include "export/summary.h"
#include "profile/recording.h"

static const struct flag viewing_rows[] = {
	{ VIEW_EVENT, "event", "NAME",
	  .help = "Show this event of a recording that has several (default: the first)." },
	{ 'r', "reverse", .help = "Start from the innermost frames." },
	{ VIEW_MIN_PERCENT, "min-percent", "N",
	  .help = "Leave smaller rows out of text (default: 0.5)." },
	{ VIEW_TITLE, "title", "TEXT", .help = "Set the heading of a flame graph." },
	{ 0 },
};

const struct flag_group viewing_flags = { .flags = viewing_rows };

static const struct flag naming_rows[] = {
	{ VIEW_LINES, "lines", .help = "Append (FILE:LINE) to each name." },
	{ VIEW_KINDS, "kinds",
	  .help = "Append the kind of each frame. It is _[k] for kernel, _[j] for compiled, "
		  "_[1] for first tier, _[0] for interpreted and _[i] for inlined." },
	{ VIEW_THREADS, "threads", .help = "Put the thread's name after the process's." },
	{ VIEW_HIDDEN, "hidden", .help = "Show the frames that a VM hides from its own traces." },
	{ VIEW_MERGE, "merge", .help = "Leave out the process, so that all share one tree." },
	{ 'g', "group-by", "KEY[,KEY...]", VALUE_CHOICE_LIST,
	  .choices = STRINGS("pod", "container", "namespace", "image", "pid", "tid", "gil", "task",
			     "trace_id", "span_id"),
	  .help = "Put the values of these labels before the process, such as {}." },
	{ 0 },
};

const struct flag_group naming_flags = { "Names", .flags = naming_rows };

static const struct flag frame_rows[] = {
	{ VIEW_HIDE, "hide", "LAYER[,LAYER...]", VALUE_CHOICE_LIST, .since = 2,
	  .choices = STRINGS("kernel", "native", "runtime"),
	  .help = "Fold these frames into their callers: {}. The runtime is a VM's own code, such as "
		  "its interpreter and its garbage collector." },
	{ VIEW_QUALIFIED, "qualified", .since = 2,
	  .help = "Add its file to every function's name, also where no other has that name." },
	{ 0 },
};

const struct flag_group frame_flags = { .flags = frame_rows };

static const struct flag filter_rows[] = {
	{ 'p', "process", "NAME|PID", VALUE_PROCESSES, .alias = "pid",
	  .help = "Keep only this process." },
	{ 't', "thread", "NAME|TID", .alias = "tid", .help = "Keep only this thread." },
	{ VIEW_CONTAINER, "container", "NAME|ID", .help = "Keep only this container." },
	{ VIEW_POD, "pod", "[NAMESPACE/]NAME", .help = "Keep only this pod." },
	{ 'l', "label", "KEY=VALUE", .help = "Keep only samples with this label." },
	{ 'm', "match", "NAME",
	  .help = "Keep only stacks with a frame whose name contains this. If no name does, its file must." },
	{ 'x', "exclude", "NAME", .help = "Keep only stacks with no such frame." },
	{ VIEW_FROM, "from", "TIME",
	  .help = "Begin this long after the run's start, such as 10, 500ms or 2m." },
	{ VIEW_TO, "to", "TIME", .help = "End this long after the run's start." },
	{ 0 },
};

const struct flag_group filter_flags = {
	"Filters", "A filter may be repeated. A name is plain text or a regular expression.",
	.flags = filter_rows
};

const char *viewing_format_name(size_t index)
{
	return export_format_at(index) ? export_format_at(index)->name : NULL;
}

void viewing_deinit(struct viewing *viewing)
{
	filter_deinit(&viewing->filter);
	vec_free(&viewing->groups);
}

void viewing_label(const struct command *self, const char *text, struct filter *filter)
{
	size_t length = strcspn(text, "=");
	AUTO_FREE char *key = xdup(text, length);

	if (!length || !text[length])
		command_misuse(self, "--label takes KEY=VALUE, not '%s'", text);
	filter_add_rule(filter, key, text + length + 1);
}

/* Ids may come as a list, as `record -p` takes them. A name may hold a comma. */
static void add_names_or_ids(struct filter *filter, const char *key, char *text)
{
	if (text[strspn(text, "0123456789,")] || !*text) {
		filter_add_rule(filter, key, text);
		return;
	}
	for (const char *id; (id = strsep(&text, ","));)
		filter_add_rule(filter, key, id);
}

static u64 offset_option(const struct command *self, const char *option)
{
	u64 offset;

	if (!text_to_duration(optarg, &offset))
		command_misuse(self, "%s takes a time such as 10, 10s, 500ms or 2m, not '%s'",
			       option, optarg);
	return offset;
}

static bool filter_option(const struct command *self, int option, struct filter *filter)
{
	switch (option) {
	case 'p':
	case 't':
		add_names_or_ids(filter, option == 'p' ? "process" : "thread", optarg);
		break;
	case VIEW_POD:
	case VIEW_CONTAINER:
		filter_add_rule(filter, option == VIEW_POD ? "pod" : "container", optarg);
		break;
	case 'l':
		viewing_label(self, optarg, filter);
		break;
	case 'm':
	case 'x':
		filter_add_frames(option == 'm' ? &filter->matches : &filter->excludes, optarg);
		break;
	case VIEW_FROM:
		filter->from = offset_option(self, "--from");
		break;
	case VIEW_TO:
		filter->to = command_duration(self, "--to", optarg);
		break;
	default:
		return false;
	}
	if (filter->to && filter->from >= filter->to)
		command_misuse(self, "--from must come before --to");
	return true;
}

static double percent_option(const struct command *self)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end == optarg || (*end && strcmp(end, "%") != 0) || !(value >= 0 && value <= 100))
		command_misuse(self, "--min-percent takes a number from 0 to 100, not '%s'",
			       optarg);
	return value;
}

static void add_groups(struct viewing *viewing, char *keys)
{
	for (const char *key; (key = strsep(&keys, ","));) {
		if (*key)
			vec_push(&viewing->groups, key);
	}
	viewing->options.groups = viewing->groups.items;
	viewing->options.group_count = viewing->groups.count;
}

bool frame_option(const struct command *self, int option, struct export_options *options)
{
	if (option == VIEW_HIDE && !layers_from_text(optarg, &options->hide))
		command_misuse(self, "--hide takes a list of kernel, native and runtime, not '%s'",
			       optarg);
	options->qualified |= option == VIEW_QUALIFIED;
	return option == VIEW_HIDE || option == VIEW_QUALIFIED;
}

bool viewing_option(const struct command *self, int option, struct viewing *viewing)
{
	struct export_options *options = &viewing->options;

	switch (option) {
	case 'f':
		viewing->format = viewing_format_named(self, optarg);
		return true;
	case 'o':
		viewing->path = optarg;
		return true;
	case 'g':
		add_groups(viewing, optarg);
		return true;
	case VIEW_MIN_PERCENT:
		options->min_percent = percent_option(self);
		return true;
	case VIEW_EVENT:
		viewing->event = optarg;
		return true;
	case VIEW_TITLE:
		options->title = optarg;
		return true;
	case 'r':
		return options->reverse = true;
	case VIEW_LINES:
		return options->lines = true;
	case VIEW_KINDS:
		return options->kinds = true;
	case VIEW_THREADS:
		return options->threads = true;
	case VIEW_HIDDEN:
		return options->hidden = true;
	case VIEW_MERGE:
		return options->no_process = true;
	default:
		return frame_option(self, option, options) ||
		       filter_option(self, option, &viewing->filter);
	}
}

const struct export_format *viewing_format(const struct viewing *viewing)
{
	return viewing->format ?: export_format_of_path(viewing->path) ?: export_format_named("text");
}

const struct export_format *viewing_format_named(const struct command *self, const char *name)
{
	const struct export_format *format = export_format_named(name);

	if (!format)
		command_misuse(self, "unknown format '%s'", name);
	return format;
}

void viewing_check_output(const struct command *self, const char *path,
			  const struct export_format *format)
{
	if ((!format || format->binary) && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		command_misuse(
			self,
			"%s is binary and stdout is a terminal; redirect it, or name a file with -o",
			format ? format->name : "a recording");
	export_check_ending(path, format);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static size_t sample_count(const struct profile *profile)
{
	size_t count;

	profile_samples(profile, &count);
	return count;
}

static void narrow(const struct filter *filter, const char *path, struct profile *profile)
{
	size_t before = sample_count(profile);

	if (!before) {
		AUTO_FREE char *why = summary_why_empty(profile);

		log_warning("%s holds no samples: %s", path, why);
	} else if (profile_run(profile)->unsampled_percent) {
		log_warning(
			"%u%% of the target's CPU time has no sample in %s, since a walk on the host misses brief threads, and time in the kernel without root",
			profile_run(profile)->unsampled_percent, path);
	}
	children_warn(profile);
	task_note_log(&profile_run(profile)->tasks);
	filter_apply(filter, profile);
	if (before && !sample_count(profile))
		log_warning("none of the %zu samples in %s passes all filters", before, path);
}

static bool has_property(const struct profile *profile, const char *key)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (u32 id = 1; id <= profile_context_count(profile); id++) {
		struct profile_context who = profile_context(profile, id);
		AUTO_FREE char *value = context_property(&who, key);

		if (value)
			return true;
	}
	for (size_t i = 0; i < count; i++) {
		if (sample_labels_have(samples[i].labels, key))
			return true;
	}
	return false;
}

/* It runs before the filters, which may drop every sample that has the label. */
static void check_group(const char *key, struct profile *const *profiles, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (has_property(profiles[i], key))
			return;
	}
	log_warning("no sample has a label '%s' to group by", key);
}

int viewing_read(const struct viewing *viewing, const char *const *paths, size_t count,
		 const char *preferred_event, struct profile **out)
{
	for (size_t i = 0; i < count; i++) {
		if (is_same_file(paths[i], viewing->path))
			return log_failure(
				-EINVAL,
				"the output would replace the recording %s; choose another name with -o",
				paths[i]);
		if (strcmp(paths[i], "-") == 0 && isatty(STDIN_FILENO))
			return log_failure(-EINVAL,
					   "stdin is a terminal; pipe a recording into it");
	}
	if (viewing->takes_all_events && !viewing->event && count == 1)
		return recording_read(paths[0], out);
	return recording_read_joined(paths, count,
				     (struct event_choice){ viewing->event, preferred_event }, out);
}

/* Fills one of `effects` for each event. */
static void note_before_filter(struct filter_effect *effects, const struct filter *filter,
			       const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (u32 event = 0; event < profile_event_count(profile); event++)
		effects[event] = (struct filter_effect){ filter, 0, measure_seconds(profile) };
	for (size_t i = 0; i < count; i++)
		effects[samples[i].event].samples_before++;
}

int viewing_narrow(struct viewing *viewing, const char *const *names,
		   struct profile *const *profiles, size_t count)
{
	int error = filter_prepare(&viewing->filter, profiles, count);

	if (error)
		return error;
	vec_for_each(key, &viewing->groups)
		check_group(*key, profiles, count);
	for (size_t i = 0; i < count; i++) {
		note_before_filter(&viewing->effects[i], &viewing->filter, profiles[i]);
		narrow(&viewing->filter, names[i], profiles[i]);
	}
	viewing->options.filtered = viewing->effects;
	return 0;
}
