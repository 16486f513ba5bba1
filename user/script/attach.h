/* Attaches a script's loaded programs to their sites. */
#pragma once

#include "os/procfs.h"
#include "script/probe.h"

struct bpf_object;

struct attachments {
	int tracefs; /* borrowed */
	/* The target's threads, if it is a set of processes. Uprobes then touch no others. */
	pid_list threads;
	VEC(struct bpf_link *) links;
	VEC(int) events;
	VEC(u32) defined; /* the sites that have an entry in uprobe_events */
	u32 count;	  /* of attached sites */
};

/* The loaded program that runs at a site. */
struct bpf_program *site_program(const struct script *script, const struct block *block,
				 const struct site *site, struct bpf_object *object);

/* Logs failures. A site that only a wildcard asked for may fail, with a warning. */
int attachments_add_all(struct attachments *attachments, const struct script *script,
			struct bpf_object *object);
void attachments_deinit(struct attachments *attachments);
