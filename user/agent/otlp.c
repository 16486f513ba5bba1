#include "agent/otlp.h"

#include <xxhash.h>

#include "agent/pyroscope.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/pprof_types.h"
#include "otlp.pb-c.h"
#include "profile/pool.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

static const char *const thread_keys[] = { "process.pid", "thread.id", "thread.name" };

typedef VEC(ProtobufCBinaryData) blob_list;

/* Index 0 of every table is the zero value, so a pool's ids are the indices. */
struct encoder {
	const struct profile *profile;
	struct pool mappings, locations, functions, strings, attributes, stacks, links;
	u32 *location_of_frame, *index_of_stack;
	const struct backend_limits *limits;
	VEC(s32) path;
};

static ProtobufCBinaryData pack(const ProtobufCMessage *message)
{
	ProtobufCBinaryData blob = { .len = protobuf_c_message_get_packed_size(message) };

	blob.data = xcalloc(blob.len + 1, 1);
	protobuf_c_message_pack(message, blob.data);
	return blob;
}

static void free_blobs(blob_list *blobs)
{
	vec_for_each(blob, blobs)
		free(blob->data);
	vec_free(blobs);
}

static s32 intern(struct pool *table, const ProtobufCMessage *message)
{
	ProtobufCBinaryData blob = pack(message);
	AUTO_FREE void *data = blob.data;

	return blob.len ? (s32)pool_add(table, data, blob.len) : 0;
}

/* Receivers refuse a whole request for one string that is not UTF-8. */
static s32 intern_string(struct encoder *encoder, const char *text)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));

	return *clean ? (s32)pool_add_string(&encoder->strings, clean) : 0;
}

/* A number, unless there is `text`. */
static s32 intern_attribute(struct encoder *encoder, const char *key, const char *text, u32 number)
{
	AUTO_FREE char *clean = text ? text_sanitize(xdup_string(text)) : NULL;
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value.text = clean;
	else
		value.number = number;
	attribute.key = intern_string(encoder, key);
	attribute.value = &value;
	return intern(&encoder->attributes, &attribute.base);
}

static s32 intern_location(struct encoder *encoder, const struct symbol *frame)
{
	static const char *const types[LANGUAGE_COUNT] = {
		[LANGUAGE_NATIVE] = "native",	[LANGUAGE_KERNEL] = "kernel",
		[LANGUAGE_JAVA] = "jvm",	[LANGUAGE_PYTHON] = "cpython",
		[LANGUAGE_JAVASCRIPT] = "v8js", [LANGUAGE_RUBY] = "ruby",
	};
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Function function = OTLP__FUNCTION__INIT;
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	Otlp__Line line = OTLP__LINE__INIT;
	s32 type;

	function.name = intern_string(encoder, frame->name);
	function.filename = intern_string(encoder, frame->file);
	line.function = intern(&encoder->functions, &function.base);
	line.line = frame->line;
	mapping.filename = intern_string(encoder, frame->module);
	location.mapping = intern(&encoder->mappings, &mapping.base);
	location.line = &line;
	if (frame->language < LANGUAGE_COUNT && types[frame->language]) {
		type = intern_attribute(encoder, "profile.frame.type", types[frame->language], 0);
		location.attributes = &type;
		location.n_attributes = 1;
	}
	return intern(&encoder->locations, &location.base);
}

static s32 intern_stack(struct encoder *encoder, u32 leaf)
{
	Otlp__Stack message = OTLP__STACK__INIT;

	if (encoder->index_of_stack[leaf])
		return (s32)encoder->index_of_stack[leaf];
	encoder->path.count = 0;
	for (u32 stack = leaf; stack; stack = profile_stack_caller(encoder->profile, stack)) {
		u32 id = profile_stack_frame(encoder->profile, stack);
		struct symbol frame = profile_frame(encoder->profile, id);

		if (frame.flags & SYMBOL_HIDDEN)
			continue;
		if (!encoder->location_of_frame[id])
			encoder->location_of_frame[id] = intern_location(encoder, &frame);
		vec_push(&encoder->path, (s32)encoder->location_of_frame[id]);
	}
	if (encoder->limits->depth && encoder->path.count > encoder->limits->depth) {
		encoder->path.count = encoder->limits->depth - 1;
		vec_push(&encoder->path, intern_location(encoder, &pyroscope_depth_marker));
	}
	message.locations = encoder->path.items;
	message.n_locations = encoder->path.count;
	encoder->index_of_stack[leaf] = intern(&encoder->stacks, &message.base);
	return (s32)encoder->index_of_stack[leaf];
}

/* OpenTelemetry's semantic conventions. */
static const char *attribute_key(const struct series *resource, const char *key)
{
	static const struct {
		const char *ours, *anywhere, *in_pod;
	} keys[] = {
		{ "node", "host.name", NULL },
		{ "namespace", "k8s.namespace.name", NULL },
		{ "pod", "k8s.pod.name", NULL },
		{ "container", "container.name", "k8s.container.name" },
		{ "container_id", "container.id", NULL },
		{ "image", "container.image.name", NULL },
		{ "service", "service.name", NULL },
		{ "process", "process.executable.name", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(key, keys[i].ours))
			return keys[i].in_pod && series_label(resource, "pod") ? keys[i].in_pod
									       : keys[i].anywhere;
	return key;
}

static void add_resource_attribute(blob_list *attributes, const char *key, const char *text)
{
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = (char *)text;
	pair.key = (char *)key;
	pair.value = &value;
	vec_push(attributes, pack(&pair.base));
}

static blob_list resource_attributes(const struct series *resource)
{
	const char *node = series_label(resource, "node");
	blob_list attributes = { 0 };

	for (size_t i = 0; i < resource->labels.count; i++)
		add_resource_attribute(&attributes,
				       attribute_key(resource, resource->labels.items[i].key),
				       resource->labels.items[i].value);
	if (node && series_label(resource, "pod"))
		add_resource_attribute(&attributes, "k8s.node.name", node);
	return attributes;
}

/* False unless `text` is exactly so many bytes in hexadecimal, and not all of them are zero. */
static bool parse_id(const char *text, ProtobufCBinaryData *id)
{
	if (!text || strlen(text) != 2 * id->len || text[strspn(text, "0123456789abcdefABCDEF")] ||
	    !text[strspn(text, "0")])
		return false;
	for (size_t i = 0; i < id->len; i++)
		id->data[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	return true;
}

/* 0 unless the sample has both ids. Go's tracers give them as labels of text. */
static s32 intern_link(struct encoder *encoder, const struct profile_context *context)
{
	u8 trace_id[TRACE_ID_SIZE], span_id[SPAN_ID_SIZE];
	Otlp__Link link = OTLP__LINK__INIT;

	link.trace_id = (ProtobufCBinaryData){ sizeof(trace_id), trace_id };
	link.span_id = (ProtobufCBinaryData){ sizeof(span_id), span_id };
	if (!parse_id(profile_label(context, "trace_id"), &link.trace_id) ||
	    !parse_id(profile_label(context, "span_id"), &link.span_id))
		return 0;
	return intern(&encoder->links, &link.base);
}

/* Whether the resource, the thread or a link tells this, so that no label may say otherwise. */
static bool is_told_elsewhere(const struct series *resource, const char *key, bool has_link)
{
	vec_for_each(label, &resource->labels) {
		if (!strcmp(key, label->key) || !strcmp(key, attribute_key(resource, label->key)))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(thread_keys); i++) {
		if (!strcmp(key, thread_keys[i]))
			return true;
	}
	return has_link && (!strcmp(key, "trace_id") || !strcmp(key, "span_id"));
}

static bool is_no_size(const char *key)
{
	return strcmp(key, "bytes") != 0;
}

/* Objects have sizes without number, and a Pyroscope behind a Collector makes a series of each. */
static const u8 *labels_of(const struct profile_sample *sample, struct sample_labels *room)
{
	if (!sample_labels_number(sample->labels, SAMPLE_LABEL_BYTES))
		return sample->labels;
	sample_labels_add_some(room, sample->labels, is_no_size);
	return room->packed;
}

static ProtobufCBinaryData pack_sample(struct encoder *encoder, const struct series *resource,
				       s32 stack, const struct profile_sample *source,
				       int64_t value)
{
	struct sample_labels room = { 0 };
	struct context_buffer buffer;
	struct profile_context context = profile_sample_context(encoder->profile, source->context,
								labels_of(source, &room), &buffer);
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	size_t first_own = profile_context(encoder->profile, source->context).label_count,
	       count = 0;
	s32 attributes[ARRAY_SIZE(thread_keys) + ARRAY_SIZE(buffer.labels)];

	if (encoder->limits->takes_label("trace_id"))
		sample.link = intern_link(encoder, &context);
	attributes[count++] = intern_attribute(encoder, thread_keys[0], NULL, context.pid);
	attributes[count++] = intern_attribute(encoder, thread_keys[1], NULL, context.tid);
	attributes[count++] = intern_attribute(encoder, thread_keys[2], context.thread, 0);
	for (size_t i = 0; i < context.label_count; i++) {
		const struct label *label = &context.labels[i];

		if (!is_told_elsewhere(resource, label->key, sample.link) &&
		    (i < first_own || encoder->limits->takes_label(label->key)))
			attributes[count++] =
				intern_attribute(encoder, label->key, label->value, 0);
	}
	sample.stack = stack;
	sample.attributes = attributes;
	sample.n_attributes = count;
	sample.values = &value;
	sample.n_values = 1;
	return pack(&sample.base);
}

/* The samples that differ only in their time, and in the size of their objects. */
struct total {
	const struct profile_sample *first;
	s32 stack;
	u64 value;
};

/* One total for each stack, thread and labels, with no timestamps: Pyroscope reads this shape too.
 */
static blob_list resource_samples(struct encoder *encoder, const struct series *resource)
{
	CLEANUP(pool_deinit) struct pool keys = { 0 };
	AUTO_VEC VEC(struct total) totals = { 0 };
	bool on_cpu = pprof_types_of(encoder->profile, resource->event).family == PPROF_CPU;
	blob_list samples = { 0 };

	vec_for_each(sample, &resource->samples) {
		struct sample_labels room = { 0 };
		const u8 *labels = labels_of(sample, &room);
		size_t label_size = sample_labels_size(labels);
		struct {
			s32 stack;
			u32 context;
			u8 labels[SAMPLE_LABELS_SIZE];
		} key = { .stack = intern_stack(encoder, sample->stack),
			  .context = sample->context };
		u32 id;

		if (label_size)
			memcpy(key.labels, labels, label_size);
		id = pool_add(&keys, &key, sizeof(key) - sizeof(key.labels) + label_size);
		if (id > totals.count)
			vec_push(&totals, { sample, key.stack, 0 });
		totals.items[id - 1].value += on_cpu ? 1 : sample->weight;
	}
	vec_for_each(total, &totals)
		vec_push(&samples, pack_sample(encoder, resource, total->stack, total->first,
					       (int64_t)total->value));
	return samples;
}

/* A request that is sent again has the same ids, by which a receiver can drop it. */
static XXH128_hash_t profile_id(const struct series *resource)
{
	const size_t size = offsetof(struct profile_sample, labels); /* an address would differ */
	AUTO_VEC VEC(u8) bytes = { 0 };

	vec_for_each(sample, &resource->samples)
		memcpy(vec_extend(&bytes, size), sample, size);
	return XXH3_128bits_withSeed(bytes.items, bytes.count, resource->start_wall);
}

static void set_type(struct encoder *encoder, Otlp__ValueType *out, const char *type,
		     const char *unit)
{
	out->type = intern_string(encoder, type);
	out->unit = intern_string(encoder, unit);
}

/* Pyroscope names a profile by its period type, and knows off_cpu only if that has none. */
static void describe_event(struct encoder *encoder, const struct series *resource,
			   Otlp__Profile *message)
{
	struct profile_event event = profile_event(encoder->profile, resource->event);
	struct pprof_types types = pprof_types_of(encoder->profile, resource->event);
	bool timed = !strcmp(event.unit, "nanoseconds") && event.frequency;

	message->time_unix_nano = resource->start_wall;
	if (types.family == PPROF_HELD)
		message->time_unix_nano += resource->duration;
	else
		message->duration_nano = resource->duration;
	if (types.family == PPROF_CPU)
		set_type(encoder, message->sample_type, types.count, "count");
	else
		set_type(encoder, message->sample_type, types.weight, event.unit);
	if (!strcmp(event.name, "off-cpu"))
		return;
	set_type(encoder, message->period_type, types.period, event.unit);
	message->period = timed ? (int64_t)(SECOND / event.frequency) : 1;
}

static ProtobufCBinaryData pack_resource(struct encoder *encoder, const struct series *resource)
{
	CLEANUP(free_blobs) blob_list attributes = resource_attributes(resource);
	CLEANUP(free_blobs) blob_list samples = resource_samples(encoder, resource);
	Otlp__ValueType sample_type = OTLP__VALUE_TYPE__INIT, period_type = OTLP__VALUE_TYPE__INIT;
	Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
	Otlp__Resource owner = OTLP__RESOURCE__INIT;
	Otlp__Profile profile = OTLP__PROFILE__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	XXH128_hash_t id = profile_id(resource);

	profile.sample_type = &sample_type;
	profile.period_type = &period_type;
	describe_event(encoder, resource, &profile);
	profile.samples = samples.items;
	profile.n_samples = samples.count;
	profile.profile_id = (ProtobufCBinaryData){ sizeof(id), (u8 *)&id };
	scope.name = "unspool";
	scope.version = UNSPOOL_VERSION;
	scoped.scope = &scope;
	scoped.profile = &profile;
	owner.attributes = attributes.items;
	owner.n_attributes = attributes.count;
	message.resource = &owner;
	message.scope_profiles = &scoped;
	return pack(&message.base);
}

/* The zero value and then the entries, which stay the pool's. The caller frees the array. */
static ProtobufCBinaryData *table_of(struct pool *pool, size_t *count)
{
	ProtobufCBinaryData *table = xcalloc(pool_count(pool) + 1, sizeof(*table));

	table[0].data = (u8 *)"";
	for (u32 id = 1; id <= pool_count(pool); id++)
		table[id] = (ProtobufCBinaryData){ pool_size(pool, id), (u8 *)pool_get(pool, id) };
	*count = pool_count(pool) + 1;
	return table;
}

static ProtobufCBinaryData pack_request(struct encoder *encoder, const blob_list *resources)
{
	Otlp__Dictionary tables = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__Link no_link = OTLP__LINK__INIT;
	u8 zeroes[TRACE_ID_SIZE] = { 0 };
	ProtobufCBinaryData link, packed;

	no_link.trace_id = (ProtobufCBinaryData){ TRACE_ID_SIZE, zeroes };
	no_link.span_id = (ProtobufCBinaryData){ SPAN_ID_SIZE, zeroes };
	link = pack(&no_link.base);
	tables.links = table_of(&encoder->links, &tables.n_links);
	tables.links[0] = link;
	tables.mappings = table_of(&encoder->mappings, &tables.n_mappings);
	tables.locations = table_of(&encoder->locations, &tables.n_locations);
	tables.functions = table_of(&encoder->functions, &tables.n_functions);
	tables.strings = table_of(&encoder->strings, &tables.n_strings);
	tables.attributes = table_of(&encoder->attributes, &tables.n_attributes);
	tables.stacks = table_of(&encoder->stacks, &tables.n_stacks);
	request.dictionary = &tables;
	request.resource_profiles = resources->items;
	request.n_resource_profiles = resources->count;
	packed = pack(&request.base);
	free(link.data);
	free(tables.links);
	free(tables.mappings);
	free(tables.locations);
	free(tables.functions);
	free(tables.strings);
	free(tables.attributes);
	free(tables.stacks);
	return packed;
}

static void encoder_deinit(struct encoder *encoder)
{
	pool_deinit(&encoder->mappings);
	pool_deinit(&encoder->locations);
	pool_deinit(&encoder->functions);
	pool_deinit(&encoder->strings);
	pool_deinit(&encoder->attributes);
	pool_deinit(&encoder->stacks);
	pool_deinit(&encoder->links);
	free(encoder->location_of_frame);
	free(encoder->index_of_stack);
	vec_free(&encoder->path);
}

void *otlp_encode(const struct profile *profile, const series_list *list,
		  const struct backend_limits *limits, size_t *size)
{
	CLEANUP(encoder_deinit)
	struct encoder encoder = { .profile = profile, .limits = limits };
	CLEANUP(free_blobs) blob_list packed = { 0 };
	ProtobufCBinaryData request;

	encoder.location_of_frame = xcalloc(profile_frame_count(profile) + 1, sizeof(u32));
	encoder.index_of_stack = xcalloc(profile_stack_count(profile) + 1, sizeof(u32));
	vec_for_each(series, list)
		vec_push(&packed, pack_resource(&encoder, series));
	request = pack_request(&encoder, &packed);
	*size = request.len;
	return request.data;
}
