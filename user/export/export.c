#include "export/export.h"

#include <strings.h>

#include "base/text.h"
#include "export/destination.h"

static const struct export_format formats[] = {
	{ "text", "text", false, export_text, false },
	{ "folded", "folded stacks", false, export_folded, false },
	{ "html", "a web page", false, export_html, true },
	{ "svg", "an SVG picture", false, export_svg, false },
	{ "pprof", "a gzipped pprof profile", true, export_pprof, false },
	{ "jfr", "a JFR file", true, export_jfr, false },
	{ "speedscope", "a speedscope profile", false, export_speedscope, false },
	{ "firefox", "a Firefox profile", false, export_firefox, false },
	{ "json", "JSON", false, export_json, false },
	{ "json-tables", "JSON with tables", false, export_json_tables, false },
};

const struct export_format *export_format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct export_format *export_format_named(const char *name)
{
	if (strcasecmp(name, "collapsed") == 0) /* as other profilers call it */
		name = "folded";
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	}
	return NULL;
}

int export_to_path(const char *path, export_function *write, const struct profile *profile,
		   const struct export_options *options)
{
	AUTO(destination) struct destination *destination = NULL;
	int error = destination_open(path, &destination);

	if (error)
		return error;
	write(destination_begin(destination), profile, options);
	return destination_finish(destination, 0);
}

char *export_clean(char *text)
{
	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	return text_sanitize(text);
}

char *context_property(const struct profile_context *context, const char *key)
{
	const char *value = profile_label(context, key);

	if (value)
		return xdup_string(value);
	if (strcmp(key, "pid") == 0)
		return xformat("%u", context->pid);
	if (strcmp(key, "tid") == 0)
		return xformat("%u", context->tid);
	if (strcmp(key, "process") == 0)
		return xdup_string(context->process);
	return strcmp(key, "thread") == 0 ? xdup_string(context->thread) : NULL;
}

char *sample_property(const struct profile *profile, const struct profile_sample *sample,
		      const char *key)
{
	struct context_buffer buffer;
	struct profile_context who =
		profile_sample_context(profile, sample->context, sample->labels, &buffer);

	return context_property(&who, key);
}
