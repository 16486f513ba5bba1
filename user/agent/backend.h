/* The HTTP client for one back end. No secret ever appears in what it logs or returns. */
#pragma once

#include "agent/protocol.h"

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
const struct protocol *backend_protocol(const struct backend *backend);

void backend_send(struct backend *backend, const struct request *request, struct outcome *out);
/* Sends no data, to learn whether data would be heard: accepted, later or refused. */
void backend_probe(struct backend *backend, struct outcome *out);
/* From any thread: requests that still run at `deadline` are given up. */
void backend_abort_at(struct backend *backend, u64 deadline);
