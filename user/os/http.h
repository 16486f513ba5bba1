/* What every HTTP client here has in common: its protocols, and the certificates that it trusts. */
#pragma once

#include <curl/curl.h>

/* A transfer that speaks only HTTP and HTTPS. It is released with curl_easy_cleanup(). */
CURL *http_transfer_create(void) __attribute__((returns_nonnull));
