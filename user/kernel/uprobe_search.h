/* Finds places in programs and libraries: functions by their symbols, USDT probes by their notes.
 */
#pragma once

#include "kernel/uprobe_returns.h"

/* A place that was found. Its strings last only for the visit, but for `uprobe.path`. */
struct uprobe_match {
	struct uprobe uprobe;
	struct probe_file *file;
	u64 address;	      /* in that file */
	const char *name;     /* FILE:FUNCTION or FILE:PROVIDER:NAME */
	const char *function; /* demangled; NULL for a USDT probe */
	const char *operands; /* where a USDT probe keeps its arguments; else NULL */
	const char *symbol;   /* the function as its symbol names it; "" if it has none */
	bool is_entry;	      /* it is known to see the arguments as the caller left them */
	/* For a safe return probe, this takes the place of `uprobe`. */
	const struct return_plan *returns;
};

struct uprobe_search {
	const struct probe_scope *scope;
	probe_file_list *opened; /* keeps the files of the matches open */
	bool listing;		 /* nothing will be attached, so unsafe places are no error */
	/* Returns false to end the search. */
	bool (*visit)(void *arg, const struct uprobe_match *match);
	void *arg;
	bool unsafe;	    /* places that may harm the target are taken too */
	bool offers_unsafe; /* the command has --unsafe */
	/* A search sets this if its error is only that the file or the place does not exist. */
	bool is_missing;
	bool is_refused; /* and this if it is that a probe there could do harm */
};

/*
 * Both take patterns. They return NULL, or else a message that the caller frees. In a listing, it
 * is no error that nothing matches. `function` may also be an address, and may end in "+OFFSET". An
 * empty `provider` is any.
 */
char *uprobe_search_functions(struct uprobe_search *search, const char *file, const char *function,
			      bool on_return);
char *uprobe_search_usdt(struct uprobe_search *search, const char *file, const char *provider,
			 const char *name);
