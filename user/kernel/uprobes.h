/*
 * Attaches programs to uprobes, in all processes or only in some and their children.
 *
 * The kernel sets a uprobe's breakpoint in the processes that have a perf event for it. An
 * inherited event on each thread covers every child from its first instruction, and spares all
 * other users of the file. That takes a named event in tracefs: one from the uprobe PMU cannot be
 * inherited.
 */
#pragma once

#include "kernel/cookies.h"
#include "kernel/links.h"
#include "os/procfs.h"
#include "os/write_guard.h"

/* The tracefs groups in which runs define their uprobes: this, then the pid. */
#define UPROBE_GROUP_PREFIX "unspool_"

struct uprobe {
	const char *path;
	u64 offset;	      /* of the instruction, in that file */
	u64 semaphore_offset; /* of the counter that enables a USDT probe, or 0 */
	bool on_return;	      /* the kernel's uretprobe, which replaces the return address */
};

typedef VEC(struct uprobe) uprobe_list;
typedef VEC(int) descriptor_list;

/* An event in tracefs. */
struct uprobe_definition {
	int id;
	u32 number; /* in its name */
};

/* An event that ties a uprobe to a process for as long as one thread of it lives. */
struct anchor {
	pid_t thread;
	int event;
};

struct guarded_file {
	char *path;
	struct write_guard guard;
};

/* When it is all zero, its probes trap every process that runs the file. */
struct uprobes {
	link_list links;
	struct cookies cookies;
	int tracefs; /* borrowed; needed for confined probes, and makes groups cheaper */
	pid_list pids;
	VEC(struct uprobe_definition) defined;
	descriptor_list inherited;
	bool needs_anchors; /* on Linux before 6.12 */
	VEC(struct anchor) anchors;
	bool is_guarded_by_owner; /* which watches for writers itself */
	VEC(struct guarded_file) guarded;
};

/*
 * Makes the probes that are attached from now on trap only these processes and their children.
 * Logs a failure if all of them have ended.
 */
int uprobes_confine(struct uprobes *uprobes, const pid_list *pids, int tracefs);
/* The same, but false in that case. */
bool uprobes_confine_quietly(struct uprobes *uprobes, const pid_list *pids, int tracefs);
/*
 * Attaches the program to a group of `count` places. Of the programs at one place, the kernel runs
 * the one that was attached last first.
 */
int uprobes_attach(struct uprobes *uprobes, const struct bpf_program *program,
		   const struct uprobe *group, size_t count, u64 cookie);
/*
 * Makes the confined probes that are attached trap one more process and its future children. That
 * lasts until the events that it appends are closed, which must come before uprobes_deinit().
 */
void uprobes_extend(struct uprobes *uprobes, pid_t pid, descriptor_list *events);
/* Where `needs_anchors` is set, call this often with the target's processes. */
void uprobes_anchor(struct uprobes *uprobes, const pid_list *pids);
/*
 * The kernel would put the old breakpoints into the new code of a file that is written in place.
 * This removes all probes, with a warning, if one of their files has a writer. Call it often.
 */
void uprobes_remove_if_written(struct uprobes *uprobes);
void uprobes_deinit(struct uprobes *uprobes);
