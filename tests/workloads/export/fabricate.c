/*
 * Makes recordings with known content, so that reports can be tested without a kernel.
 *
 *   fabricate OUTPUT < SPEC.json         see tests/live/recordings.py
 *   fabricate OUTPUT SAMPLES STACKS      a large one that looks like a busy service
 *   fabricate OUTPUT SAMPLES STACKS labels    the same, each sample in a virtual thread of its own
 */
#include <jansson.h>
#include <signal.h>

#include "base/clock.h"
#include "export/output.h"

#define START (1000 * SECOND)
#define FUNCTIONS 20000

static u64 number(json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Text comes as bytes, one for each character, so that a test can send invalid UTF-8. */
static const char *bytes(json_t *string)
{
	static json_t *kept;
	const u8 *from = (const u8 *)(json_string_value(string) ?: "");
	AUTO_FREE char *text = xdup_string((const char *)from);
	size_t size = 0;

	for (; *from; from += *from & 0x80 ? 2 : 1)
		text[size++] = *from & 0x80 ? from[0] << 6 | (from[1] & 0x3f) : *from;
	kept = kept ?: json_array();
	json_array_append_new(kept, json_stringn_nocheck(text, size));
	return json_string_value(json_array_get(kept, json_array_size(kept) - 1));
}

static const char *text(json_t *object, const char *key)
{
	return bytes(json_object_get(object, key));
}

static u32 add_stack(struct profile *profile, json_t *frames)
{
	u32 stack = 0;
	json_t *frame;
	size_t i;

	json_array_foreach(frames, i, frame) {
		struct symbol symbol = {
			.name = text(frame, "name"),
			.file = text(frame, "file"),
			.module = text(frame, "module"),
			.address = number(frame, "address"),
			.line = number(frame, "line"),
			.first_file = text(frame, "first_file"),
			.first_line = number(frame, "first_line"),
			.first_column = number(frame, "first_column"),
			.language = number(frame, "language"),
			.tier = number(frame, "tier"),
			.flags = number(frame, "flags"),
		};

		stack = profile_add_stack(profile, stack, profile_add_frame(profile, &symbol));
	}
	return stack;
}

static u32 add_context(struct profile *profile, json_t *entry)
{
	AUTO_VEC VEC(struct label) labels = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(entry, "labels"), key, value)
		vec_push(&labels, { key, bytes(value) });
	return profile_add_context(
		profile,
		&(struct profile_context){ number(entry, "pid"), number(entry, "tid"),
					   text(entry, "process"), text(entry, "thread"),
					   labels.items, labels.count, text(entry, "executable") });
}

static void add_id(struct sample_labels *labels, enum sample_label_kind kind, const char *hex)
{
	u8 id[16];
	size_t size = 0;

	for (; size < sizeof(id) && hex[0] && hex[1]; hex += 2)
		id[size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	sample_labels_add_bytes(labels, kind, id, size);
}

static struct sample_labels own_labels(json_t *entry)
{
	struct sample_labels labels = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(entry, "sample_labels"), key, value) {
		if (!strcmp(key, "virtual_thread"))
			sample_labels_add_number(&labels, SAMPLE_LABEL_VIRTUAL_THREAD,
						 strtoull(bytes(value), NULL, 10));
		else if (!strcmp(key, "bytes"))
			sample_labels_add_number(&labels, SAMPLE_LABEL_BYTES,
						 strtoull(bytes(value), NULL, 10));
		else if (!strcmp(key, "trace_id"))
			add_id(&labels, SAMPLE_LABEL_TRACE_ID, bytes(value));
		else if (!strcmp(key, "span_id"))
			add_id(&labels, SAMPLE_LABEL_SPAN_ID, bytes(value));
		else
			sample_labels_add_text(&labels, key, bytes(value));
	}
	return labels;
}

static void add_later_events(struct profile_info *info, json_t *events)
{
	json_t *entry;
	size_t i;

	json_array_foreach(events, i, entry) {
		struct profile_event *event = &info->later_events[info->later_event_count++];

		snprintf(event->name, sizeof(event->name), "%s", text(entry, "event"));
		snprintf(event->unit, sizeof(event->unit), "%s", text(entry, "unit"));
		event->frequency = number(entry, "frequency");
		event->lost = number(entry, "lost");
	}
}

static void follow_spec(struct profile *profile, struct output *output)
{
	json_auto_t *spec = json_loadf(stdin, 0, NULL);
	struct profile_info *info = profile_info(profile);
	json_t *entry;
	size_t i;

	snprintf(info->event, sizeof(info->event), "%s", text(spec, "event"));
	snprintf(info->unit, sizeof(info->unit), "%s", text(spec, "unit"));
	snprintf(info->target, sizeof(info->target), "%s", text(spec, "target"));
	info->frequency = number(spec, "frequency");
	info->end = START + number(spec, "duration");
	info->start_wall += number(spec, "delay");
	info->lost = number(spec, "lost");
	add_later_events(info, json_object_get(spec, "later_events"));
	json_array_foreach(json_object_get(spec, "stacks"), i, entry) {
		struct sample_labels labels = own_labels(entry);
		struct profile_sample sample = {
			.time = START + number(entry, "time"),
			.weight = number(entry, "weight"),
			.stack = add_stack(profile, json_object_get(entry, "frames")),
			.context = add_context(profile, entry),
			.event = number(entry, "event"),
			.labels = labels.packed,
		};

		for (u64 left = number(entry, "count"); left; left--) {
			output_add(output, &sample);
			sample.time += number(entry, "step");
		}
		output_flush(output, (i + 1) * SECOND); /* a chunk for each entry */
	}
}

static u32 random_frame(struct profile *profile)
{
	long function = lrand48() % FUNCTIONS, line = 10 + lrand48() % 4;
	AUTO_FREE char *name = xformat("com.example.package%ld.Service%ld.handle%ld", function % 50,
				       function / 10, function % 10);
	AUTO_FREE char *file = xformat("Service%ld.java", function / 10);

	return profile_add_frame(profile, &(struct symbol){ .name = name,
							    .file = file,
							    .module = "HotSpot",
							    .address = function << 12 | line,
							    .line = line,
							    .first_line = 10,
							    .language = LANGUAGE_JAVA,
							    .tier = 1 + function % 3 });
}

/* Each stack leaves an earlier one somewhere, and goes on alone to a depth of 30 to 60. */
static u32 random_stack(struct profile *profile, u32 earlier)
{
	long depth = 0, wanted = 30 + lrand48() % 31;
	u32 stack = earlier;

	for (long up = 1 + lrand48() % 30; up && stack; up--)
		stack = profile_stack_caller(profile, stack);
	for (u32 at = stack; at; at = profile_stack_caller(profile, at))
		depth++;
	do
		stack = profile_add_stack(profile, stack, random_frame(profile));
	while (++depth < wanted);
	return stack;
}

static void invent(struct profile *profile, struct output *output, long samples, long count,
		   bool with_labels)
{
	AUTO_FREE u32 *stacks = xcalloc(count, sizeof(*stacks));
	struct profile_info *info = profile_info(profile);

	strcpy(info->event, "cpu-clock");
	strcpy(info->unit, "nanoseconds");
	info->frequency = 100;
	srand48(1);
	for (long i = 0; i < samples; i++) {
		u32 tid = 100 + lrand48() % 16;
		struct profile_context who = { 100, tid, "java", "worker", NULL, 0, NULL };
		struct sample_labels labels = { 0 };
		struct profile_sample sample = { .weight = 10 * MILLISECOND,
						 .labels = labels.packed };

		if (i < count)
			stacks[i] = random_stack(profile, i ? stacks[lrand48() % i] : 0);
		if (with_labels)
			sample_labels_add_number(&labels, SAMPLE_LABEL_VIRTUAL_THREAD, i + 1);
		sample.time = info->end = START + i * MILLISECOND;
		sample.stack = stacks[i < count ? i : lrand48() % count];
		sample.context = profile_add_context(profile, &who);
		output_add(output, &sample);
		output_flush(output, info->end);
	}
}

int main(int argc, char **argv)
{
	AUTO(profile) struct profile *profile = profile_create();
	AUTO(output) struct output *output = NULL;

	signal(SIGPIPE, SIG_IGN); /* as in a run */
	signal(SIGXFSZ, SIG_IGN);
	if (argc < 2 || output_open(argv[1], profile, &output))
		return 1;
	profile_info(profile)->start = START;
	profile_info(profile)->start_wall = 1700000000 * SECOND;
	if (argc >= 4)
		invent(profile, output, strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10),
		       argc > 4);
	else
		follow_spec(profile, output);
	return output_finish(output) != 0;
}
