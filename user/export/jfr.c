/* A profile as a JDK Flight Recorder file, with an event for each sample. */
#include "base/clock.h"
#include "export/classes.h"
#include "export/jfr_format.h"
#include "export/measure.h"
#include "export/naming.h"
#include "export/stack_table.h"
#include "export/summary.h"
#include "export/tracks.h"
#include "profile/pool.h"
#include "profile/trie.h"

/* Readers hold a whole chunk in memory, and so does this writer. */
#define CHUNK_BYTES (32 << 20)
#define FIRST_SPARE_THREAD_KEY (1U << 30) /* above every tid */
#define STATE_RUNNABLE 1
#define UNKNOWN_INT ((u32)-1)
#define NO_REFERENCE 0
/* A recording has no signatures, and the JDK's tools cannot print a method without one. */
#define DESCRIPTOR "()V"
#define MARKER_CLASS "unspool" /* of frames that are no code, such as [stale] */

/* The JDK has the first four. The keys are async-profiler's, whose converter goes by key. */
enum frame_type {
	TYPE_INTERPRETED,
	TYPE_COMPILED,
	TYPE_INLINED,
	TYPE_NATIVE,
	TYPE_CPP,
	TYPE_KERNEL,
	TYPE_C1,
	TYPE_COUNT,
};

static const char *const frame_types[TYPE_COUNT] = {
	"Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled",
};

/* What JFR keeps of a frame. Frames that differ only in their addresses become one. */
struct frame {
	u32 method, line, type, is_truncation;
};

/* A key means the same in every chunk, but each chunk must define the keys that it uses. */
struct writer {
	const struct profile *profile;
	struct naming *naming;
	struct tracks tracks;
	struct pool symbols, frames;
	struct trie stacks; /* of ids of `frames`; a stack's key is its node */
	u32 *stack_nodes;   /* by the profile's stack */
	u32 *method_frames; /* by function: one of the profile's frames */
	u32 *thread_keys;   /* by track */
	struct jfr_chunk chunk;
	struct hashmap defined; /* by type and key, in this chunk */
	jfr_bytes fields;
};

static enum frame_type type_of(const struct symbol *frame)
{
	if (frame->language == LANGUAGE_KERNEL)
		return TYPE_KERNEL;
	if (!language_is_managed(frame->language))
		return TYPE_NATIVE;
	if (frame->flags & SYMBOL_INLINED)
		return TYPE_INLINED;
	if (frame->tier == TIER_INTERPRETED)
		return TYPE_INTERPRETED;
	if (frame->tier == TIER_BASELINE && frame->language == LANGUAGE_JAVA)
		return TYPE_C1;
	return frame->tier != TIER_NONE || frame->language == LANGUAGE_JIT ? TYPE_COMPILED
									   : TYPE_NATIVE;
}

/* The id in `frames`, or 0 for a frame that is not shown. */
static u32 add_frame(struct writer *w, u32 id)
{
	struct symbol symbol = profile_frame(w->profile, id);
	struct frame frame = { naming_function(w->naming, id), symbol.line ?: UNKNOWN_INT,
			       type_of(&symbol), !!(symbol.flags & SYMBOL_TRUNCATED) };

	if (!frame.method)
		return 0;
	w->method_frames[frame.method] = id;
	return pool_add(&w->frames, &frame, sizeof(frame));
}

static void add_stacks(struct writer *w)
{
	AUTO_FREE u32 *frames = xcalloc(profile_frame_count(w->profile) + 1, sizeof(u32));

	for (u32 id = 1; id <= profile_frame_count(w->profile); id++)
		frames[id] = add_frame(w, id);
	w->stack_nodes = stacks_merge(w->profile, frames, &w->stacks);
}

/* `jfr view` fails on a stack with no frames, so such a stack gets one that says so. */
static void fill_empty_stacks(struct writer *w)
{
	struct frame frame = { naming_function_count(w->naming) + 1, UNKNOWN_INT, TYPE_NATIVE,
			       false };
	u32 node = trie_add(&w->stacks, 0, pool_add(&w->frames, &frame, sizeof(frame)));

	for (u32 stack = 0; stack <= profile_stack_count(w->profile); stack++)
		w->stack_nodes[stack] = w->stack_nodes[stack] ?: node;
}

/* Some readers show a thread's key as its tid, so that is the key unless another has it. */
static void choose_thread_keys(struct writer *w)
{
	CLEANUP(hashmap_deinit) struct hashmap taken = { 0 };

	for (size_t track = 0; track < w->tracks.threads.count; track++) {
		u32 tid = w->tracks.threads.items[track].tid;
		bool is_free =
			tid && tid < FIRST_SPARE_THREAD_KEY && !hashmap_put(&taken, tid)->value++;

		w->thread_keys[track] = is_free ? tid : FIRST_SPARE_THREAD_KEY + track;
	}
}

/* The place for a constant's fields, or NULL if this chunk has defined it already. */
static jfr_bytes *define(struct writer *w, enum jfr_type type, u32 key)
{
	if (hashmap_put(&w->defined, (u64)type << 32 | key)->value++)
		return NULL;
	return jfr_add_constant(&w->chunk, type, key);
}

/* For the types that are one string. Like the functions that follow, it gives the key. */
static u32 use_text(struct writer *w, enum jfr_type type, u32 key, const char *text)
{
	jfr_bytes *out = define(w, type, key);

	if (out)
		jfr_put_string(out, text);
	return key;
}

/* An empty string has an encoding of its own, which async-profiler refuses in a symbol. */
static u32 use_symbol(struct writer *w, const char *text)
{
	text = *text ? text : "?";
	return use_text(w, JFR_SYMBOL, pool_add_string(&w->symbols, text), text);
}

static u32 use_class(struct writer *w, const char *name)
{
	const u64 loader = NO_REFERENCE, package = NO_REFERENCE, modifiers = 0;
	u32 key = use_symbol(w, name);
	jfr_bytes *out = define(w, JFR_CLASS, key);

	if (out)
		JFR_PUT(out, loader, key, package, modifiers);
	return key;
}

/*
 * Readers print CLASS.METHOD, so code without a Java class has its file or library in that place.
 * Moves `label` past a class that it begins with. The caller frees the result.
 */
static char *take_class(const struct symbol *frame, const char **label)
{
	const char *dot = frame->language == LANGUAGE_JAVA ? strrchr(frame->name, '.') : NULL;
	const char *place;

	if (dot && dot[1] && *frame->name != '[' && starts_with(*label, frame->name)) {
		char *class = xdup(frame->name, dot - frame->name);

		for (char *at = class; (at = strchr(at, '.'));)
			*at = '/';
		*label += dot + 1 - frame->name;
		return class;
	}
	place = basename(language_is_managed(frame->language) && *frame->file ? frame->file
									      : frame->module);
	place += strspn(place, "["); /* which would begin the name of an array's class */
	if (!*place)
		place = frame->language == LANGUAGE_NONE ? MARKER_CLASS
							 : language_name(frame->language);
	return xdup(place, strcspn(place, "]"));
}

static void put_method(struct writer *w, jfr_bytes *out, const char *class, const char *name)
{
	const u64 modifiers = 0, hidden = false; /* frames that are to be hidden never get here */
	u32 class_key = use_class(w, class), name_key = use_symbol(w, name);

	JFR_PUT(out, class_key, name_key, use_symbol(w, DESCRIPTOR), modifiers, hidden);
}

static u32 use_method(struct writer *w, u32 function)
{
	jfr_bytes *out = define(w, JFR_METHOD, function);

	if (out && function > naming_function_count(w->naming)) {
		put_method(w, out, MARKER_CLASS, "[no frames]");
	} else if (out) {
		struct symbol frame = profile_frame(w->profile, w->method_frames[function]);
		const char *label = naming_label(w->naming, w->method_frames[function]);
		AUTO_FREE char *class = take_class(&frame, &label);

		put_method(w, out, class, label);
	}
	return function;
}

/* "long[][]" becomes "[[J", and "java.lang.String" "java/lang/String". The caller frees it. */
static char *class_descriptor(const char *name)
{
	static const char *const primitives[] = { "Zboolean", "Bbyte", "Cchar",	 "Sshort",
						  "Iint",     "Jlong", "Ffloat", "Ddouble" };
	size_t length = strlen(name), depth = 0;
	AUTO_FREE char *element = NULL;
	AUTO_FREE char *brackets = xcalloc(length + 1, 1);

	for (; length > 2 && starts_with(name + length - 2, "[]"); length -= 2)
		brackets[depth++] = '[';
	/* Readers would take Go's "[]uint8" for a damaged descriptor. */
	element = xformat("%s%.*s", *name == '[' ? "type " : "", (int)length, name);
	for (char *at = element; (at = strchr(at, '.'));)
		*at = '/';
	for (size_t i = 0; depth && i < ARRAY_SIZE(primitives); i++) {
		if (strcmp(element, primitives[i] + 1) == 0)
			return xformat("%s%c", brackets, *primitives[i]);
	}
	return depth ? xformat("%sL%s;", brackets, element) : TAKE(element);
}

/* The class in which a stack ends. Readers want one for every allocation and throw. */
static u32 use_class_of(struct writer *w, u32 stack)
{
	u32 leaf = profile_stack_frame(w->profile, stack);
	bool is_native = !event_has_classes(profile_run(w->profile)->event);
	AUTO_FREE char *descriptor = NULL;

	if (!stack || !frame_is_class(w->profile, leaf))
		return use_class(w, is_native ? "native memory" : "unknown class");
	descriptor = class_descriptor(profile_frame(w->profile, leaf).name);
	return use_class(w, descriptor);
}

static const struct frame *frame_at(const struct writer *w, u32 node)
{
	return pool_get(&w->frames, trie_item(&w->stacks, node));
}

static u32 use_stack(struct writer *w, u32 stack)
{
	u32 leaf = w->stack_nodes[stack], depth = 0;
	jfr_bytes *out = define(w, JFR_STACK_TRACE, leaf);
	bool truncated = false;

	if (!out)
		return leaf;
	for (u32 node = leaf; node; node = trie_parent(&w->stacks, node), depth++)
		truncated |= frame_at(w, node)->is_truncation;
	JFR_PUT(out, truncated, depth);
	for (u32 node = leaf; node; node = trie_parent(&w->stacks, node)) {
		const struct frame *frame = frame_at(w, node);
		const u64 bytecode_index = 0;

		JFR_PUT(out, use_method(w, frame->method), frame->line, bytecode_index,
			frame->type);
	}
	return leaf;
}

/* JFR knows of one process, so each of ours is a thread group. */
static u32 use_process(struct writer *w, const struct profile_context *who)
{
	AUTO_FREE char *name =
		who->pid ? xformat("%s %u", who->process, who->pid) : xdup_string(who->process);
	u32 key = pool_add_string(&w->symbols, name);
	jfr_bytes *out = define(w, JFR_THREAD_GROUP, key);

	if (out) {
		jfr_put_number(out, NO_REFERENCE); /* its parent */
		jfr_put_string(out, name);
	}
	return key;
}

static u32 use_thread(struct writer *w, u32 track)
{
	const struct profile_context *who = &w->tracks.threads.items[track];
	const char *name = *who->thread ? who->thread : *who->process ? who->process : "all";
	jfr_bytes *out = define(w, JFR_THREAD, w->thread_keys[track]);

	if (out) {
		jfr_put_string(out, name);
		jfr_put_number(out, who->tid);
		/* Java's own name and id are unknown, and readers tell threads apart by these. */
		jfr_put_string(out, name);
		JFR_PUT(out, w->thread_keys[track], use_process(w, who));
	}
	return w->thread_keys[track];
}

static enum jfr_type event_type(const struct profile *profile)
{
	if (has_allocations_or_throws(profile))
		return measure_of(profile) == MEASURE_BYTES ? JFR_ALLOCATION_SAMPLE
							    : JFR_EXCEPTION_THROW;
	switch (measure_of(profile)) {
	case MEASURE_SAMPLES:
		return JFR_EXECUTION_SAMPLE;
	case MEASURE_TIME:
		if (strcmp(profile_run(profile)->event, "lock") == 0)
			return JFR_LOCK_WAIT;
		return strcmp(profile_run(profile)->event, "wall") == 0 ? JFR_WALL_CLOCK
									: JFR_OFF_CPU;
	default:
		return JFR_COUNT;
	}
}

static u64 ticks_at(const struct writer *w, u64 time)
{
	return time - MIN(time, profile_run(w->profile)->start);
}

static void put_sample(struct writer *w, enum jfr_type type, const struct profile_sample *sample)
{
	u64 start = ticks_at(w, sample->time);
	u32 thread = use_thread(w, w->tracks.of_context[sample->context]);
	u32 stack = use_stack(w, stack_without_class(w->profile, sample->stack));
	const u64 no_duration = 0, no_message = 0;

	if (type == JFR_EXECUTION_SAMPLE)
		JFR_PUT(&w->fields, start, thread, stack,
			use_text(w, JFR_THREAD_STATE, STATE_RUNNABLE, "STATE_RUNNABLE"));
	else if (type == JFR_COUNT)
		JFR_PUT(&w->fields, start, thread, stack, sample->weight);
	else if (type == JFR_ALLOCATION_SAMPLE)
		JFR_PUT(&w->fields, start, thread, stack, use_class_of(w, sample->stack),
			sample->weight);
	else if (type == JFR_EXCEPTION_THROW)
		JFR_PUT(&w->fields, start, no_duration, thread, stack, no_message,
			use_class_of(w, sample->stack));
	else
		JFR_PUT(&w->fields, start, sample->weight, thread, stack);
	jfr_put_record(&w->chunk.events, type, &w->fields);
}

static void put_setting(struct writer *w, enum jfr_type event, const char *name, const char *value)
{
	JFR_PUT(&w->fields, w->chunk.start, event);
	jfr_put_string(&w->fields, name);
	jfr_put_string(&w->fields, value);
	jfr_put_record(&w->chunk.events, JFR_ACTIVE_SETTING, &w->fields);
}

/* A reader turns CPU samples into time by the period among the settings. */
static void begin_chunk(struct writer *w, u64 start)
{
	u32 frequency = profile_run(w->profile)->frequency;

	w->chunk.start = start;
	hashmap_deinit(&w->defined);
	for (u32 type = 0; type < TYPE_COUNT; type++)
		use_text(w, JFR_FRAME_TYPE, type, frame_types[type]);
	put_setting(w, event_type(w->profile), "enabled", "true");
	if (event_type(w->profile) == JFR_EXECUTION_SAMPLE && frequency) {
		AUTO_FREE char *period = xformat("%llu ns", SECOND / frequency);

		put_setting(w, JFR_EXECUTION_SAMPLE, "period", period);
	}
}

static void end_chunk(struct writer *w, FILE *file, u64 end)
{
	w->chunk.end = MAX(end, w->chunk.start);
	jfr_write_chunk(file, &w->chunk);
}

static void put_run(struct writer *w)
{
	const struct profile_info *info = profile_run(w->profile);
	AUTO_SUMMARY struct summary summary = summary_of(w->profile);

	JFR_PUT(&w->fields, 0, ticks_at(w, info->end));
	jfr_put_string(&w->fields, info->target);
	jfr_put_string(&w->fields, info->event);
	jfr_put_string(&w->fields, info->unit);
	JFR_PUT(&w->fields, summary.samples, summary.complete, info->lost);
	jfr_put_record(&w->chunk.events, JFR_RUN, &w->fields);
}

static void write_chunks(struct writer *w, FILE *file)
{
	enum jfr_type type = event_type(w->profile);

	w->chunk.run_start = profile_run(w->profile)->start_wall;
	w->chunk.has_allocations_or_throws = has_allocations_or_throws(w->profile);
	begin_chunk(w, 0);
	put_run(w);
	vec_for_each(sample, &w->tracks.samples) {
		if (w->chunk.events.count + w->chunk.pools[JFR_STACK_TRACE].count > CHUNK_BYTES) {
			end_chunk(w, file, ticks_at(w, (*sample)->time));
			begin_chunk(w, w->chunk.end);
		}
		put_sample(w, type, *sample);
	}
	end_chunk(w, file, ticks_at(w, profile_run(w->profile)->end));
}

void export_jfr(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(profile, options);
	struct writer w = {
		.profile = profile,
		.naming = naming,
		.tracks = tracks_of(profile, TRACK_PER_PROGRAM),
		.method_frames = xcalloc(naming_function_count(naming) + 1, sizeof(u32)),
	};

	w.thread_keys = xcalloc(w.tracks.threads.count, sizeof(u32));
	trie_init(&w.stacks);
	add_stacks(&w);
	fill_empty_stacks(&w);
	choose_thread_keys(&w);
	write_chunks(&w, file);

	tracks_deinit(&w.tracks);
	pool_deinit(&w.symbols);
	pool_deinit(&w.frames);
	trie_deinit(&w.stacks);
	free(w.stack_nodes);
	free(w.method_frames);
	free(w.thread_keys);
	hashmap_deinit(&w.defined);
	vec_free(&w.fields);
}
