#include "profile/source.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/text.h"

const char *const source_roots[3] = { "/", "/src/", "/src/main/java/" };

char *source_path(const struct symbol *frame)
{
	AUTO_FREE char *package = NULL;
	char *end;

	if (frame->language != LANGUAGE_JAVA || strchr(frame->file, '/'))
		return xdup_string(frame->file);
	end = package = xdup_string(frame->name);
	for (char *dot = package; (dot = strchr(dot, '.')) && strchr(dot + 1, '.'); end = ++dot)
		*dot = '/';
	return xformat("%.*s%s", (int)(end - package), package, frame->file);
}

u64 source_fingerprint(char *text, size_t size)
{
	size_t kept = 0;

	for (size_t i = text_mark_size(text, size); i < size; i++) {
		if (text[i] != '\r')
			text[kept++] = text[i];
	}
	return XXH3_64bits(text, kept) ?: 1;
}
