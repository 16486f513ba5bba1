/* The dex files that a process has loaded, and had lately. Each is read when it is first needed. */
#pragma once

#include "runtime/art/dex.h"
#include "runtime/jit/allowance.h"
#include "runtime/jit/descriptor.h"
#include "runtime/runtime.h"

#define DEX_DESCRIPTOR_SYMBOL "__dex_debug_descriptor"

/* The dex file that is being read. */
struct dex_read {
	struct loaded_dex *loaded; /* or NULL */
	u8 *bytes;
	u64 done;
	int fd;	    /* of the file that backs its memory, or -1 */
	u64 offset; /* in that */
};

struct dex_list {
	struct process *process;
	struct descriptor descriptor;
	VEC(struct loaded_dex *) files; /* the oldest first */
	struct dex_read read;
	size_t memory; /* of the files that are read, or being read */
	struct allowance allowance;
	/* When the list was last known in full, its lock then, and what has been seen of it since.
	 */
	u64 settled_at;
	u32 settled_lock, changes_seen;
	u64 dropped; /* frames whose file had no room */
};

struct found_dex {
	const struct dex *dex; /* it holds until the next call */
	u64 start;	       /* in the process */
	bool is_loaded;	       /* still */
};

/* Whether this file is the one that is meant, given the offset in it of the address. */
typedef bool dex_filter(const struct dex *dex, u64 offset);

/* `address` is that of the descriptor. */
void dex_list_init(struct dex_list *list, struct process *process, u64 address);
void dex_list_deinit(struct dex_list *list);

/* These five serve the calls of the same names in struct runtime_ops. */
void dex_list_refresh(struct dex_list *list);
bool dex_list_is_behind(const struct dex_list *list);
size_t dex_list_memory(const struct dex_list *list);
void dex_list_shrink(struct dex_list *list);
void dex_list_each_code(struct dex_list *list, code_visitor *visit, void *arg);

/*
 * The file that held `address` at the query's time. Compact files share their data, so several may
 * have. Fails with -EAGAIN until it has been read, -ENOSPC if it has no room, and -ENOENT if it is
 * lost.
 */
int dex_list_find(struct dex_list *list, u64 address, const struct frame_query *query,
		  dex_filter *accepts, struct found_dex *out);
