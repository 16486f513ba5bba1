/* Decides where stacks are walked: in the kernel wherever that can be done, else on the host. */
#pragma once

#include "engine/engine.h"
#include "kernel/requirements.h"
#include "kernel/sampler.h"

struct walk_choice {
	bool on_host;
	char cause[REQUIREMENT_TEXT_SIZE]; /* why the kernel cannot; empty if the user chose so */
};

/* These two log why neither way can serve the options. */
int walk_choose(const struct engine_options *options, const struct sampler *sampler,
		struct walk_choice *out);
/* For when the kernel has refused the programs after all, with this message. */
int walk_choose_host_instead(const struct engine_options *options, const struct sampler *sampler,
			     const char *refusal, struct walk_choice *out);

/* Whether perf events let us sample our own processes on the host. */
void walk_judge_host(struct requirement *out);
