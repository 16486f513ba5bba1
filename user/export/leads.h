/*
 * The lines that open a summary and a text report: the hottest managed functions, or the calls that
 * waited, allocated or threw, each with the program's own function that led to it.
 */
#pragma once

#include "base/hashmap.h"
#include "export/export.h"
#include "export/measure.h"

enum lead_kind {
	LEAD_FUNCTION,
	LEAD_CALLER, /* the part of a library function's weight that is under one own function */
	LEAD_OWN_WAIT,
	LEAD_OTHER_WAIT,
	LEAD_CLASS,
	LEAD_SITE, /* of an allocation or a throw */
};

/* It is known by a hash of names and places, which does not depend on the profile. */
struct lead {
	u64 hash, value;
	u64 in_libraries; /* the part of an own function's `value` that is in managed libraries */
	u64 function;	  /* of a LEAD_CALLER: the hash of the library function */
	enum lead_kind kind;
	char *text;
};

/* `struct leads leads = { 0 };` is empty. */
struct leads {
	VEC(struct lead) rows;
	enum measure measure;
	u64 total;
};

void leads_deinit(struct leads *leads);
/* Adds `values`, the weights by stack, and keeps the few thousand leading rows. */
void leads_add(struct leads *leads, const struct profile *profile, const u64 *values,
	       const struct export_options *options);
/* Prints up to `limit` rows of each list that has any, with `gap` before its heading. */
void leads_print(const struct leads *leads, FILE *file, size_t limit, double min_percent,
		 const char *gap);
