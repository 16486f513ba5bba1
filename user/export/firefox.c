/*
 * The Firefox Profiler's "processed" format, version 47, which later profilers upgrade on loading.
 * Unlike the Gecko format it has weights. Each thread has its own tables, a column for each field.
 */
#include "base/clock.h"
#include "export/calltree.h"
#include "export/classes.h"
#include "export/json_stream.h"
#include "export/naming.h"
#include "export/stack_table.h"
#include "export/summary.h"
#include "export/tracks.h"

#define PROCESSED_VERSION 47
#define GECKO_VERSION 24

/* By enum frame_kind. The profiler needs a grey one for its default. */
static const char *const categories[KIND_COUNT][2] = {
	{ "Other", "grey" },	    { "Native", "red" },	{ "Kernel", "orange" },
	{ "Compiled", "green" },    { "First tier", "yellow" }, { "Interpreted", "blue" },
	{ "Inlined", "lightblue" }, { "Marker", "purple" },	{ "Class", "brown" },
};

struct function {
	u32 name, file; /* ids of strings; `file` is 0 if it is unknown */
	u32 managed;
};

struct frame {
	u32 function, line, category;
};

/*
 * Strings, functions, frames and stacks are interned once for the whole profile. A thread's tables
 * only number those that it uses, which takes no hashing.
 */
struct writer {
	const struct profile *profile;
	struct pool strings, functions, frames;
	/* The same by id less 1, side by side in memory, since every thread reads them again. */
	VEC(struct function) all_functions;
	VEC(struct frame) all_frames;
	VEC(char) strings_json;
	VEC(size_t) string_ends; /* in `strings_json`, by id; the first is 0 */

	struct stack_table stacks;
	struct numbering used_strings, used_functions;
	VEC(struct function) function_rows; /* with the thread's numbers in place of ids */
	VEC(struct frame) frame_rows;	    /* the same */
};

/* The id in `frames`, or 0 for a frame that is not shown. */
static u32 add_frame(struct writer *w, const struct naming *naming, u32 id)
{
	struct symbol symbol = profile_frame(w->profile, id);
	struct function function;
	struct frame frame;

	if (!naming_function(naming, id))
		return 0;
	function.name = pool_add_string(&w->strings, naming_label(naming, id));
	function.file = *symbol.file ? pool_add_string(&w->strings, symbol.file) : 0;
	/* The profiler's "JavaScript" filter then leaves the managed frames of any language. */
	function.managed = language_is_managed(symbol.language);
	frame.function = pool_add(&w->functions, &function, sizeof(function));
	frame.line = symbol.line;
	frame.category = frame_kind_in(w->profile, id);
	return pool_add(&w->frames, &frame, sizeof(frame));
}

static void flatten_pools(struct writer *w)
{
	for (u32 id = 1; id <= pool_count(&w->functions); id++)
		vec_push(&w->all_functions, *(const struct function *)pool_get(&w->functions, id));
	for (u32 id = 1; id <= pool_count(&w->frames); id++)
		vec_push(&w->all_frames, *(const struct frame *)pool_get(&w->frames, id));
	vec_push(&w->string_ends, 0);
	for (u32 id = 1; id <= pool_count(&w->strings); id++) {
		json_auto_t *string = json_text(pool_get(&w->strings, id));
		size_t size = json_dumpb(string, NULL, 0, JSON_ENCODE_ANY);

		json_dumpb(string, vec_extend(&w->strings_json, size), size, JSON_ENCODE_ANY);
		vec_push(&w->string_ends, w->strings_json.count);
	}
}

static void intern_profile(struct writer *w, const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(w->profile, options);
	AUTO_FREE u32 *frame_ids = xcalloc(profile_frame_count(w->profile) + 1, sizeof(u32));

	for (u32 id = 1; id <= profile_frame_count(w->profile); id++)
		frame_ids[id] = add_frame(w, naming, id);
	flatten_pools(w);
	stack_table_init(&w->stacks, w->profile, frame_ids);
	w->used_strings = numbering_for(pool_count(&w->strings));
	w->used_functions = numbering_for(pool_count(&w->functions));
}

static void writer_deinit(struct writer *w)
{
	pool_deinit(&w->strings);
	pool_deinit(&w->functions);
	pool_deinit(&w->frames);
	vec_free(&w->all_functions);
	vec_free(&w->all_frames);
	vec_free(&w->strings_json);
	vec_free(&w->string_ends);
	stack_table_deinit(&w->stacks);
	numbering_deinit(&w->used_strings);
	numbering_deinit(&w->used_functions);
	vec_free(&w->function_rows);
	vec_free(&w->frame_rows);
}

/* Makes the rows of the frames, functions and strings that the thread's stacks use. */
static void fill_rows(struct writer *w)
{
	w->frame_rows.count = w->function_rows.count = 0;
	numbering_clear(&w->used_functions);
	numbering_clear(&w->used_strings);
	vec_for_each(id, &w->stacks.frames.ids)
		vec_push(&w->frame_rows, w->all_frames.items[*id - 1]);
	vec_for_each(frame, &w->frame_rows)
		frame->function = numbering_use(&w->used_functions, frame->function);
	vec_for_each(id, &w->used_functions.ids)
		vec_push(&w->function_rows, w->all_functions.items[*id - 1]);
	vec_for_each(function, &w->function_rows) {
		function->name = numbering_use(&w->used_strings, function->name);
		function->file = numbering_use(&w->used_strings, function->file);
	}
}

/* Writes `,"name":[...]`, running the statement after `rows` with `row` at each of them. */
#define COLUMN(out, name, rows, ...)                                                               \
	do {                                                                                       \
		stream_raw(out, ",\"" name "\":[");                                                \
		vec_for_each(row, rows) {                                                          \
			stream_comma(out, row - (rows)->items);                                    \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		stream_raw(out, "]");                                                              \
	} while (0)

static void put_constant(struct json_stream *out, const char *name, size_t count, const char *value)
{
	stream_raw(out, ",");
	stream_string(out, name);
	stream_raw(out, ":[");
	stream_repeat(out, value, count);
	stream_raw(out, "]");
}

static void begin_table(struct json_stream *out, const char *name, size_t length)
{
	stream_raw(out, ",\n");
	stream_string(out, name);
	stream_raw(out, ":{\"length\":");
	stream_number(out, length);
}

static void put_functions(struct json_stream *out, const struct writer *w)
{
	size_t count = w->function_rows.count;

	begin_table(out, "funcTable", count);
	COLUMN(out, "name", &w->function_rows, stream_index(out, row->name));
	COLUMN(out, "fileName", &w->function_rows, stream_index(out, row->file));
	COLUMN(out, "isJS", &w->function_rows, stream_bool(out, row->managed));
	put_constant(out, "relevantForJS", count, "false");
	put_constant(out, "resource", count, "-1");
	put_constant(out, "lineNumber", count, "null");
	put_constant(out, "columnNumber", count, "null");
	stream_raw(out, "}");
}

static void put_strings(struct json_stream *out, const struct writer *w)
{
	const size_t *ends = w->string_ends.items;

	COLUMN(out, "stringArray", &w->used_strings.ids,
	       stream_bytes(out, w->strings_json.items + ends[*row - 1],
			    ends[*row] - ends[*row - 1]));
}

static void put_frames(struct json_stream *out, const struct writer *w)
{
	static const char *const constants[][2] = {
		{ "address", "-1" },	      { "inlineDepth", "0" },	{ "subcategory", "0" },
		{ "nativeSymbol", "null" },   { "innerWindowID", "0" }, { "column", "null" },
		{ "implementation", "null" },
	};

	begin_table(out, "frameTable", w->frame_rows.count);
	COLUMN(out, "func", &w->frame_rows, stream_index(out, row->function));
	COLUMN(out, "line", &w->frame_rows,
	       row->line ? stream_number(out, row->line) : stream_raw(out, "null"));
	COLUMN(out, "category", &w->frame_rows, stream_number(out, row->category));
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		put_constant(out, constants[i][0], w->frame_rows.count, constants[i][1]);
	stream_raw(out, "}");
}

static void put_stacks(struct json_stream *out, const struct writer *w)
{
	begin_table(out, "stackTable", w->stacks.rows.count);
	COLUMN(out, "prefix", &w->stacks.rows, stream_index(out, row->caller));
	COLUMN(out, "frame", &w->stacks.rows, stream_index(out, row->frame));
	COLUMN(out, "category", &w->stacks.rows,
	       stream_number(out, w->frame_rows.items[row->frame - 1].category));
	put_constant(out, "subcategory", w->stacks.rows.count, "0");
	stream_raw(out, "}");
}

/* As printf() would write it with 3 or 6 decimals, which is slow. */
static void put_milliseconds(struct json_stream *out, u64 nanoseconds, int decimals)
{
	u64 step = decimals == 3 ? 1000 : 1, rounded = (nanoseconds + step / 2) / step;
	char text[32];

	if (nanoseconds % step * 2 == step) { /* a tie goes the way that the double leans */
		snprintf(text, sizeof(text), "%.*f", decimals, (double)nanoseconds / MILLISECOND);
		stream_raw(out, text);
		return;
	}
	text[0] = '.';
	for (int i = decimals; i; i--, rounded /= 10)
		text[i] = '0' + rounded % 10;
	stream_number(out, rounded);
	stream_bytes(out, text, 1 + decimals);
}

static void put_samples(struct json_stream *out, struct writer *w, const sample_list *samples)
{
	static const char *const weight_types[] = {
		[MEASURE_SAMPLES] = "samples",
		[MEASURE_TIME] = "tracing-ms",
		[MEASURE_BYTES] = "bytes",
		[MEASURE_WEIGHT] = "samples",
	};
	enum measure measure = measure_of(w->profile);
	u64 start = profile_run(w->profile)->start;
	AUTO_VEC VEC(u32) stacks = { 0 };

	vec_for_each(sample, samples)
		vec_push(&stacks, (*sample)->stack);
	stack_table_use(&w->stacks, stacks.items, stacks.count);
	begin_table(out, "samples", samples->count);
	stream_raw(out, ",\"weightType\":");
	stream_string(out, weight_types[measure]);
	COLUMN(out, "stack", &stacks, stream_index(out, *row));
	COLUMN(out, "time", samples, put_milliseconds(out, MAX((*row)->time, start) - start, 3));
	if (measure == MEASURE_TIME)
		COLUMN(out, "weight", samples, put_milliseconds(out, (*row)->weight, 6));
	else
		COLUMN(out, "weight", samples, stream_number(out, measure_sample(measure, *row)));
	stream_raw(out, "}");
}

static void put_thread(struct json_stream *out, struct writer *w, const struct profile_context *who,
		       const sample_list *samples)
{
	stream_raw(out, "\n{");
	stream_value(out,
		     json_pack("{so so so sI sb}", "name", json_text(who->thread), "processName",
			       json_text(who->process), "pid", json_sprintf("%u", who->pid), "tid",
			       (json_int_t)who->tid, "isMainThread", who->pid == who->tid),
		     JSON_EMBED);
	stream_raw(
		out,
		",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
		"\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
		"\"markers\":{\"length\":0,\"category\":[],\"data\":[],\"name\":[],\"phase\":[],"
		"\"startTime\":[],\"endTime\":[]},"
		"\"resourceTable\":{\"length\":0,\"lib\":[],\"name\":[],\"host\":[],\"type\":[]},"
		"\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],"
		"\"name\":[]}");
	stack_table_clear(&w->stacks);
	put_samples(out, w, samples); /* first, since it fills the table of stacks */
	fill_rows(w);
	put_stacks(out, w);
	put_frames(out, w);
	put_functions(out, w);
	put_strings(out, w);
	stream_raw(out, "}");
}

static json_t *meta_json(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);
	json_t *list = json_array();

	for (size_t i = 0; i < (has_allocations_or_throws(profile) ? KIND_COUNT : KIND_CLASS); i++)
		json_array_append_new(list,
				      json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
						categories[i][1], "subcategories", "Other"));
	return json_pack("{si si so ss sf sf si so s[] sb sb sb}", "version", GECKO_VERSION,
			 "preprocessedProfileVersion", PROCESSED_VERSION, "product",
			 json_text(*info->target ? info->target : "unspool"), "importedFrom",
			 "unspool", "interval", info->frequency ? 1000.0 / info->frequency : 1.0,
			 "startTime", (double)info->start_wall / MILLISECOND, "processType", 0,
			 "categories", list, "markerSchema", "symbolicated", true,
			 "sourceCodeIsNotOnSearchfox", true, "doesNotUseFrameImplementation", true);
}

static int compare_threads(const void *left, const void *right)
{
	const struct profile_context *const *a = left, *const *b = right;

	return COMPARE((*a)->pid, (*b)->pid) ?: COMPARE((*a)->tid, (*b)->tid);
}

void export_firefox(FILE *file, const struct profile *profile, const struct export_options *options)
{
	CLEANUP(tracks_deinit) struct tracks tracks = tracks_of(profile, TRACK_PER_THREAD);
	CLEANUP(writer_deinit) struct writer w = { .profile = profile };
	AUTO_VEC VEC(const struct profile_context *) threads = { 0 };
	AUTO_STREAM struct json_stream out = { .file = file };

	intern_profile(&w, options);
	tracks_split(&tracks);
	vec_for_each(who, &tracks.threads)
		vec_push(&threads, who);
	vec_sort(&threads, compare_threads);

	stream_raw(&out, "{\"meta\":");
	stream_value(&out, meta_json(profile), JSON_REAL_PRECISION(15));
	stream_raw(&out, ",\"libs\":[],\"pages\":[],\"counters\":[],\"threads\":[");
	for (size_t i = 0; i < threads.count; i++) {
		const struct profile_context *who = threads.items[i];

		stream_comma(&out, i);
		put_thread(&out, &w, who,
			   &tracks.samples_by_track.items[who - tracks.threads.items]);
	}
	stream_raw(&out, "]}\n");
}
