#include "agent/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>

#include "base/text.h"
#include "base/threads.h"

#define CONNECTION_LIMIT 32U
#define PULL_LIMIT 8 /* so that pulls leave connections for the probes of health */
#define IDLE_SECONDS 30U
#define DEFAULT_PULL (30 * SECOND) /* as in Go's net/http/pprof */
#define LONGEST_PULL (300 * SECOND)
#define STALL_TIME (60 * SECOND)

struct server {
	int fd;
	char *url;
	struct MHD_Daemon *daemon;
	struct windows *windows;
	struct metrics *metrics;
	_Atomic int pulls;
};

struct page {
	FILE *body;
	const char *type;
	struct pulled *pulled; /* if set, it is sent in place of `body` */
};

static unsigned int explain(struct page *page, unsigned int status, const char *text)
{
	fprintf(page->body, "%s\n", text);
	return status;
}

/* A back end that is down is no reason to restart the agent, so only sampling counts. */
static unsigned int serve_health(const struct server *server, struct page *page)
{
	u64 heartbeat = server->metrics->heartbeat;

	if (clock_now() - heartbeat > STALL_TIME)
		return explain(page, MHD_HTTP_SERVICE_UNAVAILABLE, "sampling has stalled");
	return explain(page, MHD_HTTP_OK, "ok");
}

/* The paths of Go's net/http/pprof. */
static const struct pull_path {
	const char *path;
	const char *events[2]; /* it gives the first of these that the run has */
	bool takes_any_event;  /* or else the run's first */
} pull_paths[] = {
	{ "/debug/pprof/profile", { "cpu-clock", "task-clock" }, true },
	{ "/debug/pprof/allocs", { "alloc", "malloc" }, false },
	{ "/debug/pprof/heap", { "leak" }, false },
};

/* Negative if the run has none that fits. `name` may be NULL. */
static int choose_event(const struct server *server, const struct pull_path *path, const char *name)
{
	if (name)
		return metrics_find_event(server->metrics, name);
	for (size_t i = 0; i < ARRAY_SIZE(path->events) && path->events[i]; i++) {
		int event = metrics_find_event(server->metrics, path->events[i]);

		if (event >= 0)
			return event;
	}
	return path->takes_any_event ? 0 : -ENOENT;
}

static unsigned int explain_events(const struct server *server, const char *wanted,
				   struct page *page)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(wanted));

	fprintf(page->body, "the agent was started without -e %s; it has", clean);
	for (u32 i = 0; i < server->metrics->event_count; i++)
		fprintf(page->body, "%s %s", i ? "," : "", server->metrics->events[i].name);
	return explain(page, MHD_HTTP_NOT_FOUND, "");
}

static unsigned int serve_profile(struct server *server, struct MHD_Connection *connection,
				  const struct pull_path *path, struct page *page)
{
	const char *seconds =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	const char *name = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "event");
	int event = choose_event(server, path, name);
	u64 duration = event == metrics_find_event(server->metrics, "leak") ? 0 : DEFAULT_PULL;

	if (event < 0)
		return explain_events(server, name ?: path->events[0], page);
	if (seconds &&
	    (!text_to_duration(seconds, &duration) || !duration || duration > LONGEST_PULL))
		return explain(page, MHD_HTTP_BAD_REQUEST,
			       "seconds must be over 0, and 300 at most");
	if (server->pulls++ < PULL_LIMIT)
		page->pulled = windows_pull(server->windows, event, duration);
	server->pulls--;
	if (!page->pulled)
		return explain(page, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent is busy or stopping");
	page->type = "application/octet-stream";
	return MHD_HTTP_OK;
}

static unsigned int route(struct server *server, struct MHD_Connection *connection,
			  const char *path, const char *method, struct page *page)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return explain(page, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	if (!strcmp(path, "/healthz"))
		return serve_health(server, page);
	for (size_t i = 0; i < ARRAY_SIZE(pull_paths); i++) {
		if (!strcmp(path, pull_paths[i].path))
			return serve_profile(server, connection, &pull_paths[i], page);
	}
	if (strcmp(path, "/metrics") != 0)
		return explain(page, MHD_HTTP_NOT_FOUND,
			       "try /healthz, /metrics or /debug/pprof/profile?seconds=10");
	page->type = "text/plain; version=0.0.4; charset=utf-8";
	metrics_write(page->body, server->metrics);
	return MHD_HTTP_OK;
}

static void release_pulled(void *pulled)
{
	pulled_destroy(pulled);
}

static struct MHD_Response *respond_with_pulled(struct pulled *pulled)
{
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
		pulled->size, pulled->pprof, release_pulled, pulled);

	if (!response)
		pulled_destroy(pulled);
	return response;
}

static enum MHD_Result answer(void *arg, struct MHD_Connection *connection, const char *path,
			      const char *method, UNUSED const char *version,
			      UNUSED const char *upload, UNUSED size_t *upload_size,
			      UNUSED void **state)
{
	AUTO_FREE char *body = NULL;
	size_t size = 0;
	struct page page = { .body = open_memstream(&body, &size),
			     .type = "text/plain; charset=utf-8" };
	struct MHD_Response *response;
	enum MHD_Result result;
	unsigned int status;

	if (!page.body)
		return MHD_NO;
	status = route(arg, connection, path, method, &page);
	fclose(page.body);
	response = page.pulled ? respond_with_pulled(page.pulled)
			       : MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.type);
	/* `go tool pprof` shows the text of an error only with this header. */
	if (status >= MHD_HTTP_BAD_REQUEST)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* Numbers only, so that nothing is asked of a name server. */
static struct addrinfo *parse_address(const char *address)
{
	const struct addrinfo hints = {
		.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
		.ai_socktype = SOCK_STREAM,
	};
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	size_t length = colon ? colon - address : 0;
	size_t bracket = length >= 2 && address[0] == '[' && colon[-1] == ']';
	AUTO_FREE char *host = xdup(address + bracket, length - 2 * bracket);
	bool is_loopback = !*host || !strcasecmp(host, "localhost");
	struct addrinfo *found = NULL;

	if (!text_to_number(port, 0, 65535, &(u64){ 0 }) ||
	    getaddrinfo(is_loopback ? "127.0.0.1" : host, port, &hints, &found))
		return NULL;
	return found;
}

static int listen_on(struct server *server, struct addrinfo *address)
{
	bool is_ipv6 = address->ai_family == AF_INET6;
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	server->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->fd < 0 ||
	    setsockopt(server->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(server->fd, address->ai_addr, address->ai_addrlen) ||
	    listen(server->fd, SOMAXCONN) ||
	    getsockname(server->fd, address->ai_addr, &address->ai_addrlen))
		return -errno;
	getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	server->url =
		xformat("http://%s%s%s:%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", port);
	return 0;
}

int server_create(const char *address, struct server **out)
{
	struct addrinfo *found = parse_address(address);
	struct server *server;
	int err;

	if (!found)
		return log_failure(-EINVAL, "--listen takes PORT, IP:PORT or none, not '%s'",
				   address);
	server = xcalloc(1, sizeof(*server));
	err = listen_on(server, found);
	freeaddrinfo(found);
	if (err) {
		server_destroy(server);
		return log_failure(err, "cannot listen on %s: %s; choose another --listen", address,
				   strerror(-err));
	}
	*out = server;
	return 0;
}

void server_destroy(struct server *server)
{
	if (server->daemon)
		MHD_stop_daemon(server->daemon); /* closes the socket */
	else
		cleanup_close(&server->fd);
	free(server->url);
	free(server);
}

int server_start(struct server *server, struct windows *windows, struct metrics *metrics)
{
	WITHOUT_SIGNALS;

	server->windows = windows;
	server->metrics = metrics;
	server->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, server->fd,
		MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_SECONDS, MHD_OPTION_END);
	return server->daemon ? 0 : log_failure(-EIO, "cannot serve %s", server->url);
}

const char *server_url(const struct server *server)
{
	return server->url;
}
