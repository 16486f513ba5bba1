/* What differs between back ends: the bytes of a request, and the meaning of a reply. */
#pragma once

#include "agent/series.h"

struct request {
	VEC(u8) body;
	size_t inflated_size;			     /* which is what back ends limit */
	void (*on_sending)(struct request *request); /* just before its first byte; may be NULL */
};

struct reply {
	long status;
	const u8 *body; /* followed by a NUL */
	size_t size;
	const char *content_type;		/* never NULL */
	const char *grpc_status, *grpc_message; /* NULL if absent */
};

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_LATER,	     /* the back end is down or busy */
	VERDICT_PUT_OFF,     /* this series may pass later, and others may pass now */
	VERDICT_UNCONFIRMED, /* it may or may not have been stored */
	VERDICT_TOO_LARGE,   /* smaller requests may pass */
	VERDICT_REJECTED,    /* this data will never pass */
	VERDICT_REFUSED,     /* nothing will pass until the address or credentials are mended */
	VERDICT_COUNT,
};

/* Whether any other request would fare the same for now. */
static inline bool verdict_is_outage(enum verdict verdict)
{
	return verdict == VERDICT_LATER || verdict == VERDICT_REFUSED ||
	       verdict == VERDICT_UNCONFIRMED;
}

struct outcome {
	enum verdict verdict;
	bool final;			   /* the protocol forbids sending this request again */
	u64 rejected_profiles;		   /* of a request that was accepted in part */
	u64 retry_after;		   /* nanoseconds; 0 if the back end did not say */
	char reason[400];		   /* may also warn about an accepted request */
	const struct protocol *recognized; /* the reply shows that the server follows this one */
};

/* What a server has stored of a request with several series, when it answers with an error. */
enum storing {
	STORES_UNKNOWN,
	STORES_ALL_OR_NONE,
	STORES_EACH_SERIES, /* and does not say which, so each needs a request of its own */
};

struct protocol {
	const char *name;
	const char *path;
	const char *headers[3];
	bool grpc;
	enum storing storing;
	bool keeps_copies;  /* the server counts a request twice if it gets it twice */
	bool by_executable; /* for series_set_init() */
	/* An empty list gives a request that stores nothing, to try the address with. */
	void (*encode)(const struct profile *profile, const series_list *list, struct request *out);
	void (*judge)(const struct reply *reply, struct outcome *out);
};

extern const struct protocol protocol_otlp, protocol_pyroscope, protocol_parca;

/* What a status means to any HTTP client, with the start of a textual body as the reason. */
void protocol_judge_http(const struct reply *reply, struct outcome *out);
