/* OTLP/HTTP with binary protobuf, as docs/specification.md of opentelemetry-proto has it. */
#include <zlib.h>

#include "agent/otlp.h"
#include "agent/protocol.h"
#include "agent/pyroscope.h"
#include "otlp.pb-c.h"

static const struct protocol protocol_otlp_pyroscope;

static void encode_within(const struct profile *profile, const series_list *list,
			  const struct backend_limits *limits, struct request *out)
{
	AUTO_FREE u8 *plain = otlp_encode(profile, list, limits, &out->inflated_size);
	z_stream stream = { .next_in = plain, .avail_in = out->inflated_size };
	const int gzip_window = MAX_WBITS + 16, memory_level = 8;

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort(); /* out of memory */
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = vec_extend(&out->body, stream.avail_out);
	deflate(&stream, Z_FINISH);
	out->body.count = stream.total_out;
	deflateEnd(&stream);
}

static bool takes_any_label(const char *key UNUSED)
{
	return true;
}

static void encode(const struct profile *profile, const series_list *list, struct request *out)
{
	encode_within(profile, list, &(struct backend_limits){ .takes_label = takes_any_label },
		      out);
}

/* It makes a series of each virtual thread, but users' queries may rely on that. */
static bool pyroscope_takes_label(const char *key)
{
	return pyroscope_limits.takes_label(key) || !strcmp(key, "virtual_thread");
}

static void encode_for_pyroscope(const struct profile *profile, const series_list *list,
				 struct request *out)
{
	encode_within(
		profile, list,
		&(struct backend_limits){ pyroscope_limits.depth, pyroscope_takes_label, false },
		out);
}

static void read_success(const struct reply *reply, struct outcome *out)
{
	Otlp__Response *response = otlp__response__unpack(NULL, reply->size, reply->body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;

	if (partial) {
		out->rejected_profiles = MAX(partial->rejected_profiles, 0);
		snprintf(out->reason, sizeof(out->reason), "%s", partial->error_message);
	}
	otlp__response__free_unpacked(response, NULL);
}

static void read_failure(const struct reply *reply, struct outcome *out)
{
	Otlp__Status *status = otlp__status__unpack(NULL, reply->size, reply->body);

	if (status && *status->message)
		snprintf(out->reason, sizeof(out->reason), "HTTP %ld: %s", reply->status,
			 status->message);
	otlp__status__free_unpacked(status, NULL);
}

static void judge_by_specification(const struct reply *reply, struct outcome *out)
{
	protocol_judge_http(reply, out);
	out->final = reply->status >= 400 && out->verdict != VERDICT_LATER &&
		     out->verdict != VERDICT_UNCONFIRMED;
	if (reply->status == 404)
		snprintf(out->reason, sizeof(out->reason),
			 "HTTP 404; a Collector needs a profiles pipeline, and the feature gate "
			 "service.profilesSupport");
	else if (!starts_with(reply->content_type, "application/x-protobuf"))
		return;
	else if (out->verdict == VERDICT_ACCEPTED)
		read_success(reply, out);
	else
		read_failure(reply, out);
}

/* Only Pyroscope objects to an empty request, which is how a probe finds it out. */
static bool is_pyroscope_objection(const struct reply *reply)
{
	return reply->status >= 400 &&
	       strstr((const char *)reply->body, "missing resource profiles");
}

static void judge(const struct reply *reply, struct outcome *out)
{
	judge_by_specification(reply, out);
	if (is_pyroscope_objection(reply))
		out->recognized = &protocol_otlp_pyroscope;
}

static void judge_for_pyroscope(const struct reply *reply, struct outcome *out)
{
	judge_by_specification(reply, out);
	if (!is_pyroscope_objection(reply))
		pyroscope_judge_error(reply, out);
}

#define OTLP_OVER_HTTP                                                                             \
	.name = "otlp", .path = "/v1development/profiles", .by_executable = true,                  \
	.headers = { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" }

const struct protocol protocol_otlp = {
	OTLP_OVER_HTTP,
	.encode = encode,
	.judge = judge,
};

/* Pyroscope's receiver stores resources in turn up to the first error, and ignores profile ids. */
static const struct protocol protocol_otlp_pyroscope = {
	OTLP_OVER_HTTP,
	.storing = STORES_EACH_SERIES,
	.keeps_copies = true,
	.encode = encode_for_pyroscope,
	.judge = judge_for_pyroscope,
};
