/* Attaches a script's loaded programs to their sites. */
#pragma once

#include "script/uprobe_events.h"

struct bpf_object;

typedef VEC(struct bpf_link *) link_list;

struct attachments {
	link_list links, tracepoints;
	struct uprobe_events uprobes; /* used if it has threads */
	u32 count;		      /* of attached sites */
};

/* The loaded program that runs at a site. */
struct bpf_program *site_program(const struct script *script, const struct block *block,
				 const struct site *site, struct bpf_object *object);

/* Logs failures. A site that only a wildcard asked for may fail, with a warning. */
int attachments_add_all(struct attachments *attachments, const struct script *script,
			struct bpf_object *object);
void attachments_deinit(struct attachments *attachments);
