/* Attaches a script's loaded programs to their sites. */
#pragma once

#include "kernel/cpu_events.h"
#include "script/probe.h"

struct kernel;

struct attachments {
	link_list links;
	link_list tracepoints; /* and fentries, which are as slow to detach */
	struct cpu_events counters;
	struct uprobes uprobes;
	struct cookies cookies; /* of all but the uprobes */
	u32 count;		/* of attached sites */
};

/* Returns false after script_fail(). A site that the script can do without gets a warning. */
bool attachments_add_all(struct attachments *attachments, struct script *script,
			 const struct kernel *kernel);
void attachments_deinit(struct attachments *attachments);
