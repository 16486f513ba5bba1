/*
 * The Firefox Profiler's "processed" format, version 47, which later profilers upgrade on loading.
 * Unlike the Gecko format it has weights. Each thread has its own tables, a column for each field.
 */
#include "base/clock.h"
#include "export/calltree.h"
#include "export/naming.h"
#include "export/summary.h"

#define PROCESSED_VERSION 47
#define GECKO_VERSION 24
#define FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))
#define NONE ((u32)-1)

/* By enum frame_kind. The profiler needs a grey one for its default. */
static const char *const categories[KIND_MARKER + 1][2] = {
	{ "Other", "grey" },	    { "Native", "red" },	{ "Kernel", "orange" },
	{ "Compiled", "green" },    { "First tier", "yellow" }, { "Interpreted", "blue" },
	{ "Inlined", "lightblue" }, { "Marker", "purple" },
};

/* Rows are all u32, so that one function can write any column. Indices count from 0. */
struct function_row {
	u32 name, file, managed;
};

struct frame_row {
	u32 function, line, category;
};

struct thread {
	FILE *file;
	const struct profile *profile;
	const struct naming *naming;
	struct pool strings, functions, frames;
	struct trie stacks;
	struct hashmap known_frames, known_stacks; /* by the profile's ids */
	VEC(u32) pending;
};

static void thread_deinit(struct thread *t)
{
	pool_deinit(&t->strings);
	pool_deinit(&t->functions);
	pool_deinit(&t->frames);
	trie_deinit(&t->stacks);
	hashmap_deinit(&t->known_frames);
	hashmap_deinit(&t->known_stacks);
	vec_free(&t->pending);
}

/* NONE for a frame that is not shown. */
static u32 add_frame(struct thread *t, u32 id)
{
	struct hashmap_entry *known = hashmap_put(&t->known_frames, id);
	struct function_row function;
	struct frame_row frame;
	struct symbol symbol;

	if (known->value)
		return known->value;
	symbol = profile_frame(t->profile, id);
	if (!naming_function(t->naming, id))
		return known->value = NONE;
	function.name = pool_add_string(&t->strings, naming_label(t->naming, id)) - 1;
	function.file = *symbol.file ? pool_add_string(&t->strings, symbol.file) - 1 : NONE;
	/* The profiler's "JavaScript" filter then leaves the managed frames of any language. */
	function.managed = language_is_managed(symbol.language);
	frame.function = pool_add(&t->functions, &function, sizeof(function)) - 1;
	frame.line = symbol.line ?: NONE;
	frame.category = frame_kind(&symbol);
	return known->value = pool_add(&t->frames, &frame, sizeof(frame));
}

static u32 add_stack(struct thread *t, u32 stack)
{
	const struct hashmap_entry *known = NULL;
	u32 node;

	for (; stack && !(known = hashmap_find(&t->known_stacks, stack));
	     stack = profile_stack_caller(t->profile, stack))
		vec_push(&t->pending, stack);
	node = known ? known->value : 0;
	while (t->pending.count) {
		u32 callee = t->pending.items[--t->pending.count];
		u32 frame = add_frame(t, profile_stack_frame(t->profile, callee));

		if (frame != NONE)
			node = trie_add(&t->stacks, node, frame);
		hashmap_put(&t->known_stacks, callee)->value = node;
	}
	return node;
}

static void put_index(FILE *file, u32 index)
{
	if (index == NONE)
		fputs("null", file);
	else
		fprintf(file, "%u", index);
}

/* Writes `,"name":[...]`, running the statement after `count` for each `row`. */
#define COLUMN(file, name, count, ...)                                                             \
	do {                                                                                       \
		fprintf(file, ",\"%s\":[", name);                                                  \
		for (size_t row = 0; row < (count); row++) {                                       \
			fputs(row ? "," : "", file);                                               \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		fputc(']', file);                                                                  \
	} while (0)

static void put_constant(FILE *file, const char *name, size_t count, const char *value)
{
	COLUMN(file, name, count, fputs(value, file));
}

static void put_field(FILE *file, const char *name, const struct pool *rows, size_t offset)
{
	COLUMN(file, name, pool_count(rows),
	       put_index(file, ((const u32 *)pool_get(rows, row + 1))[offset / sizeof(u32)]));
}

static void put_functions(const struct thread *t)
{
	size_t count = pool_count(&t->functions);
	const struct function_row *function;

	fprintf(t->file, ",\n\"funcTable\":{\"length\":%zu", count);
	put_field(t->file, "name", &t->functions, offsetof(struct function_row, name));
	put_field(t->file, "fileName", &t->functions, offsetof(struct function_row, file));
	COLUMN(t->file, "isJS", count, function = pool_get(&t->functions, row + 1);
	       fputs(function->managed ? "true" : "false", t->file));
	put_constant(t->file, "relevantForJS", count, "false");
	put_constant(t->file, "resource", count, "-1");
	put_constant(t->file, "lineNumber", count, "null");
	put_constant(t->file, "columnNumber", count, "null");
	fputc('}', t->file);
}

static void put_frames(const struct thread *t)
{
	static const char *const constants[][2] = {
		{ "address", "-1" },	      { "inlineDepth", "0" },	{ "subcategory", "0" },
		{ "nativeSymbol", "null" },   { "innerWindowID", "0" }, { "column", "null" },
		{ "implementation", "null" },
	};
	size_t count = pool_count(&t->frames);

	fprintf(t->file, ",\n\"frameTable\":{\"length\":%zu", count);
	put_field(t->file, "func", &t->frames, offsetof(struct frame_row, function));
	put_field(t->file, "line", &t->frames, offsetof(struct frame_row, line));
	put_field(t->file, "category", &t->frames, offsetof(struct frame_row, category));
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		put_constant(t->file, constants[i][0], count, constants[i][1]);
	fputc('}', t->file);
}

static void put_stacks(const struct thread *t)
{
	size_t count = trie_size(&t->stacks) - 1;
	const struct frame_row *frame;

	fprintf(t->file, ",\n\"stackTable\":{\"length\":%zu", count);
	COLUMN(t->file, "prefix", count, put_index(t->file, trie_parent(&t->stacks, row + 1) - 1));
	COLUMN(t->file, "frame", count, put_index(t->file, trie_item(&t->stacks, row + 1) - 1));
	COLUMN(t->file, "category", count,
	       frame = pool_get(&t->frames, trie_item(&t->stacks, row + 1));
	       put_index(t->file, frame->category));
	put_constant(t->file, "subcategory", count, "0");
	fputc('}', t->file);
}

static double milliseconds_since(u64 start, u64 time)
{
	return time > start ? (double)(time - start) / MILLISECOND : 0;
}

static void put_samples(struct thread *t, const struct profile_sample *samples, size_t count)
{
	enum measure measure = measure_of(t->profile);
	u64 start = profile_run(t->profile)->start;

	fprintf(t->file, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", count,
		measure == MEASURE_TIME ? "tracing-ms" : "samples");
	COLUMN(t->file, "stack", count, put_index(t->file, add_stack(t, samples[row].stack) - 1));
	COLUMN(t->file, "time", count,
	       fprintf(t->file, "%.3f", milliseconds_since(start, samples[row].time)));
	if (measure == MEASURE_TIME)
		COLUMN(t->file, "weight", count,
		       fprintf(t->file, "%.6f", milliseconds_since(0, samples[row].weight)));
	else
		COLUMN(t->file, "weight", count,
		       fprintf(t->file, "%llu", measure_sample(measure, &samples[row])));
	fputc('}', t->file);
}

static void put_owned(FILE *file, json_t *json, int flags)
{
	json_dumpf(json, file, FLAGS | flags);
	json_decref(json);
}

static void put_thread(FILE *file, const struct profile *profile, const struct naming *naming,
		       const struct profile_sample *samples, size_t count)
{
	CLEANUP(thread_deinit)
	struct thread t = { .file = file, .profile = profile, .naming = naming };
	/* A thread may rename itself, and its last name says most. */
	struct profile_context who = profile_context(profile, samples[count - 1].context);

	trie_init(&t.stacks);
	fputs("\n{", file);
	put_owned(file,
		  json_pack("{so so so sI sb}", "name", json_text(who.thread), "processName",
			    json_text(who.process), "pid", json_sprintf("%u", who.pid), "tid",
			    (json_int_t)who.tid, "isMainThread", who.pid == who.tid),
		  JSON_EMBED);
	fputs(",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
	      "\"markers\":{\"length\":0,\"category\":[],\"data\":[],\"name\":[],\"phase\":[],"
	      "\"startTime\":[],\"endTime\":[]},"
	      "\"resourceTable\":{\"length\":0,\"lib\":[],\"name\":[],\"host\":[],\"type\":[]},"
	      "\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],"
	      "\"name\":[]}",
	      file);
	put_samples(&t, samples, count); /* first, since it fills the other tables */
	put_stacks(&t);
	put_frames(&t);
	put_functions(&t);
	COLUMN(file, "stringArray", pool_count(&t.strings),
	       put_owned(file, json_text(pool_get(&t.strings, row + 1)), JSON_ENCODE_ANY));
	fputc('}', file);
}

static json_t *meta_json(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		json_array_append_new(list,
				      json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
						categories[i][1], "subcategories", "Other"));
	return json_pack("{si si so ss sf sf si so s[] sb sb sb}", "version", GECKO_VERSION,
			 "preprocessedProfileVersion", PROCESSED_VERSION, "product",
			 json_text(*info->target ? info->target : "unspool"), "importedFrom",
			 "unspool", "interval", info->frequency ? 1000.0 / info->frequency : 1.0,
			 "startTime", milliseconds_since(0, info->start_wall), "processType", 0,
			 "categories", list, "markerSchema", "symbolicated", true,
			 "sourceCodeIsNotOnSearchfox", true, "doesNotUseFrameImplementation", true);
}

static u64 thread_of(const u64 *threads, const struct profile_sample *sample)
{
	return threads[sample->context];
}

static int compare_samples(const void *left, const void *right, void *threads)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(thread_of(threads, a), thread_of(threads, b)) ?: COMPARE(a->time, b->time);
}

void export_firefox(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(profile, options);
	size_t count;
	const struct profile_sample *unsorted = profile_samples(profile, &count);
	AUTO_FREE struct profile_sample *samples =
		count ? xdup(unsorted, count * sizeof(*samples)) : NULL;
	AUTO_FREE u64 *threads = xcalloc(profile_context_count(profile) + 1, sizeof(u64));

	for (u32 id = 1; id <= profile_context_count(profile); id++) {
		struct profile_context who = profile_context(profile, id);

		threads[id] = (u64)who.pid << 32 | who.tid;
	}
	if (count)
		qsort_r(samples, count, sizeof(*samples), compare_samples, threads);

	fputs("{\"meta\":", file);
	put_owned(file, meta_json(profile), 0);
	fputs(",\"libs\":[],\"pages\":[],\"counters\":[],\"threads\":[", file);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count &&
		       thread_of(threads, &samples[end]) == thread_of(threads, &samples[start]))
			end++;
		fputs(start ? "," : "", file);
		put_thread(file, profile, naming, samples + start, end - start);
	}
	fputs("]}\n", file);
}
