/*
 * Follows the list of a debug descriptor while its process changes it: GDB's plain one, or one of
 * ART's two versions, which add sequence locks and times.
 */
#pragma once

#include "os/memory.h"
#include "runtime/jit/skipped.h"
#include "runtime/jit/split_map.h"
#include "runtime/jit/turn.h"

#define DESCRIPTOR_ENTRY_LIMIT (1U << 20)
#define DESCRIPTOR_FILE_LIMIT (256U << 20)

enum descriptor_kind {
	DESCRIPTOR_GDB,
	DESCRIPTOR_ANDROID1, /* ART 10: one lock for the list */
	DESCRIPTOR_ANDROID2, /* ART 11 and later: a lock in each entry too */
};

/* The file that an entry points to. */
struct listed_file {
	u64 entry;
	u64 address, size;
	u64 born;
	void *copy; /* if the watcher wants one; borrowed */
};

struct descriptor_watcher {
	bool wants_copies;
	/* Gets new files, the oldest first. Its result is what `remove` gets. */
	void *(*add)(void *arg, const struct listed_file *file);
	void (*remove)(void *arg, void *handle, u64 time);
	/* Optional. Whether a file of this size can be copied and added now, or has to wait. */
	bool (*has_room)(void *arg, u64 size);
};

struct descriptor {
	const struct memory *memory;
	u64 address;
	const struct descriptor_watcher *watcher;
	void *arg;

	/* The owner may lower these. Only the newest entries are followed. */
	size_t entry_limit, file_limit;
	u64 dropped; /* entries that were left out for that, or at least one for the list's rest */

	enum descriptor_kind kind;
	struct split_map entries; /* by address */
	struct pass *pass;	  /* the one that is under way, or NULL */
	struct skipped skipped;
	u64 state;	 /* a hash of the descriptor and its newest entry */
	u64 checked_at;	 /* when the list was last known to hold nothing new */
	u64 read_until;	 /* the same, or when the last attempt to find that out began */
	u64 walked_at;	 /* when it was last walked to its end */
	u64 walk_cost;	 /* and the CPU time of that */
	u32 walked_lock; /* the value of ART's lock then: it grows by 2 with each change */
	bool unsettled;	 /* it has changed since */
	bool broken;	 /* that walk met a fault, which is counted once */
	bool cut_short;	 /* that walk ended at `entry_limit` */
	u32 pass_number;
};

void descriptor_init(struct descriptor *descriptor, const struct memory *memory, u64 address,
		     const struct descriptor_watcher *watcher, void *arg);
/* Removes all entries. */
void descriptor_deinit(struct descriptor *descriptor);

/*
 * Tells the watcher what has changed, until `turn` is over. A list that has not changed costs a few
 * small reads.
 */
void descriptor_poll(struct descriptor *descriptor, struct turn *turn);
/* Whether the last poll had to stop before it was done. */
bool descriptor_is_behind(const struct descriptor *descriptor);
/* The heap that it holds. */
size_t descriptor_memory(const struct descriptor *descriptor);
/* Warns once if entries were skipped. `symbol` is the descriptor's name. */
void descriptor_warn(struct descriptor *descriptor, pid_t pid, const char *symbol);
const char *descriptor_kind_name(enum descriptor_kind kind);
