/* The HTTP client for one back end. No secret ever appears in what it logs or returns. */
#pragma once

#include "agent/protocol.h"

/* The most requests that should be under way at once. Each has a connection of its own. */
#define BACKEND_PARALLEL_LIMIT 32

struct backend;

struct backend_options {
	const struct protocol *protocol;
	const char *url;
	VEC(const char *) headers; /* "NAME: VALUE" */
	/* Read again for every request. A bearer token, or the password of `username`. */
	const char *token_file, *username;
	const char *ca_file, *cert_file, *key_file;
};

/* Checks the address and the files without connecting, and logs failures. Borrows `options`. */
int backend_create(const struct backend_options *options, struct backend **out);
void backend_destroy(struct backend *backend);
DEFINE_AUTO(backend)

/* The address, without credentials or a query. */
const char *backend_name(const struct backend *backend);
/* That of the options, until a reply shows which server is there. */
const struct protocol *backend_protocol(const struct backend *backend);
/* Whether the server itself has replied, and no request has gone without a reply since. */
bool backend_answers(const struct backend *backend);

/* Borrows `request` until backend_wait() returns it. */
void backend_start(struct backend *backend, struct request *request);
/* The next request that ends, or NULL if `patience` runs out first. A patience of 0 never does. */
struct request *backend_wait(struct backend *backend, u64 patience, struct outcome *out);
/* Sends no data, to learn whether data would be heard. No other request may be under way. */
void backend_probe(struct backend *backend, struct outcome *out);

/* From any thread: requests that still run at `deadline` are given up. */
void backend_abort_at(struct backend *backend, u64 deadline);
/* Whether that deadline is too near to start a request. */
bool backend_is_closing(const struct backend *backend);
