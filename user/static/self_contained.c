/*
 * Keeps the static build from loading the machine's modules and locales, which may be missing or
 * made for another libc. For each __wrap_NAME here, tools/make/static.mk has the linker send all
 * calls of NAME to it.
 */
#include <errno.h>
#include <nss.h>
#include <openssl/crypto.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/embed.h"
#include "base/util.h"
#include "os/files.h"

/* The classes and widths of characters in the locale C.UTF-8. */
EMBEDDED_LABEL(utf8_locale);
EMBEDDED_LABEL(utf8_locale_end);
__asm__(".pushsection .rodata\n"
	"utf8_locale: .incbin \"/usr/lib/locale/C.utf8/LC_CTYPE\"\n"
	"utf8_locale_end:\n"
	".popsection");

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int __real___open_nocancel(const char *path, int flags, mode_t mode);

/* glibc has no interface that takes a locale from memory. It opens locales with this function. */
int __wrap___open_nocancel(const char *path, int flags, mode_t mode)
{
	AUTO_CLOSE int fd = -1;

	if (ends_with(path, "/locale/locale-archive")) {
		errno = ENOENT;
		return -1;
	}
	if (!ends_with(path, "/C.UTF-8/LC_CTYPE"))
		return __real___open_nocancel(path, flags, mode);
	fd = memfd_create("C.UTF-8", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, utf8_locale, utf8_locale_end - utf8_locale))
		return -1;
	return take_fd(&fd);
}

/* OpenSSL would load engines and providers with it. */
void *__wrap_dlopen(UNUSED const char *path, UNUSED int flags)
{
	return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((constructor)) static void use_only_what_is_built_in(void)
{
	/* These take the place of /etc/nsswitch.conf. Users are looked up for `trace -c ~NAME/...`.
	 */
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
	/* The machine's openssl.cnf is for its own OpenSSL, and may name that one's modules. */
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}
