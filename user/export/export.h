/* The formats in which a profile, with the samples that it holds, can be written. */
#pragma once

#include "export/layers.h"
#include "profile/profile.h"

#define EXPORT_USUAL_MIN_PERCENT 0.5

enum function_order {
	SORT_SELF,
	SORT_TOTAL,
	SORT_NAME,
};

/* All zero is the default. */
struct export_options {
	bool lines;	 /* " (FILE:LINE)" after a name */
	bool kinds;	 /* "_[k]" and the like after that */
	bool threads;	 /* the thread's name after the process's */
	bool hidden;	 /* also frames with SYMBOL_HIDDEN */
	unsigned hide;	 /* the layers whose frames are folded into their callers */
	bool qualified;	 /* every name has its place, also one that no other function shares */
	bool bare_names; /* functions that share a name are not told apart, unless `qualified` */
	bool cut_waits;	 /* in a call tree, a wait ends at the call that waited (export/waits.h) */
	bool no_process; /* merges all processes; samples with context 0 never name one */
	/* Keys for context_property(), whose values come before the process. */
	const char *const *groups;
	size_t group_count;

	bool reverse;		  /* text and flame graphs: start from the innermost frames */
	bool tree, flat;	  /* text: the call tree alone, or the functions alone */
	enum function_order sort; /* text and JSON: of the table of functions */
	double min_percent;	  /* text: leaves out what is smaller */
	const char *title;	  /* flame graphs: NULL for the profile's target */
	/* Flame graphs: what the filter did to each event, or to each run of a diff; or NULL. */
	const struct filter_effect *filtered;
};

/* Each leaves errors in `file`, for whoever closes it. */
typedef void export_function(FILE *file, const struct profile *profile,
			     const struct export_options *options);

/* Counts are in the unit of export/measure.h, but times in microseconds. */
export_function export_folded;
export_function export_text, export_json, export_stats, export_html, export_pprof, export_firefox;
export_function export_svg, export_jfr, export_speedscope, export_json_tables;

struct export_format {
	const char *name;
	const char *description; /* for a message: "a web page" */
	bool binary;
	export_function *write;
	bool has_all_events; /* the others are given a profile that has one event */
};

/* Each format in turn, and NULL after the last. */
const struct export_format *export_format_at(size_t index);
/* It ignores letter case, and gives NULL if there is none. */
const struct export_format *export_format_named(const char *name);

/* Writes to `path`, or stdout for "-". Logs failures. */
int export_to_path(const char *path, export_function *write, const struct profile *profile,
		   const struct export_options *options);

static inline bool frame_is_shown(const struct symbol *frame, const struct export_options *options)
{
	if (options->hide && options->hide & frame_layers(frame))
		return false;
	return options->hidden || !(frame->flags & SYMBOL_HIDDEN);
}

/* Changes a name in place so that it cannot break a folded line or a terminal, and returns it. */
char *export_clean(char *text);

/* A label's value, or the "pid", "tid", "process" or "thread"; else NULL. The caller frees it. */
char *context_property(const struct profile_context *context, const char *key);
/* The same for a sample, whose own labels count too. */
char *sample_property(const struct profile *profile, const struct profile_sample *sample,
		      const char *key);
