/* One program image of one process: an exec makes a new one. One thread at a time may use it. */
#pragma once

#include "base/vec.h"
#include "object/object.h"
#include "os/memory.h"
#include "os/procfs.h"
#include "target/file_cache.h"

/* A range of executable memory. */
struct mapping {
	u64 start, end, offset;
	u64 device, inode;
	u64 mapped_at;	     /* CLOCK_MONOTONIC; 0 if it was there before we came */
	u64 replaced_at;     /* 0 while it is current */
	u32 last_generation; /* of the tables that still had it, once it is replaced */
	char *path;	     /* "" if anonymous */
	/* These are set once the process is open. */
	struct object *object; /* NULL unless it is an ELF file that can be read */
	u64 bias;	       /* an address in the process less the same one in the object */
	struct shared_file *file;
	bool opened;
	bool unknown;	      /* a replaced one: from `mapped_at` on, any code may have been here */
	bool table_requested; /* of the loader, before any walk asked for it */
	bool may_be_copy; /* of a file's code (moved_text.h); until that is settled, read none of it
			   */
	bool is_copy;	  /* it has been found to be one, and is described as the file's */
};

typedef VEC(struct mapping) mapping_list;
typedef VEC(struct code_range) range_list;

/* Where the claims of two runtimes overlap, the one of the higher rank wins. */
enum claim_rank {
	RANK_DESCRIBED, /* by a perf map or the like, which any JIT may write */
	RANK_GUESSED,	/* memory that looks like the runtime's own */
	RANK_KNOWN,	/* by the runtime's own tables or symbols */
	RANK_COUNT,
};

/* What a runtime declares about itself. */
struct runtime_traits {
	enum claim_rank rank;
	/* Its generated code keeps no frame pointer, so until it is attached none is trusted. */
	bool omits_frame_pointers;
	/* That holds once it is attached too, for the code that it has not claimed. */
	bool has_unclaimed_code;
	/* It learns layouts as they are written, so JIT code that has none yet may just be new. */
	bool describes_new_code;
	/*
	 * Only the kernel can read its frames in time. So its step is loaded early, and a forked
	 * child begins with its parent's tables.
	 */
	bool has_frames_on_heap;
	/* Its code is walked and named as native code, so nothing needs to hurry for it. */
	bool is_native;
};

struct process {
	pid_t pid;	   /* as the user sees it */
	pid_t relative;	   /* in whose root its files are sought once it is gone; or 0 */
	pid_t forked_from; /* if this image began as a copy of another process; or 0 */
	char name[COMM_SIZE];
	u64 born_at;	       /* of this image; 0 if it was there before we came */
	u64 ended_at;	       /* by exit or exec; 0 while it runs */
	mapping_list mappings; /* current ones, sorted; they move when more are added */
	mapping_list replaced; /* recent former ones, for the samples that saw them */
	u64 unmapped_at;       /* the latest time that process_unmap() was given */
	u32 mapping_changes;   /* grows with every change to `mappings` */
	bool may_have_copies;  /* a mapping has `may_be_copy` */
	u64 overlaid_at;       /* when the last one got it */

	/* Nothing is read from a process before it is opened, at its first sample. */
	bool opened;
	u32 held_changes;
	pid_t inner_pid; /* in its own pid namespace */
	uid_t uid;
	int root_fd; /* for file_open_in_root(); negative if the process was gone */
	struct memory memory;

	struct store *store;
	struct file_cache *files;
	range_list claims[OWNER_COUNT];
	struct runtime_traits traits[OWNER_COUNT]; /* of the runtimes that were found in it */
	/*
	 * The bytes that its runtimes may hold together. It falls when memory is short. A runtime
	 * that has to leave names out for it counts them in `names_dropped`.
	 */
	size_t allowance;
	u64 names_dropped;
	struct process_tables tables;
	u32 evictions_seen;
	bool tables_outdated;
	bool wants_jvm_debug_info;    /* the user has asked for the one write to a target's data */
	bool vm_starting, vm_unknown; /* then its JIT code keeps no frame pointer that we trust */
};

/* A process with no mappings yet. */
struct process *process_create(pid_t pid, struct file_cache *files);
/* Gives a new process a copy of its parent's name and mappings. */
void process_inherit(struct process *child, const struct process *parent);
void process_destroy(struct process *process);
DEFINE_AUTO(process)

/* Roughly the heap that it holds. */
size_t process_memory(const struct process *process);

/* Adds executable memory, in place of whatever was there. */
void process_map(struct process *process, const struct proc_mapping *mapping, u64 time);
/* The same for a mapping of another list, which it copies. */
void process_insert(struct process *process, struct mapping new);
/*
 * Corrects what a range is known to hold. Nothing counts as replaced by that, and if the range held
 * the same before, it counts as never having been replaced.
 */
void process_restore(struct process *process, struct mapping new);
/* Makes the mapping with this index one that was replaced at `time`. */
void process_unmap(struct process *process, size_t index, u64 time);
/* Whether the two put the same thing at the addresses that they share. */
bool mapping_has_same_content(const struct mapping *a, const struct mapping *b);
/* A new mapping for a part of this one, to be kept in a list. */
struct mapping mapping_part(const struct mapping *mapping, u64 start, u64 end);
void mapping_list_free(mapping_list *list);
/* Adds what /proc lists now. */
int process_read_mappings(struct process *process);
/* Opens the files of the mappings, so that they outlive the process. */
void process_hold_files(struct process *process);
/* Opens its memory, its root and the files of all mappings that are not open yet, and finds moved
 * text. */
void process_open(struct process *process);
/* Forgets the mappings that were replaced before `time`. */
void process_forget_replaced(struct process *process, u64 time);
/* The mapping that held `address` at `time`, or NULL. */
const struct mapping *process_find_mapping(const struct process *process, u64 address, u64 time);

/*
 * Says that the step of `owner` runs in these ranges, in place of its earlier claims. They lie over
 * the mappings, need no order, and must not overlap one another. A range with no table of its own
 * keeps that of the object under it, so its step can call native_step(); its frames are named by
 * whoever pushes them. The runtime owns its tables, and frees them with store_free().
 */
void process_claim(struct process *process, enum owner owner, const struct code_range *ranges,
		   size_t count);

/*
 * Publishes a copy of the runtime's offsets, at most TABLE_SPAN bytes, for walk_runtime_data().
 * Like a claim, it takes effect when the runtime's function returns, and empties the walk's caches.
 */
int process_publish_data(struct process *process, enum owner owner, const void *data, size_t size);

/* Whether its file's table takes only some milliseconds to build. */
bool mapping_is_small(const struct mapping *mapping);
/* The mapping at `address`, if `tables` lack the frame layouts of its object; else NULL. */
const struct mapping *process_lacks_table(const struct process *process, u64 address);
/* Builds the table of that mapping, if there is one. True if that was so. */
bool process_load_table(struct process *process, u64 address);
/* A number for `tables` that no process has had. */
u32 process_next_generation(void);
/* Brings `tables` up to date. True if they changed. */
bool process_update_tables(struct process *process);
