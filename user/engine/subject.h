/*
 * A process under study: its mappings, the runtimes in it, and walks of it on the host. One thread
 * at a time may use it, and any of these functions may wait for the process or its files.
 */
#pragma once

#include "runtime/registry.h"
#include "unwind/host.h"

struct attachment {
	void *state;		  /* NULL unless attached */
	struct shared_file *file; /* that holds the runtime */
	u64 address;		  /* of its mapping */
	u64 first_try, last_try;
	char *why; /* why it is not attached */
	bool refused, warned;
};

struct subject {
	struct process *process;
	struct attachment runtimes[OWNER_COUNT];
	u32 mappings_seen;
	u64 refreshed_at, scanned_at;
	/* Set only by subject_open(). */
	struct store *own_store;
	struct file_cache *own_files;
};

/* Takes over `process`. */
void subject_init(struct subject *subject, struct process *process);
void subject_deinit(struct subject *subject);

/* Logs why a process or thread cannot be profiled, or gives its process's id. */
int subject_check_pid(pid_t pid, pid_t *process);
/* A running process on its own, with all its tables and no BPF. Logs why it fails. */
int subject_open(pid_t pid, struct subject **out);
void subject_destroy(struct subject *subject);
DEFINE_AUTO(subject)

/* Whether a runtime has work left from its last refresh. */
bool subject_is_behind(const struct subject *subject);

/* Whether a file that the process holds has a runtime in it. */
bool subject_has_vm(struct subject *subject);

/* Opens new mappings, and attaches or refreshes the runtimes. `pc` is as for their `refresh`. */
void subject_refresh(struct subject *subject, u64 pc);

/* Roughly the heap that its runtimes hold. */
size_t subject_runtime_memory(const struct subject *subject);
/* Asks the runtimes to give back what they hold beyond the process's allowance. */
void subject_shrink(struct subject *subject);

/*
 * Reads the mappings again if none holds this address. No record tells of new code once a process
 * has gained privileges, since the kernel then stops following it.
 */
void subject_look_for_code(struct subject *subject, u64 address);
/* Runs a walk to its end, and loads what it asks for on the way. */
void subject_walk(struct subject *subject, struct host_walk *host);
/* The same, but the walk reads `memory` in place of the process's own. */
void subject_walk_over(struct subject *subject, struct host_walk *host,
		       const struct memory *memory);
/*
 * The same, but it stops at a large file that has no table yet, and gives that file. The walk can
 * be run again when the table has been built. NULL if the walk has ended.
 */
struct shared_file *subject_walk_briefly(struct subject *subject, struct host_walk *host);

/* The mapping of the ELF file that names this frame, or NULL if a runtime or nobody does. */
const struct mapping *subject_object_of(const struct subject *subject,
					const struct frame_query *query);
/* Adds the names of any frame. Never NAMING_NOT_MINE. */
enum naming subject_symbolize(struct subject *subject, const struct frame_query *query,
			      struct symbol_list *out);
/* The same with `heap`, which the kernel copied with the sample, laid over the process's memory. */
enum naming subject_symbolize_over(struct subject *subject, const struct frame_query *query,
				   const struct pieces *heap, struct symbol_list *out);
/* A runtime's name for the thread, which the caller frees, or NULL. */
char *subject_thread_name(struct subject *subject, pid_t inner_tid, const char *kernel_name);
