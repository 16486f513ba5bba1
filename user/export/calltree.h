/*
 * A profile's samples merged by the names that a report shows: one node for each distinct path of
 * groups, process, thread and frames. Names here are clean text, safe on a terminal.
 */
#pragma once

#include "base/hashmap.h"
#include "export/export.h"
#include "export/measure.h"
#include "profile/pool.h"
#include "profile/trie.h"

/* What colours a frame. flamegraph/colours.js lists them in the same order. */
enum frame_kind {
	KIND_GROUP, /* no frame: a label, a process or a thread */
	KIND_NATIVE,
	KIND_KERNEL,
	KIND_OPTIMIZED,
	KIND_BASELINE,
	KIND_INTERPRETED,
	KIND_INLINED,
	KIND_MARKER,
	KIND_CLASS, /* export/classes.h */
	KIND_COUNT
};

/* A symbol alone does not tell a class from a marker. */
enum frame_kind frame_kind(const struct symbol *frame);
enum frame_kind frame_kind_in(const struct profile *profile, u32 frame);
/* What the option `kinds` appends to a name: "_[k]" and the like, or "". */
const char *frame_kind_suffix(enum frame_kind kind);

struct call_node {
	u64 self, total;
	u32 child, sibling; /* the first callee and the next of the caller's, by name; 0 for none */
	u32 frame;	    /* one of the kind that most of its weight has; 0 for a group */
	enum frame_kind kind;
};

struct calltree {
	const struct profile *profile;
	enum measure measure;
	struct pool names;
	struct trie paths;	     /* items are ids of `names` */
	VEC(struct call_node) nodes; /* by the ids of `paths`; node 0 is the whole profile */
	u32 *sample_nodes;	     /* where each of the profile's samples ends */
};

struct calltree *calltree_create(const struct profile *profile,
				 const struct export_options *options);
/* The trees of a diff, in which a function has one name though its file was moved or edited. */
void calltree_create_pair(const struct profile *const profiles[2],
			  const struct export_options *options, struct calltree *out[2]);
void calltree_destroy(struct calltree *tree);
DEFINE_AUTO(calltree)

/* Adds the paths of `other` that `tree` lacks, with no weight. Gives, to free, each one's node. */
u32 *calltree_graft(struct calltree *tree, const struct calltree *other);

static inline u32 calltree_size(const struct calltree *tree)
{
	return tree->nodes.count;
}

static inline const struct call_node *calltree_node(const struct calltree *tree, u32 node)
{
	return &tree->nodes.items[node];
}

static inline u32 calltree_parent(const struct calltree *tree, u32 node)
{
	return trie_parent(&tree->paths, node);
}

/* The node that a table credits with what ends in `node`: itself, or the caller of a class. */
static inline u32 calltree_credited(const struct calltree *tree, u32 node)
{
	return calltree_node(tree, node)->kind == KIND_CLASS ? calltree_parent(tree, node) : node;
}

/* Node 0 has no name. */
static inline u32 calltree_name_id(const struct calltree *tree, u32 node)
{
	return trie_item(&tree->paths, node);
}

static inline const char *calltree_name(const struct calltree *tree, u32 node)
{
	return pool_get(&tree->names, calltree_name_id(tree, node));
}

/* The node after `node` in a walk from node 0, callers first, or 0. It keeps `depth` current. */
u32 calltree_next(const struct calltree *tree, u32 node, u32 *depth);
