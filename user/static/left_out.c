/*
 * Stands in for the libraries that the static build leaves out. Debian's libcurl, libmicrohttpd and
 * capstone refer to them for features that unspool never turns on: Kerberos, LDAP, SSH, RTMP,
 * cookies, a server with TLS, other CPUs, and the AT&T syntax. tools/make/static.mk lists their
 * symbols, and points those that are not defined here at left_out().
 */
#include <capstone/capstone.h>

#include "base/log.h"

#define IDN2_ICONV_FAIL (-102)

_Noreturn void left_out(void)
{
	log_error("internal error: a library that the static build leaves out was called");
	abort();
}

/* In the place of the function with which cs_open() prepares for another CPU. */
cs_err left_out_cpu(UNUSED void *handle)
{
	return CS_ERR_ARCH;
}

/* libcurl and libmicrohttpd start and stop these libraries whether or not they are used. */
int libssh2_init(UNUSED int flags)
{
	return 0;
}

void libssh2_exit(void)
{
}

int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}

/* A host name outside ASCII is refused, as libidn2 itself refuses it in the locale C. */
const char *idn2_check_version(const char *wanted)
{
	return wanted;
}

int idn2_lookup_ul(UNUSED const char *name, UNUSED char **ascii, UNUSED int flags)
{
	return IDN2_ICONV_FAIL;
}
