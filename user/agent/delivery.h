/* Sends the samples of one interval, in as many requests as its back end needs. */
#pragma once

#include "agent/backend.h"
#include "agent/metrics.h"
#include "agent/receipt.h"

struct delivery_options {
	struct backend *backend;
	struct label_list labels;
	struct metrics *metrics;
	/* Hears the outcome of each request, unless its samples are sent again in smaller parts. */
	void (*report)(void *arg, const struct outcome *outcome);
	void *arg;
};

struct delivery_result {
	size_t settled; /* samples that it counted as pushed or dropped */
	size_t left;	/* samples that are still to be sent */
	bool accepted;	/* at least one request was */
	bool halted;	/* by `obstacle`, which any further request would meet too */
	struct outcome obstacle;
};

/* Sends what is not in `receipt`, and enters there all that must not be sent again. */
void delivery_run(const struct delivery_options *options, const struct profile *profile,
		  struct receipt *receipt, struct delivery_result *out);

/* An estimate of the bytes that a delivery of `profile` holds, with the profile. */
size_t delivery_memory(const struct profile *profile);
