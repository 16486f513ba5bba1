/* The back ends that take one pprof a series: Pyroscope over Connect, and Parca over gRPC. */
#include <arpa/inet.h>

#include "agent/protocol.h"
#include "agent/pyroscope.h"
#include "base/cursor.h"
#include "export/pprof.h"
#include "export/pprof_types.h"
#include "push.pb-c.h"

#define SERIES_LABEL_LIMIT (EXTRA_LABEL_LIMIT + 12)

struct packed_series {
	Push__Label labels[SERIES_LABEL_LIMIT], *pointers[SERIES_LABEL_LIMIT];
	size_t label_count;
	Push__Sample sample;
};

static void add_label(struct packed_series *series, const char *name, const char *value)
{
	Push__Label *label = &series->labels[series->label_count];

	push__label__init(label);
	label->name = (char *)name;
	label->value = (char *)value;
	series->pointers[series->label_count++] = label;
}

/* Both make a series of every label of text in a pprof, so pids and threads go. */
static ProtobufCBinaryData pprof_of(const struct profile *whole, const struct series *series,
				    const struct backend_limits *limits)
{
	AUTO(profile) struct profile *part = profile_create();
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(part, whole);
	struct pprof_depth depth = { limits->depth,
				     profile_add_frame(part, &pyroscope_depth_marker) };
	struct profile_info *info = profile_info(part);
	struct profile_event event = profile_event(whole, series->event);
	ProtobufCBinaryData pprof;

	*info = *profile_run(whole);
	info->later_event_count = 0;
	profile_set_event(part, 0, &event);
	if (!limits->adds_gauges_by_time || pprof_types_of(part, 0).family != PPROF_HELD) {
		info->start_wall = series->start_wall;
		info->end = info->start + series->duration;
	}
	for (size_t i = 0; i < series->samples.count; i++) {
		struct profile_sample sample = series->samples.items[i];
		u64 size = sample_labels_number(sample.labels, SAMPLE_LABEL_BYTES);
		struct sample_labels labels = { 0 };

		if (size)
			sample_labels_add_number(&labels, SAMPLE_LABEL_BYTES, size);
		sample_labels_add_some(&labels, sample.labels, limits->takes_label);
		sample.stack = profile_copy_stack(copier, sample.stack);
		sample.context = sample.event = 0;
		sample.labels = labels.packed;
		profile_add_sample(part, &sample);
	}
	pprof.data = pprof_encode_to_depth(part, depth, &pprof.len);
	return pprof;
}

/* A gzip stream ends with the size of its content. */
static size_t inflated_size(ProtobufCBinaryData gzip)
{
	return uint_at(gzip.data, gzip.len, gzip.len - sizeof(u32), sizeof(u32));
}

static void append(struct request *request, const ProtobufCMessage *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);

	protobuf_c_message_pack(message, vec_extend(&request->body, size));
}

/* Requests that follow each other parse as one, with all their series. */
static void encode_each(const struct profile *profile, const series_list *list,
			const struct backend_limits *limits,
			void (*add)(struct packed_series *series, struct request *out),
			struct request *out)
{
	vec_for_each(series, list) {
		struct packed_series packed = { .sample = PUSH__SAMPLE__INIT };
		struct pprof_types types = pprof_types_of(profile, series->event);

		add_label(&packed, "__name__", types.profile);
		vec_for_each(label, &series->labels) {
			const char *key = label->key;

			add_label(&packed, strcmp(key, "service") ? key : "service_name",
				  label->value);
		}
		packed.sample.pprof = pprof_of(profile, series, limits);
		out->inflated_size += inflated_size(packed.sample.pprof);
		add(&packed, out);
		free(packed.sample.pprof.data);
	}
}

static void add_for_pyroscope(struct packed_series *packed, struct request *out)
{
	Push__PyroscopeRequest request = PUSH__PYROSCOPE_REQUEST__INIT;
	Push__PyroscopeSeries series = PUSH__PYROSCOPE_SERIES__INIT;

	add_label(packed, "__delta__", "false"); /* the values are not running totals */
	series.labels = packed->pointers;
	series.n_labels = packed->label_count;
	series.sample = &packed->sample;
	request.series = &series;
	append(out, &request.base);
}

static void encode_pyroscope(const struct profile *profile, const series_list *list,
			     struct request *out)
{
	encode_each(profile, list, &pyroscope_limits, add_for_pyroscope, out);
}

static void judge_pyroscope(const struct reply *reply, struct outcome *out)
{
	protocol_judge_http(reply, out);
	pyroscope_judge_error(reply, out);
}

const struct protocol protocol_pyroscope = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = { "Content-Type: application/proto", "Connect-Protocol-Version: 1" },
	.storing = STORES_EACH_SERIES,
	.keeps_copies = true,
	.encode = encode_pyroscope,
	.judge = judge_pyroscope,
};

static void add_for_parca(struct packed_series *packed, struct request *out)
{
	Push__ParcaRequest request = PUSH__PARCA_REQUEST__INIT;
	Push__ParcaSeries series = PUSH__PARCA_SERIES__INIT;
	Push__ParcaLabels labels = PUSH__PARCA_LABELS__INIT;

	labels.labels = packed->pointers;
	labels.n_labels = packed->label_count;
	series.labels = &labels;
	series.sample = &packed->sample;
	request.series = &series;
	request.normalized = true;
	append(out, &request.base);
}

static bool has_few_values(const char *key)
{
	return !strcmp(key, "gil");
}

/* A gRPC message follows a byte for compression and its size, big-endian. */
static void encode_parca(const struct profile *profile, const series_list *list,
			 struct request *out)
{
	u32 size;

	vec_extend(&out->body, 1 + sizeof(size));
	encode_each(profile, list, &(struct backend_limits){ 0, has_few_values, true },
		    add_for_parca, out);
	size = htonl(out->body.count - 1 - sizeof(size));
	memcpy(out->body.items + 1, &size, sizeof(size));
}

static enum verdict verdict_of_grpc(const char *status, const char *message)
{
	static const struct {
		const char *status;
		enum verdict verdict;
	} verdicts[] = {
		{ "0", VERDICT_ACCEPTED },    /* OK */
		{ "1", VERDICT_LATER },	      /* CANCELLED */
		{ "4", VERDICT_UNCONFIRMED }, /* DEADLINE_EXCEEDED */
		{ "7", VERDICT_REFUSED },     /* PERMISSION_DENIED */
		{ "8", VERDICT_LATER },	      /* RESOURCE_EXHAUSTED */
		{ "10", VERDICT_LATER },      /* ABORTED */
		{ "12", VERDICT_REFUSED },    /* UNIMPLEMENTED */
		{ "14", VERDICT_LATER },      /* UNAVAILABLE */
		{ "16", VERDICT_REFUSED },    /* UNAUTHENTICATED */
	};

	if (!strcmp(status, "8") && strcasestr(message, "larger than max"))
		return VERDICT_TOO_LARGE;
	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
		if (!strcmp(status, verdicts[i].status))
			return verdicts[i].verdict;
	return VERDICT_REJECTED;
}

static void judge_parca(const struct reply *reply, struct outcome *out)
{
	const char *message = reply->grpc_message ?: "";

	protocol_judge_http(reply, out);
	if (out->verdict != VERDICT_ACCEPTED)
		return;
	out->verdict =
		reply->grpc_status ? verdict_of_grpc(reply->grpc_status, message) : VERDICT_REFUSED;
	if (out->verdict != VERDICT_ACCEPTED)
		snprintf(out->reason, sizeof(out->reason), "gRPC status %s: %s",
			 reply->grpc_status ?: "missing", message);
}

const struct protocol protocol_parca = {
	.name = "parca",
	.path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
	.headers = { "Content-Type: application/grpc", "TE: trailers" },
	.grpc = true,
	.storing = STORES_ALL_OR_NONE,
	.keeps_copies = true,
	.encode = encode_parca,
	.judge = judge_parca,
};
