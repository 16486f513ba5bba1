#include "os/http.h"

#include <unistd.h>

#include "base/util.h"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* libcurl knows only the place that is right for the distribution that built it. */
static const char *system_certificates(void)
{
	static const char *const places[] = {
		"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Ubuntu, Alpine */
		"/etc/pki/tls/certs/ca-bundle.crt",		     /* RHEL, Amazon Linux */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* the target of that link */
		"/etc/ssl/ca-bundle.pem",			     /* SUSE */
		"/etc/ssl/cert.pem",				     /* Alpine */
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (access(places[i], R_OK) == 0)
			return places[i];
	}
	return places[0]; /* so that the error names a file to install */
}

CURL *http_transfer_create(void)
{
	const char *certificates = variable("SSL_CERT_FILE") ?: system_certificates();
	CURL *curl = curl_easy_init();

	if (!curl)
		abort(); /* out of memory */
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "unspool/" UNSPOOL_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
	curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, certificates);
	/* The static build has no library for the other protocols, or for Kerberos. */
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
	return curl;
}
