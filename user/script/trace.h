/* Runs a script from its text to its last line of output, and lists probes. */
#pragma once

#include "engine/scope.h"
#include "export/export.h"
#include "script/ast.h"

struct trace_options {
	struct script_source source;
	const struct scope *scope; /* SCOPE_NONE means everything */
	size_t memory_limit;	   /* 0 for the default */
	bool jvm_debug_info;
	u64 duration;		     /* 0 for no limit */
	struct export_options names; /* which frames a stack shows, and how they read */
	bool json;
	const struct export_format *export; /* for maps keyed by a stack; NULL prints them too */
	const char *output;		    /* "-" is stdout */
	bool quiet;
	bool check_only; /* compile, and stop there */
};

/* Both log their failures and return an exit status. */
int trace_run(const struct trace_options *options);
int trace_list(const char *pattern, const struct scope *scope, bool with_fields);
