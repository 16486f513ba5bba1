#include "agent/protocol.h"

static enum verdict verdict_of_status(long status)
{
	switch (status) {
	case 200 ... 299:
		return VERDICT_ACCEPTED;
	case 429:
	case 502 ... 503:
		return VERDICT_LATER;
	case 504:
		return VERDICT_UNCONFIRMED;
	case 413:
		return VERDICT_TOO_LARGE;
	case 300 ... 399: /* a redirect would take the token somewhere else */
	case 401:
	case 403 ... 405:
	case 407:
	case 415:
	case 501:
		return VERDICT_REFUSED;
	default:
		return VERDICT_REJECTED;
	}
}

void protocol_judge_http(const struct reply *reply, struct outcome *out)
{
	const char *text = (const char *)reply->body;
	bool textual = !*reply->content_type || starts_with(reply->content_type, "text/plain") ||
		       starts_with(reply->content_type, "application/json");
	int length = textual ? (int)MIN(strcspn(text, "\r\n"), sizeof(out->reason)) : 0;

	*out = (struct outcome){ .verdict = verdict_of_status(reply->status) };
	if (out->verdict != VERDICT_ACCEPTED)
		snprintf(out->reason, sizeof(out->reason), "HTTP %ld%s%.*s", reply->status,
			 length ? ": " : "", length, text);
	else if (starts_with(reply->content_type, "text/html"))
		/* The servers' web interfaces, and login pages, answer any path with success. */
		*out = (struct outcome){ .verdict = VERDICT_REFUSED,
					 .reason = "the reply is a web page" };
}
