/* The agent's HTTP endpoints: /healthz, /metrics and the profiles under /debug/pprof. */
#pragma once

#include "agent/metrics.h"
#include "agent/window.h"

struct server;

/* Binds "PORT" on loopback, or "ADDRESS:PORT", but does not answer yet. Logs failures. */
int server_create(const char *address, struct server **out);
/* windows_end() must come first, since it waits for the requests that are running. */
void server_destroy(struct server *server);

int server_start(struct server *server, struct windows *windows, struct metrics *metrics);
/* "http://ADDRESS:PORT", with the port that the kernel chose for port 0. */
const char *server_url(const struct server *server);
