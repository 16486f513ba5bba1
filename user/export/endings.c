#include "export/endings.h"

#include <strings.h>

#include "base/log.h"

#define RECORDING "recording"

struct ending {
	const char *text;
	const char *meaning; /* what such a file is expected to hold */
	const char *selects; /* the name of the format, if unspool writes it */
	const char *suits;   /* the names of further formats that are no surprise in such a file */
	const char *instead; /* the ending of the nearest format that unspool writes */
};

/*
 * Those that select a format come first. The first that fits counts, so an ending also comes before
 * those that it ends in.
 */
static const struct ending endings[] = {
	{ ".txt", "text", .selects = "text", .suits = "folded json json-tables" },
	{ ".folded", "folded stacks", .selects = "folded" },
	{ ".collapsed", "folded stacks", .selects = "folded" },
	{ ".html", "a web page", .selects = "html" },
	{ ".htm", "a web page", .selects = "html" },
	{ ".svg", "an SVG picture", .selects = "svg" },
	{ ".pb.gz", "a pprof profile", .selects = "pprof" },
	{ ".pprof", "a pprof profile", .selects = "pprof" },
	{ ".pprof.gz", "a pprof profile", .selects = "pprof" },
	{ ".jfr", "a JFR file", .selects = "jfr" },
	{ ".speedscope.json", "a speedscope profile", .selects = "speedscope" },
	{ ".speedscope", "a speedscope profile", .selects = "speedscope" },
	{ ".firefox.json", "a Firefox profile", .selects = "firefox" },
	{ ".json", "JSON", .selects = "json", .suits = "speedscope firefox json-tables" },

	{ ".data", "a recording", .suits = RECORDING },
	{ ".pb", "an uncompressed pprof profile", .instead = ".pb.gz" },
	{ ".prof", "a profile of pprof or cProfile", .suits = "pprof", .instead = ".pprof" },
	{ ".pstats", "a profile of cProfile", .instead = ".pprof" },
	{ ".callgrind", "a Callgrind profile", .instead = ".pprof" },
	{ ".otlp", "an OpenTelemetry profile", .instead = ".pprof" },
	{ ".cpuprofile", "a Chrome profile", .instead = ".speedscope.json" },
	{ ".heapprofile", "a Chrome heap profile", .instead = ".speedscope.json" },
	{ ".nettrace", "a .NET trace", .instead = ".speedscope.json" },
	{ ".pftrace", "a Perfetto trace", .instead = ".firefox.json" },
	{ ".perfetto-trace", "a Perfetto trace", .instead = ".firefox.json" },
	{ ".hprof", "a Java heap dump", .instead = ".jfr" },
	{ ".svgz", "a compressed SVG picture", .instead = ".svg" },
	{ ".png", "a PNG picture", .instead = ".svg" },
	{ ".jpg", "a JPEG picture", .instead = ".svg" },
	{ ".jpeg", "a JPEG picture", .instead = ".svg" },
	{ ".gif", "a GIF picture", .instead = ".svg" },
	{ ".webp", "a WebP picture", .instead = ".svg" },
	{ ".pdf", "a PDF document", .instead = ".svg" },
	{ ".ps", "a PostScript document", .instead = ".svg" },
	{ ".dot", "a Graphviz graph", .instead = ".svg" },
	{ ".xhtml", "an XHTML page", .instead = ".html" },
	{ ".xml", "XML", .suits = "svg", .instead = ".json" },
	{ ".csv", "a table", .instead = ".json" },
	{ ".tsv", "a table", .instead = ".json" },
	{ ".yaml", "YAML", .instead = ".json" },
	{ ".yml", "YAML", .instead = ".json" },
	{ ".jsonl", "lines of JSON", .suits = "json", .instead = ".json" },
	{ ".ndjson", "lines of JSON", .suits = "json", .instead = ".json" },
	{ ".md", "Markdown", .suits = "text", .instead = ".txt" },
	{ ".gz", "a gzip file", .suits = "pprof" },
	{ ".zst", "a zstd file", .suits = RECORDING },
	{ ".xz", .meaning = "an xz file" },
	{ ".bz2", .meaning = "a bzip2 file" },
	{ ".zip", .meaning = "a zip archive" },
};

const char *export_ending_at(size_t index)
{
	return index < ARRAY_SIZE(endings) && endings[index].selects ? endings[index].text : NULL;
}

static const struct ending *ending_of(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		size_t tail = strlen(endings[i].text);

		if (length >= tail && strcasecmp(path + length - tail, endings[i].text) == 0)
			return &endings[i];
	}
	return NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
	const struct ending *ending = ending_of(path);

	return ending && ending->selects ? export_format_named(ending->selects) : NULL;
}

void export_check_ending(const char *path, const struct export_format *format)
{
	const struct ending *ending = ending_of(path);
	const char *name = format ? format->name : RECORDING;

	if (!ending || strcmp(ending->selects ?: "", name) == 0 ||
	    strstr(ending->suits ?: "", name))
		return;
	log_warning("%s will hold %s, though %s stands for %s%s%s", path,
		    format ? format->description : "an unspool recording", ending->text,
		    ending->meaning,
		    ending->instead ? "; the nearest format that unspool writes is " : "",
		    ending->instead ?: "");
}
