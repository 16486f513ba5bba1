#include "agent/pyroscope.h"

/* By default it cuts deeper stacks at their leaf, and says nothing. */
#define DEPTH_LIMIT 1000

const struct symbol pyroscope_depth_marker = {
	.name = "[truncated: depth limit]",
	.file = "",
	.module = "",
	.language = LANGUAGE_NONE,
	.flags = SYMBOL_TRUNCATED,
};

/* It makes a series of each value of every label but `span_id`, and `gil` has only three. */
static bool takes_label(const char *key)
{
	return !strcmp(key, "gil") || !strcmp(key, "span_id");
}

const struct backend_limits pyroscope_limits = { DEPTH_LIMIT, takes_label, false };

/* One error comes with different statuses, by release and by protocol, but keeps its words. */
void pyroscope_judge_error(const struct reply *reply, struct outcome *out)
{
	/* From pkg/validation/validate.go and pkg/distributor/distributor.go of Pyroscope 2.0. */
	static const struct {
		const char *words;
		enum verdict verdict;
	} errors[] = {
		{ "size exceeds limit", VERDICT_TOO_LARGE },
		{ "exceeds the size limit", VERDICT_TOO_LARGE },
		{ "exceeds the samples count limit", VERDICT_TOO_LARGE },
		/* This lasts until other series end, and old samples would take their places. */
		{ "active series limit exceeded", VERDICT_REJECTED },
		{ "invalid_argument", VERDICT_REJECTED },
		{ "deadline_exceeded", VERDICT_UNCONFIRMED },
	};

	if (reply->status != 400 && reply->status != 429 && reply->status != 500)
		return;
	/* The rate limit, or a component behind the distributor that restarts. */
	if (reply->status != 400)
		out->verdict = VERDICT_PUT_OFF;
	out->final = false;
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		if (strstr((const char *)reply->body, errors[i].words)) {
			out->verdict = errors[i].verdict;
			return;
		}
	}
}
