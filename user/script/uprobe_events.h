/*
 * Uprobes that touch only a set of processes and their children.
 *
 * The kernel sets a uprobe's breakpoint in the processes that have a perf event for it. An
 * inherited event on each thread covers every child from its first instruction, and spares all
 * other users of the file. That takes a named event in tracefs: one from the uprobe PMU cannot be
 * inherited.
 */
#pragma once

#include "script/probe.h"

struct defined_uprobe {
	u32 site;
	int id;
};

/* An event that ties a uprobe to a process for as long as that lives. */
struct anchor {
	pid_t pid;
	int event;
};

struct uprobe_events {
	int tracefs; /* borrowed */
	pid_list threads;
	VEC(struct defined_uprobe) defined;
	VEC(int) inherited;
	bool needs_anchors; /* on Linux before 6.12 */
	VEC(struct anchor) anchors;
};

/* An event to attach the site's program to, which the caller closes, or a negative errno. */
int uprobe_events_add(struct uprobe_events *events, const struct site *site);

/* Where `needs_anchors` is set, call this often with the target's processes. */
void uprobe_events_anchor(struct uprobe_events *events, const pid_list *pids);

/* Call this after closing the events that uprobe_events_add() gave. */
void uprobe_events_deinit(struct uprobe_events *events);
