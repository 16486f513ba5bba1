/* A uprobe or USDT probe as the event of a profile, which takes a sample at every hit. */
#pragma once

#include "kernel/uprobe_search.h"

#define PROBE_EVENT_MAX_PARTS 3

struct probe_site {
	struct uprobe uprobe;
	char *name;
	bool is_stepped;
};

struct probe_event {
	const char *text;
	bool is_usdt;
	char *parts[PROBE_EVENT_MAX_PARTS]; /* after the type, without their quotes */
	size_t part_count;

	probe_file_list files;
	VEC(char *) paths; /* of those files */
	VEC(struct probe_site) sites;
	int tracefs;
	struct uprobes uprobes;
};

/* Whether the name of an event begins with "uprobe:" or "usdt:", or their short forms. */
bool probe_event_is_named(const char *text);

/* These log their failures. Call them in this order. `text` must outlive the event. */
int probe_event_create(const char *text, struct probe_event **out);
int probe_event_find(struct probe_event *event, const struct probe_scope *scope);
/* Only for a target of pids, whose probes must trap no other process. */
int probe_event_confine(struct probe_event *event, const pid_list *pids);
int probe_event_attach(struct probe_event *event, const struct bpf_program *program, u64 cookie);

void probe_event_destroy(struct probe_event *event);
DEFINE_AUTO(probe_event)
