#include "export/pprof.h"

#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/naming.h"
#include "export/pprof_types.h"
#include "export/summary.h"
#include "export/totals.h"
#include "pprof.pb-c.h"
#include "profile/pool.h"
#include "profile/trie.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define OWN_LABELS 4
/* Past this many values of samples' labels, each is written without a search for a copy. */
#define REMEMBERED_VALUE_LIMIT 16384

typedef VEC(u8) byte_list;

/*
 * Protocol buffers that follow each other merge into one. So every sample, location and function
 * is packed as a profile of its own, straight into the compressor, and no message tree is built.
 * Likewise, the parts of a sample for its stack and for its context are packed only once.
 */
struct encoder {
	ProtobufCBuffer sink;
	byte_list plain, packed;
	z_stream zlib;

	const struct profile *profile;
	const struct export_options *options;
	const struct naming *naming; /* NULL for bare names */
	struct pprof_depth depth;
	struct pprof_types types;
	struct pool strings, functions, mappings;
	VEC(u32) string_indices; /* in the output, by the id in `strings` less 1 */
	u32 string_count, remembered_values;
	struct trie chains;	  /* the frames that share an address */
	struct hashmap locations; /* ids by chain */
	struct hashmap known;	  /* indices in the output, by the address of a profile's string */
	u32 *lone_locations;	  /* by frame, once it was a chain of its own */
	byte_list *labels;	  /* by context */
	u32 located;		  /* the stack with whose locations `sample` begins */
	size_t located_size;
	byte_list sample;
};

static void compress_plain(struct encoder *e, int flush)
{
	const size_t room = 1 << 16;

	e->zlib.next_in = e->plain.items;
	e->zlib.avail_in = e->plain.count;
	do {
		e->zlib.next_out = vec_extend(&e->packed, room);
		e->zlib.avail_out = room;
		deflate(&e->zlib, flush);
		e->packed.count -= e->zlib.avail_out;
	} while (!e->zlib.avail_out);
	e->plain.count = 0;
}

static void sink_append(ProtobufCBuffer *sink, size_t size, const u8 *data)
{
	struct encoder *e = (struct encoder *)sink;

	if (size)
		memcpy(vec_extend(&e->plain, size), data, size);
	if (e->plain.count >= 1 << 18)
		compress_plain(e, Z_NO_FLUSH);
}

/* Appends one element to a repeated field of the profile. */
#define EMIT(e, field, element)                                                                    \
	do {                                                                                       \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		__auto_type element_ = (element);                                                  \
                                                                                                   \
		part_.n_##field = 1;                                                               \
		part_.field = &element_;                                                           \
		pprof__profile__pack_to_buffer(&part_, &(e)->sink);                                \
	} while (0)

static u32 emit_string(struct encoder *e, char *clean)
{
	EMIT(e, strings, clean);
	return e->string_count++;
}

static s64 add_text(struct encoder *e, const char *text)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));
	u32 id = pool_add_string(&e->strings, clean);

	if (id > e->string_indices.count)
		vec_push(&e->string_indices, emit_string(e, clean));
	return e->string_indices.items[id - 1];
}

/* A label may have a new value in every sample, so only the first ones are remembered. */
static s64 add_label_value(struct encoder *e, const char *text)
{
	AUTO_FREE char *clean = NULL;
	u32 before = e->string_count;
	s64 index;

	if (e->remembered_values == REMEMBERED_VALUE_LIMIT) {
		clean = text_sanitize(xdup_string(text));
		return emit_string(e, clean);
	}
	index = add_text(e, text);
	e->remembered_values += e->string_count - before;
	return index;
}

/* The same, faster, for a string that stays where it is. */
static s64 add_lasting(struct encoder *e, const char *text)
{
	struct hashmap_entry *entry = hashmap_put(&e->known, (uintptr_t)text);

	if (!entry->value)
		entry->value = add_text(e, text);
	return entry->value;
}

/* pprof's views join functions by their names alone, so a namesake's name is its label. */
static u64 add_function(struct encoder *e, u32 id, const struct symbol *frame)
{
	s64 bare = add_lasting(e, *frame->name ? frame->name : "[unknown]");
	s64 key[] = { e->naming ? add_lasting(e, naming_label(e->naming, id)) : bare,
		      add_lasting(e, frame->file), frame->first_line };
	Pprof__Function function = PPROF__FUNCTION__INIT;
	u32 before = pool_count(&e->functions);

	function.id = pool_add(&e->functions, key, sizeof(key));
	function.name = key[0];
	function.system_name = key[0] == bare ? 0 : bare;
	function.file = key[1];
	function.start_line = key[2];
	if (function.id > before)
		EMIT(e, functions, &function);
	return function.id;
}

/* Every mapping claims its names, or pprof would look for the binaries. */
static u64 add_mapping(struct encoder *e, const char *module)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	u32 before = pool_count(&e->mappings);

	mapping.id = pool_add_string(&e->mappings, module);
	mapping.limit = ~0ULL;
	mapping.file = add_lasting(e, module);
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
	if (mapping.id > before)
		EMIT(e, mappings, &mapping);
	return mapping.id;
}

/* `chain` runs from the innermost inlined frame, at its root, to the physical one. */
static u64 add_location(struct encoder *e, u32 chain)
{
	struct hashmap_entry *entry = hashmap_put(&e->locations, chain);
	Pprof__Location location = PPROF__LOCATION__INIT;
	AUTO_VEC VEC(Pprof__Line) lines = { 0 };
	AUTO_VEC VEC(Pprof__Line *) order = { 0 };
	struct symbol physical;

	if (entry->value)
		return entry->value;
	physical = profile_frame(e->profile, trie_item(&e->chains, chain));
	for (; chain; chain = trie_parent(&e->chains, chain)) {
		u32 id = trie_item(&e->chains, chain);
		struct symbol frame = profile_frame(e->profile, id);
		Pprof__Line line = PPROF__LINE__INIT;

		line.function = add_function(e, id, &frame);
		line.line = frame.line;
		vec_push(&lines, line);
	}
	for (size_t i = lines.count; i--;)
		vec_push(&order, &lines.items[i]);
	location.id = entry->value = e->locations.count;
	location.mapping = add_mapping(e, physical.module);
	location.address = physical.address;
	location.n_lines = order.count;
	location.lines = order.items;
	EMIT(e, locations, &location);
	return location.id;
}

static void pack_part(const Pprof__Sample *part, byte_list *out)
{
	size_t size = pprof__sample__get_packed_size(part);

	if (size)
		pprof__sample__pack(part, vec_extend(out, size));
}

static void pack_locations(struct encoder *e, u32 stack, byte_list *out)
{
	Pprof__Sample part = PPROF__SAMPLE__INIT;
	AUTO_VEC VEC(uint64_t) locations = { 0 };
	u32 chain = 0;

	while (stack) {
		u32 id = profile_stack_frame(e->profile, stack);
		bool alone = !chain;
		struct symbol frame;

		stack = profile_stack_caller(e->profile, stack);
		if (alone && e->lone_locations[id]) {
			vec_push(&locations, e->lone_locations[id]);
			continue;
		}
		frame = profile_frame(e->profile, id);
		if (frame_is_shown(&frame, e->options))
			chain = trie_add(&e->chains, chain, id);
		if (!chain || (stack && frame.flags & SYMBOL_INLINED))
			continue;
		vec_push(&locations, add_location(e, chain));
		if (alone && !(frame.flags & SYMBOL_INLINED))
			e->lone_locations[id] = locations.items[locations.count - 1];
		chain = 0;
	}
	if (e->depth.limit && locations.count > e->depth.limit) {
		locations.count = e->depth.limit - 1;
		vec_push(&locations, add_location(e, trie_add(&e->chains, 0, e->depth.marker)));
	}
	part.n_locations = locations.count;
	part.locations = locations.items;
	pack_part(&part, out);
}

static void add_label(struct encoder *e, Pprof__Sample *sample, const char *key, const char *text,
		      s64 number)
{
	Pprof__Label *label = sample->labels[sample->n_labels];

	if (!*text && !number)
		return;
	pprof__label__init(label);
	label->key = add_lasting(e, key);
	label->text = add_lasting(e, text);
	label->number = number;
	sample->n_labels++;
}

static void pack_labels(struct encoder *e, u32 context, byte_list *out)
{
	struct profile_context who = profile_context(e->profile, context);
	Pprof__Label labels[PROFILE_LABEL_LIMIT + OWN_LABELS], *pointers[ARRAY_SIZE(labels)];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		pointers[i] = &labels[i];
	sample.labels = pointers;
	add_label(e, &sample, "process", who.process, 0);
	add_label(e, &sample, "thread", who.thread, 0);
	add_label(e, &sample, "pid", "", who.pid);
	add_label(e, &sample, "tid", "", who.tid);
	for (size_t i = 0; i < who.label_count; i++)
		add_label(e, &sample, who.labels[i].key, who.labels[i].value, 0);
	pack_part(&sample, out);
}

static void pack_label(Pprof__Label *label, byte_list *out)
{
	Pprof__Sample part = PPROF__SAMPLE__INIT;

	part.n_labels = 1;
	part.labels = &label;
	pack_part(&part, out);
}

/*
 * These are packed anew for each sample, and their strings do not stay where they are. An object's
 * `size` is a number, of which no server makes a series. pprof knows its unit by its key.
 */
static void pack_own_labels(struct encoder *e, const struct stack_total *total, u64 size,
			    byte_list *out)
{
	struct context_buffer buffer;
	struct profile_context who =
		profile_sample_context(e->profile, total->context, total->labels, &buffer);

	for (size_t i = profile_context(e->profile, total->context).label_count;
	     i < who.label_count; i++) {
		Pprof__Label label = PPROF__LABEL__INIT;

		if (!*who.labels[i].value)
			continue;
		label.key = add_text(e, who.labels[i].key);
		if (size && strcmp(who.labels[i].key, "bytes") == 0)
			label.number = (s64)size;
		else
			label.text = add_label_value(e, who.labels[i].value);
		pack_label(&label, out);
	}
}

/* A sampled object stands for as many of its size as make up its weight. */
static u64 count_of(const struct stack_total *total, u64 size)
{
	return size ? MAX((total->weight + size / 2) / size, 1) : total->samples;
}

static void add_sample(struct encoder *e, const struct stack_total *total)
{
	byte_list *labels = &e->labels[total->context];
	Pprof__PackedSample whole = PPROF__PACKED_SAMPLE__INIT;
	Pprof__Sample part = PPROF__SAMPLE__INIT;
	u64 size = pprof_is_memory(e->types.family)
			   ? sample_labels_number(total->labels, SAMPLE_LABEL_BYTES)
			   : 0;
	int64_t values[] = { count_of(total, size), total->weight };

	if (!labels->count)
		pack_labels(e, total->context, labels);
	if (total->stack != e->located) {
		e->sample.count = 0;
		pack_locations(e, total->stack, &e->sample);
		e->located = total->stack;
		e->located_size = e->sample.count;
	}
	e->sample.count = e->located_size;
	part.n_values = ARRAY_SIZE(values);
	part.values = values;
	pack_part(&part, &e->sample);
	if (labels->count)
		memcpy(vec_extend(&e->sample, labels->count), labels->items, labels->count);
	if (total->labels)
		pack_own_labels(e, total, size, &e->sample);
	whole.sample = (ProtobufCBinaryData){ e->sample.count, e->sample.items };
	pprof__packed_sample__pack_to_buffer(&whole, &e->sink);
}

static void add_header(struct encoder *e)
{
	const struct profile_info *info = profile_run(e->profile);
	AUTO_SUMMARY struct summary summary = summary_of(e->profile);
	AUTO_FREE char *line = summary_line(&summary);
	Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT;
	Pprof__ValueType period = PPROF__VALUE_TYPE__INIT, *types[] = { &count, &weight };
	Pprof__Profile header = PPROF__PROFILE__INIT;
	bool timed = strcmp(info->unit, "nanoseconds") == 0;
	int64_t comment = add_text(e, line);

	count.type = add_text(e, e->types.count);
	count.unit = add_text(e, "count");
	weight.type = add_text(e, e->types.weight);
	weight.unit = add_text(e, *info->unit ? info->unit : "count");
	period.type = add_text(e, e->types.period);
	period.unit = weight.unit;
	header.n_sample_types = ARRAY_SIZE(types);
	header.sample_types = types;
	header.time_nanos = info->start_wall;
	header.duration_nanos = info->end > info->start ? info->end - info->start : 0;
	/* Parca takes a profile for a gauge only if it has no duration. */
	if (e->types.family == PPROF_HELD) {
		header.time_nanos += header.duration_nanos;
		header.duration_nanos = 0;
	}
	if (pprof_is_memory(e->types.family))
		header.default_sample_type = weight.type;
	header.period_type = &period;
	header.period = timed && info->frequency ? SECOND / info->frequency : 1;
	header.n_comments = 1;
	header.comments = &comment;
	pprof__profile__pack_to_buffer(&header, &e->sink);
}

static void *allocate(void *arg UNUSED, unsigned int count, unsigned int size)
{
	return xcalloc(count, size);
}

static void *encode(const struct profile *profile, const struct export_options *options,
		    struct pprof_depth depth, size_t *size)
{
	static const struct export_options defaults;
	AUTO_VEC stack_totals totals = stack_totals_of(profile);
	AUTO_FREE u32 *lone_locations = xcalloc(profile_frame_count(profile) + 1, sizeof(u32));
	AUTO_FREE byte_list *labels = xcalloc(profile_context_count(profile) + 1, sizeof(*labels));
	AUTO(naming) struct naming *naming = options ? naming_create(profile, options) : NULL;
	struct encoder e = { .sink.append = sink_append,
			     .zlib.zalloc = allocate,
			     .lone_locations = lone_locations,
			     .labels = labels,
			     .profile = profile,
			     .naming = naming,
			     .depth = depth,
			     .types = pprof_types_of(profile, 0),
			     .options = options ?: &defaults };

	deflateInit2(&e.zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	trie_init(&e.chains);
	add_text(&e, ""); /* must have index 0 */
	add_header(&e);
	vec_for_each(total, &totals)
		add_sample(&e, total);
	compress_plain(&e, Z_FINISH);

	deflateEnd(&e.zlib);
	vec_free(&e.plain);
	vec_free(&e.sample);
	for (u32 id = 0; id <= profile_context_count(profile); id++)
		vec_free(&labels[id]);
	pool_deinit(&e.strings);
	vec_free(&e.string_indices);
	pool_deinit(&e.functions);
	pool_deinit(&e.mappings);
	trie_deinit(&e.chains);
	hashmap_deinit(&e.locations);
	hashmap_deinit(&e.known);
	*size = e.packed.count;
	return e.packed.items;
}

void *pprof_encode(const struct profile *profile, const struct export_options *options,
		   size_t *size)
{
	return encode(profile, options, (struct pprof_depth){ 0 }, size);
}

void *pprof_encode_to_depth(const struct profile *profile, struct pprof_depth depth, size_t *size)
{
	return encode(profile, NULL, depth, size);
}

void export_pprof(FILE *file, const struct profile *profile, const struct export_options *options)
{
	size_t size;
	AUTO_FREE void *data = pprof_encode(profile, options, &size);

	fwrite(data, 1, size, file);
}
