#include "profile/foreign.h"

#include <ctype.h>

#include "base/util.h"

static const struct {
	const char *start;
	struct foreign_file file;
} signatures[] = {
	{ "FLR", { "a JFR file", "`jfr print` or JDK Mission Control" } },
	{ "\x1f\x8b", { "a gzip file, such as a pprof profile", "`go tool pprof` or gunzip" } },
	{ "PERFILE2", { "a recording of perf", "`perf report`" } },
	{ "<?xml", { "XML, such as an SVG picture", "a browser" } },
	{ "<svg", { "an SVG picture", "a browser" } },
	{ "<!DOCTYPE html", { "a web page", "a browser" } },
	{ "{\"$schema\":\"https://www.speedscope", { "a speedscope profile", "speedscope" } },
	{ "{\"meta\":", { "a Firefox profile", "the Firefox Profiler" } },
	{ "{", { "JSON", "a tool such as jq" } },
	{ "Profile of ", { "a text report", "a pager" } },
};

/* Whether the first line is like "main;work 12". */
static bool is_folded(const char *text, size_t size)
{
	const char *end = memchr(text, '\n', size), *count = end;

	if (!end || memchr(text, '\0', end - text) || !memchr(text, ';', end - text))
		return false;
	while (isdigit((u8)count[-1]))
		count--;
	return count < end && count[-1] == ' ';
}

const struct foreign_file *foreign_file_of(const void *start, size_t size)
{
	static const struct foreign_file folded = { "folded stacks",
						    "flamegraph.pl or speedscope" };

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		size_t length = strlen(signatures[i].start);

		if (size >= length && memcmp(start, signatures[i].start, length) == 0)
			return &signatures[i].file;
	}
	return is_folded(start, size) ? &folded : NULL;
}
