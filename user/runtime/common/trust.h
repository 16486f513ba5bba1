/*
 * Whether a runtime's offsets can be trusted. A patch release or a vendor may have moved a member,
 * so each runtime tries its offsets on something that it knows, and reports the outcome here. While
 * they are refuted, its step marks stacks and gives only native frames.
 */
#pragma once

#include <stdio.h>

#include "target/process.h"

enum trust_level {
	TRUST_UNCHECKED,
	TRUST_CONFIRMED, /* final */
	TRUST_REFUTED,	 /* a later check may still confirm them */
};

/* The user is warned of refuted offsets after this many failed checks, or else at the end. */
#define TRUST_FAILURES_TO_WARN 5

/* The runtime sets the first group of members, and leaves the others zero. */
struct trust {
	const struct process *process;
	struct shared_file *file;
	enum owner owner;
	const char *runtime, *version; /* "Ruby" and "3.4.1", both borrowed */
	/* A check may fail by chance, or while the runtime starts. This many failures refute. */
	u32 failures_to_refute;

	enum trust_level level;
	u32 failures;
	u64 used_at_first_failure; /* the process's CPU time */
	const char *misfit;	   /* what did not fit in the last failed check */
};

/* Notes a check that found the offsets to fit, or that found `misfit` not to. */
void trust_note_check(struct trust *trust, const char *misfit);
/* Notes a check that found nothing to try the offsets on, and so nothing wrong. */
void trust_note_no_evidence(struct trust *trust);
/* Refutes the offsets and warns at once: the file itself shows that `misfit` does not fit. */
void trust_refute(struct trust *trust, const char *misfit);
/* Gives the warning, if the offsets are refuted and it has not been given yet. */
void trust_deinit(const struct trust *trust);

/* One line for `doctor -p`: what refuted the offsets, or else the one of these that applies. */
void trust_describe(const struct trust *trust, const char *if_confirmed, const char *if_unchecked,
		    FILE *out);
