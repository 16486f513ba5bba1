#include "agent/backend.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "os/files.h"
#include "os/http.h"

#define TOKEN_LIMIT (64 << 10)
#define REPLY_LIMIT (4 << 20) /* as OTLP recommends */
#define PROBE_SECONDS 5L
#define REQUEST_SECONDS 30L
#define RETRY_AFTER_LIMIT 3600 /* seconds */
#define SECRET_PIECE 8
#define POLL_MS 200
/* A request that starts later than this before the deadline would only be given up. */
#define LAST_START SECOND

struct backend {
	const struct backend_options *options;
	const struct protocol *protocol;
	CURLM *transfers; /* which keeps the connections */
	CURLU *url;
	char *name, *token;
	bool answers;
	_Atomic u64 deadline;
};

/* One request that is under way. */
struct transfer {
	struct backend *backend;
	struct request *request;
	CURL *curl;
	struct curl_slist *headers;
	bool connected, repeated;
	VEC(u8) reply;
	char error[CURL_ERROR_SIZE];
};

/* Takes a file as an editor or `echo` left it. Returns what is wrong with it, or NULL. */
static const char *read_token(struct backend *backend)
{
	static const char blank[] = " \t\r\n", scheme[] = "Bearer ";
	AUTO_FREE char *text = NULL;
	char *token, *end;
	size_t size;
	int err = file_read_path(backend->options->token_file, TOKEN_LIMIT, &text, &size);

	if (err)
		return strerror(-err);
	token = text + text_mark_size(text, size);
	token += strspn(token, blank);
	if (!strncasecmp(token, scheme, strlen(scheme)))
		token += strlen(scheme);
	for (end = text + size; end > token && end[-1] && strchr(blank, end[-1]);)
		end--;
	if (end == token)
		return "it is empty";
	for (const char *at = token; at < end; at++)
		if ((u8)*at < ' ')
			return "it must be one line of ASCII or UTF-8 text";
	free(backend->token);
	backend->token = xdup(token, end - token);
	return NULL;
}

static int check_files(struct backend *backend)
{
	const struct backend_options *options = backend->options;
	const char *const files[] = { options->ca_file, options->cert_file, options->key_file };
	const char *problem = options->token_file ? read_token(backend) : NULL;

	if (problem)
		return log_failure(-EINVAL, "cannot use the token file %s: %s", options->token_file,
				   problem);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i] && access(files[i], R_OK))
			return log_failure(-errno, "cannot read %s: %s", files[i], strerror(errno));
		if (files[i] && !starts_with(backend->name, "https:"))
			return log_failure(-EINVAL, "%s would not be used: %s is not https",
					   files[i], backend->name);
	}
	return 0;
}

/* The caller frees it. */
static char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL, *copy;

	curl_url_get(url, part, &text, 0);
	copy = xdup_string(text ?: "");
	curl_free(text);
	return copy;
}

/* The protocol's path is appended, unless the address ends with it. */
static void complete_url(struct backend *backend)
{
	const char *ending = backend->options->protocol->path;
	AUTO_FREE char *given = url_part(backend->url, CURLUPART_PATH);
	AUTO_FREE char *path = NULL;
	CURLU *shown;

	while (ends_with(given, "/"))
		given[strlen(given) - 1] = '\0';
	path = xformat("%s%s", given, ends_with(given, ending) ? "" : ending);
	curl_url_set(backend->url, CURLUPART_PATH, path, 0);
	shown = curl_url_dup(backend->url);
	curl_url_set(shown, CURLUPART_USER, NULL, 0);
	curl_url_set(shown, CURLUPART_PASSWORD, NULL, 0);
	curl_url_set(shown, CURLUPART_QUERY, NULL, 0);
	backend->name = url_part(shown, CURLUPART_URL);
	curl_url_cleanup(shown);
}

/* The address is not repeated in these messages, since it may hold a password. */
static int parse_url(struct backend *backend)
{
	const char *url = backend->options->url, *option = backend->options->protocol->name;
	CURLUcode code;

	if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
	    strncasecmp(url, "https://", strlen("https://")) != 0)
		return log_failure(
			-EINVAL, "the address of --%s must start with http:// or https://", option);
	code = curl_url_set(backend->url, CURLUPART_URL, url, 0);
	if (code)
		return log_failure(-EINVAL, "the address of --%s is malformed: %s", option,
				   curl_url_strerror(code));
	complete_url(backend);
	return 0;
}

static size_t take_reply(char *data, UNUSED size_t one, size_t size, void *arg)
{
	struct transfer *transfer = arg;

	if (transfer->reply.count + size > REPLY_LIMIT)
		return 0;
	memcpy(vec_extend(&transfer->reply, size), data, size);
	return size;
}

/* When a connection that it had kept breaks, libcurl sends the request again on a new one. */
static int on_connected(void *arg, UNUSED char *peer, UNUSED char *local, UNUSED int peer_port,
			UNUSED int local_port)
{
	struct transfer *transfer = arg;

	if (!transfer->request->on_sending) {
		transfer->connected = true;
		return CURL_PREREQFUNC_OK;
	}
	transfer->repeated = transfer->connected;
	transfer->connected = true;
	transfer->request->on_sending(transfer->request);
	return transfer->repeated ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static int is_overdue(void *arg, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
		      UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	struct backend *backend = arg;
	u64 deadline = backend->deadline;

	return deadline && clock_now() >= deadline;
}

static void configure(struct transfer *transfer)
{
	struct backend *backend = transfer->backend;
	const struct backend_options *options = backend->options;
	CURL *curl = transfer->curl;

	curl_easy_setopt(curl, CURLOPT_CURLU, backend->url);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, PROBE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected);
	curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_overdue);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, backend);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, options->cert_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
	if (options->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (options->protocol->grpc)
		curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
}

int backend_create(const struct backend_options *options, struct backend **out)
{
	AUTO(backend) struct backend *backend = xcalloc(1, sizeof(*backend));
	int err;

	backend->options = options;
	backend->protocol = options->protocol;
	curl_global_init(CURL_GLOBAL_DEFAULT);
	backend->transfers = curl_multi_init();
	backend->url = curl_url();
	if (!backend->transfers || !backend->url)
		return log_failure(-ENOMEM, "cannot start libcurl");
	err = parse_url(backend) ?: check_files(backend);
	if (err)
		return err;
	/* With a connection for each request, one that breaks leaves only one in doubt. */
	curl_multi_setopt(backend->transfers, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
	curl_multi_setopt(backend->transfers, CURLMOPT_MAXCONNECTS, (long)BACKEND_PARALLEL_LIMIT);
	*out = TAKE(backend);
	return 0;
}

void backend_destroy(struct backend *backend)
{
	curl_multi_cleanup(backend->transfers);
	curl_url_cleanup(backend->url);
	curl_global_cleanup();
	free(backend->name);
	free(backend->token);
	free(backend);
}

const char *backend_name(const struct backend *backend)
{
	return backend->name;
}

const struct protocol *backend_protocol(const struct backend *backend)
{
	return backend->protocol;
}

bool backend_answers(const struct backend *backend)
{
	return backend->answers;
}

bool backend_is_closing(const struct backend *backend)
{
	u64 deadline = backend->deadline;

	return deadline && clock_now() + LAST_START >= deadline;
}

void backend_abort_at(struct backend *backend, u64 deadline)
{
	backend->deadline = deadline;
}

static void authorize(struct backend *backend, CURL *curl)
{
	const struct backend_options *options = backend->options;

	if (!options->token_file)
		return;
	/* While a file is being replaced, the last good token serves. */
	read_token(backend);
	if (options->username) {
		curl_easy_setopt(curl, CURLOPT_USERNAME, options->username);
		curl_easy_setopt(curl, CURLOPT_PASSWORD, backend->token);
	} else {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, backend->token);
	}
}

static struct curl_slist *request_headers(const struct backend_options *options)
{
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

	for (const char *const *header = options->protocol->headers; *header; header++)
		headers = curl_slist_append(headers, *header);
	vec_for_each(header, &options->headers)
		headers = curl_slist_append(headers, *header);
	return headers;
}

/* The caller frees it. NULL if there is none. */
static char *reply_header(CURL *curl, const char *name)
{
	struct curl_header *header;

	if (curl_easy_header(curl, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header))
		return NULL;
	return xdup_string(header->value);
}

static void judge_reply(struct transfer *transfer, struct outcome *out)
{
	CURL *curl = transfer->curl;
	AUTO_FREE char *type = reply_header(curl, "content-type");
	AUTO_FREE char *status = reply_header(curl, "grpc-status");
	AUTO_FREE char *escaped = reply_header(curl, "grpc-message");
	char *message = escaped ? curl_easy_unescape(curl, escaped, 0, NULL) : NULL;
	struct reply reply = {
		.size = transfer->reply.count,
		.content_type = type ?: "",
		.grpc_status = status,
		.grpc_message = message,
	};
	curl_off_t seconds = 0;

	vec_push(&transfer->reply, 0);
	reply.body = transfer->reply.items;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
	transfer->backend->protocol->judge(&reply, out);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
	out->retry_after = MIN(MAX(seconds, 0), RETRY_AFTER_LIMIT) * SECOND;
	curl_free(message);
}

static void judge_failure(const struct transfer *transfer, CURLcode code, struct outcome *out)
{
	const char *text = *transfer->error ? transfer->error : curl_easy_strerror(code);

	*out = (struct outcome){ .verdict = transfer->connected ? VERDICT_UNCONFIRMED
								: VERDICT_LATER };
	if (transfer->repeated)
		text = "the connection broke before the reply";
	switch (code) {
	case CURLE_WRITE_ERROR:
		out->verdict = VERDICT_REJECTED;
		text = "the reply is larger than 4 MiB";
		break;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
		out->verdict = VERDICT_REFUSED;
		text = "the reply is not HTTP; is this a port for gRPC or TLS?";
		break;
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
	case CURLE_SSL_CERTPROBLEM:
		out->verdict = VERDICT_REFUSED;
		break;
	default:
		/* libcurl gives these the codes of a connection that broke, which may pass. */
		if (strstr(text, " alert ") || strstr(text, "wrong version number"))
			out->verdict = VERDICT_REFUSED;
	}
	snprintf(out->reason, sizeof(out->reason), "%s", text);
}

/* A server may quote a secret in its error, and the quote may have been cut short. */
static void hide(char *text, const char *secret)
{
	size_t length = strlen(text), piece = MIN(strlen(secret), SECRET_PIECE);
	AUTO_FREE char *original = xdup_string(text);

	for (size_t at = 0; piece && at + piece <= length; at++)
		if (memmem(secret, strlen(secret), original + at, piece))
			memset(text + at, '*', piece);
}

static void hide_secrets(const struct backend *backend, char *text)
{
	static const char basic[] = "Basic ";
	char *encoded = strstr(text, basic);

	if (encoded)
		memset(encoded + strlen(basic), '*', strcspn(encoded + strlen(basic), " "));
	hide(text, backend->token ?: "");
	vec_for_each(header, &backend->options->headers) {
		const char *value = strchr(*header, ':') + 1;

		if (strlen(value) > SECRET_PIECE)
			hide(text, value);
	}
}

static void start(struct backend *backend, struct request *request, bool is_probe)
{
	struct transfer *transfer = xcalloc(1, sizeof(*transfer));
	/* libcurl 7.88 fails on the second request of an HTTP/2 connection without TLS. */
	bool is_h2c = backend->protocol->grpc && starts_with(backend->name, "http:");
	CURL *curl = http_transfer_create();

	*transfer = (struct transfer){ .backend = backend,
				       .request = request,
				       .curl = curl,
				       .headers = request_headers(backend->options) };
	configure(transfer);
	authorize(backend, curl);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)request->body.count);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)request->body.items ?: "");
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, is_probe ? PROBE_SECONDS : REQUEST_SECONDS);
	/* A command that is started after the first probe must not inherit its socket. */
	curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, (long)(is_probe || is_h2c));
	if (curl_multi_add_handle(backend->transfers, curl))
		abort(); /* out of memory */
}

void backend_start(struct backend *backend, struct request *request)
{
	start(backend, request, false);
}

static struct request *finish(struct backend *backend, CURL *curl, CURLcode code,
			      struct outcome *out)
{
	AUTO_FREE struct transfer *transfer = NULL;

	curl_easy_getinfo(curl, CURLINFO_PRIVATE, (char **)&transfer);
	if (code)
		judge_failure(transfer, code, out);
	else
		judge_reply(transfer, out);
	hide_secrets(backend, out->reason);
	backend->protocol = out->recognized ?: backend->protocol;
	backend->answers = out->verdict != VERDICT_UNCONFIRMED && out->verdict != VERDICT_REFUSED &&
			   !code && (backend->answers || out->verdict != VERDICT_LATER);
	/* OTLP asks for the request again. Its profile ids let a receiver drop the copy. */
	if (out->verdict == VERDICT_UNCONFIRMED && !backend->protocol->keeps_copies)
		out->verdict = VERDICT_LATER;
	curl_multi_remove_handle(backend->transfers, curl);
	curl_easy_cleanup(curl);
	curl_slist_free_all(transfer->headers);
	vec_free(&transfer->reply);
	return transfer->request;
}

struct request *backend_wait(struct backend *backend, u64 patience, struct outcome *out)
{
	u64 give_up_at = clock_now() + patience;

	for (;;) {
		const CURLMsg *done;
		int count;
		u64 now;

		curl_multi_perform(backend->transfers, &count);
		done = curl_multi_info_read(backend->transfers, &count);
		if (done)
			return finish(backend, done->easy_handle, done->data.result, out);
		now = clock_now();
		if (patience && now >= give_up_at)
			return NULL;
		curl_multi_poll(backend->transfers, NULL, 0,
				patience ? (int)howmany(give_up_at - now, MILLISECOND) : POLL_MS,
				NULL);
	}
}

void backend_probe(struct backend *backend, struct outcome *out)
{
	AUTO(profile) struct profile *nothing = profile_create();
	struct request request = { 0 };

	backend->protocol->encode(nothing, &(series_list){ 0 }, &request);
	start(backend, &request, true);
	backend_wait(backend, 0, out);
	vec_free(&request.body);
	/*
	 * Pyroscope objects to an empty request, but only once it has found the caller in order. A
	 * port for TLS gives the same status to plain HTTP, and says so.
	 */
	if (out->verdict == VERDICT_REJECTED || out->verdict == VERDICT_TOO_LARGE)
		out->verdict = strstr(out->reason, "HTTPS") ? VERDICT_REFUSED : VERDICT_ACCEPTED;
}
