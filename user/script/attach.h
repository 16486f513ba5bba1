/* Attaches a script's loaded programs to their sites. */
#pragma once

#include "kernel/cpu_events.h"
#include "script/probe.h"

struct kernel;

struct attachments {
	link_list links, tracepoints;
	struct cpu_events counters;
	struct uprobes uprobes;
	struct cookies cookies; /* of all but the uprobes */
	u32 count;		/* of attached sites */
};

/* The loaded program that runs at a site. */
struct bpf_program *site_program(const struct script *script, const struct block *block,
				 const struct site *site, const struct kernel *kernel);

/* Logs failures. A site that only a wildcard asked for may fail, with a warning. */
int attachments_add_all(struct attachments *attachments, const struct script *script,
			const struct kernel *kernel);
void attachments_deinit(struct attachments *attachments);
