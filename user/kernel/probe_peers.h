/* Finds the files that share a process with a probed one, and so may call it or be jumped to. */
#pragma once

#include "kernel/probe_files.h"

/* Set the first two fields, and leave the rest zero. Files are opened when first asked for. */
struct probe_peers {
	const struct probe_scope *scope;
	probe_file_list *opened; /* keeps them open */

	probe_file_list of_target; /* what it has mapped, or what its command is linked with */
	bool knows_target;
	const struct probe_file *outsider; /* the last file asked about that is not among those */
	probe_file_list of_outsider;
	const struct probe_file *library; /* the last one whose users were asked for */
	probe_file_list users;
	bool knows_users;
};

void probe_peers_deinit(struct probe_peers *peers);

/* Whether the target runs this file. */
bool probe_peers_run(struct probe_peers *peers, const struct probe_file *file);
/*
 * The target's files, and `file` with the libraries that it needs. The list lasts until the next
 * call for another file.
 */
const probe_file_list *probe_peers_of(struct probe_peers *peers, struct probe_file *file);
/*
 * The files that may call what `file` exports, or NULL if they are not known. With no target, they
 * are those on this machine that are linked with it. The list lasts as that of probe_peers_of()
 * does.
 */
const probe_file_list *probe_peers_calling(struct probe_peers *peers, struct probe_file *file);
/* Whether there is no target, so that any process on the machine counts. */
bool probe_peers_are_all(const struct probe_peers *peers);
