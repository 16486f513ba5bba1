#include "export/calltree.h"

#include "export/classes.h"
#include "export/naming.h"
#include "export/waits.h"

#define NOT_SHOWN ((u32)-1)

struct frame_memo {
	u32 name; /* 0 until it is needed */
	enum frame_kind kind;
};

/* Where a stack last led, and under which root. Most stacks occur under only one. */
struct stack_memo {
	u32 root, node;
	u32 shown; /* the part of it that is in the tree; 0 until it is needed */
};

struct builder {
	struct calltree *tree;
	const struct export_options *options;
	const struct naming *naming;
	struct frame_memo *frames;
	struct stack_memo *stacks;
	u32 *roots;		 /* by context; 0 until it is needed */
	u64 *stack_totals;	 /* the weight of each stack with its callees */
	VEC(u64) leads;		 /* by node: how far the kind of its `frame` is ahead */
	struct hashmap by_stack; /* nodes by root and stack, for stacks under several roots */
	VEC(u32) pending;
};

enum frame_kind frame_kind(const struct symbol *frame)
{
	if (frame->language == LANGUAGE_NONE || frame->flags & SYMBOL_TRUNCATED)
		return KIND_MARKER;
	if (frame->language == LANGUAGE_KERNEL)
		return KIND_KERNEL;
	if (frame->flags & SYMBOL_INLINED)
		return KIND_INLINED;
	if (frame->tier == TIER_INTERPRETED)
		return KIND_INTERPRETED;
	if (frame->tier == TIER_BASELINE)
		return KIND_BASELINE;
	if (frame->tier == TIER_OPTIMIZED || frame->language == LANGUAGE_JIT)
		return KIND_OPTIMIZED;
	return KIND_NATIVE;
}

enum frame_kind frame_kind_in(const struct profile *profile, u32 frame)
{
	struct symbol symbol = profile_frame(profile, frame);

	return frame_is_class(profile, frame) ? KIND_CLASS : frame_kind(&symbol);
}

const char *frame_kind_suffix(enum frame_kind kind)
{
	static const char *const suffixes[KIND_COUNT] = {
		[KIND_KERNEL] = "_[k]",	     [KIND_OPTIMIZED] = "_[j]", [KIND_BASELINE] = "_[1]",
		[KIND_INTERPRETED] = "_[0]", [KIND_INLINED] = "_[i]",
	};

	return suffixes[kind] ?: "";
}

static char *frame_text(const struct symbol *frame, const char *label,
			const struct export_options *options)
{
	AUTO_FREE char *name = frame_label_with_line(frame, label, options);
	const char *suffix = options->kinds ? frame_kind_suffix(frame_kind(frame)) : "";

	return export_clean(xformat("%s%s", name, suffix));
}

static u32 add_node(struct calltree *tree, u32 parent, u32 name)
{
	u32 node = trie_add(&tree->paths, parent, name);

	if (node == tree->nodes.count)
		vec_extend(&tree->nodes, 1);
	return node;
}

static u32 add_group(struct calltree *tree, u32 parent, const char *name)
{
	AUTO_FREE char *text = export_clean(xdup_string(*name ? name : "[unknown]"));

	return add_node(tree, parent, pool_add_string(&tree->names, text));
}

static u32 add_label_group(struct calltree *tree, u32 parent, const struct profile_context *who,
			   const char *key)
{
	AUTO_FREE char *value = context_property(who, key);
	AUTO_FREE char *absent = value ? NULL : xformat("[no %s]", key);

	return add_group(tree, parent, value ?: absent);
}

/* Adds the nodes that come before the frames, and returns the last. */
static u32 add_root(struct builder *b, u32 context, const u8 *labels)
{
	struct context_buffer buffer;
	struct profile_context who =
		profile_sample_context(b->tree->profile, context, labels, &buffer);
	u32 node = 0;

	for (size_t i = 0; i < b->options->group_count; i++)
		node = add_label_group(b->tree, node, &who, b->options->groups[i]);
	if (!b->options->no_process)
		node = add_group(b->tree, node, who.process);
	if (b->options->threads)
		node = add_group(b->tree, node, who.thread);
	return node;
}

static bool is_grouped_by_own_label(const struct builder *b, const struct profile_sample *sample)
{
	for (size_t i = 0; sample->labels && i < b->options->group_count; i++) {
		if (sample_labels_have(sample->labels, b->options->groups[i]))
			return true;
	}
	return false;
}

static u32 root_of(struct builder *b, const struct profile_sample *sample)
{
	u32 *root = &b->roots[sample->context];

	if (is_grouped_by_own_label(b, sample))
		return add_root(b, sample->context, sample->labels);
	if (sample->context && !*root)
		*root = add_root(b, sample->context, NULL);
	return *root;
}

static u32 name_of(struct builder *b, u32 frame)
{
	struct frame_memo *memo = &b->frames[frame];

	if (!memo->name) {
		struct symbol symbol = profile_frame(b->tree->profile, frame);
		const char *label = naming_label(b->naming, frame);
		AUTO_FREE char *text = label ? frame_text(&symbol, label, b->options) : NULL;

		memo->kind = frame_kind_in(b->tree->profile, frame);
		memo->name = text ? pool_add_string(&b->tree->names, text) : NOT_SHOWN;
	}
	return memo->name;
}

/* A function's tiers share a node. A running majority vote picks the frame that stands for it. */
static void vote(struct builder *b, u32 node, u32 frame, u64 weight)
{
	struct call_node *call = &b->tree->nodes.items[node];
	u64 *lead;

	if (node >= b->leads.count)
		vec_extend(&b->leads, node + 1 - b->leads.count);
	lead = &b->leads.items[node];
	if (call->kind == b->frames[frame].kind) {
		*lead += weight;
	} else if (weight < *lead) {
		*lead -= weight;
	} else {
		*lead = weight - *lead;
		call->frame = frame;
		call->kind = b->frames[frame].kind;
	}
}

static bool is_known(const struct builder *b, u32 root, u32 stack)
{
	return b->stacks[stack].node && b->stacks[stack].root == root;
}

static u32 add_stack(struct builder *b, u32 root, u32 stack)
{
	const struct profile *profile = b->tree->profile;
	u32 node;

	for (; stack && !is_known(b, root, stack); stack = profile_stack_caller(profile, stack))
		vec_push(&b->pending, stack);
	node = stack ? b->stacks[stack].node : root;
	while (b->pending.count) {
		u32 callee = b->pending.items[--b->pending.count];
		u32 frame = profile_stack_frame(profile, callee), name = name_of(b, frame);

		if (name != NOT_SHOWN) {
			node = add_node(b->tree, node, name);
			vote(b, node, frame, b->stack_totals[callee]);
			b->stack_totals[callee] = 0; /* one vote each */
		}
		b->stacks[callee].root = root;
		b->stacks[callee].node = node;
	}
	return node;
}

static u32 shown_part(struct builder *b, const struct profile_sample *sample)
{
	struct stack_memo *memo = &b->stacks[sample->stack];

	if (b->options->cut_waits && !memo->shown)
		memo->shown = waiting_call(b->tree->profile, sample->stack, sample->weight);
	return memo->shown ?: sample->stack;
}

static u32 node_of(struct builder *b, const struct profile_sample *sample)
{
	u32 root = root_of(b, sample), stack = shown_part(b, sample);
	struct hashmap_entry *entry;

	if (!b->stacks[stack].node || is_known(b, root, stack))
		return add_stack(b, root, stack);
	entry = hashmap_put(&b->by_stack, (u64)root << 32 | stack);
	if (!entry->value)
		entry->value = add_stack(b, root, stack);
	return entry->value;
}

static void add_samples(struct builder *b)
{
	struct calltree *tree = b->tree;
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);

	for (u32 stack = profile_stack_count(tree->profile); stack; stack--)
		b->stack_totals[profile_stack_caller(tree->profile, stack)] +=
			b->stack_totals[stack];

	tree->sample_nodes = xcalloc(count, sizeof(u32));
	for (size_t i = 0; i < count; i++) {
		u32 node = node_of(b, &samples[i]);

		tree->sample_nodes[i] = node;
		tree->nodes.items[node].self += measure_sample(tree->measure, &samples[i]);
	}
	for (u32 node = calltree_size(tree); node--;) {
		struct call_node *call = &tree->nodes.items[node];

		call->total += call->self;
		if (node)
			tree->nodes.items[calltree_parent(tree, node)].total += call->total;
	}
}

static int compare_names_backwards(const void *a, const void *b, void *tree)
{
	return strcmp(calltree_name(tree, *(const u32 *)b), calltree_name(tree, *(const u32 *)a));
}

static void prepend(struct calltree *tree, u32 node)
{
	struct call_node *parent = &tree->nodes.items[calltree_parent(tree, node)];

	tree->nodes.items[node].sibling = parent->child;
	parent->child = node;
}

static void link_children(struct calltree *tree)
{
	AUTO_VEC VEC(u32) children = { 0 };

	vec_for_each(call, &tree->nodes)
		call->child = 0;
	for (u32 node = 1; node < calltree_size(tree); node++)
		prepend(tree, node);
	vec_for_each(call, &tree->nodes) {
		if (!call->child || !calltree_node(tree, call->child)->sibling)
			continue;
		children.count = 0;
		for (u32 child = call->child; child; child = calltree_node(tree, child)->sibling)
			vec_push(&children, child);
		qsort_r(children.items, children.count, sizeof(u32), compare_names_backwards, tree);
		call->child = 0;
		vec_for_each(child, &children)
			prepend(tree, *child);
	}
}

static struct calltree *create(const struct profile *profile, const struct naming *naming,
			       const struct export_options *options)
{
	struct calltree *tree = xcalloc(1, sizeof(*tree));
	struct builder b = {
		.tree = tree,
		.options = options,
		.naming = naming,
		.frames = xcalloc(profile_frame_count(profile) + 1, sizeof(*b.frames)),
		.stacks = xcalloc(profile_stack_count(profile) + 1, sizeof(*b.stacks)),
		.roots = xcalloc(profile_context_count(profile) + 1, sizeof(*b.roots)),
		.stack_totals = measure_by_stack(profile),
	};

	tree->profile = profile;
	tree->measure = measure_of(profile);
	trie_init(&tree->paths);
	vec_extend(&tree->nodes, 1);
	add_samples(&b);
	link_children(tree);

	free(b.frames);
	free(b.stacks);
	free(b.roots);
	free(b.stack_totals);
	vec_free(&b.leads);
	vec_free(&b.pending);
	hashmap_deinit(&b.by_stack);
	return tree;
}

struct calltree *calltree_create(const struct profile *profile,
				 const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(profile, options);

	return create(profile, naming, options);
}

void calltree_create_pair(const struct profile *const profiles[2],
			  const struct export_options *options, struct calltree *out[2])
{
	struct naming *namings[2];

	naming_create_pair(profiles, options, namings);
	for (int run = 0; run < 2; run++) {
		out[run] = create(profiles[run], namings[run], options);
		naming_destroy(namings[run]);
	}
}

void calltree_destroy(struct calltree *tree)
{
	if (!tree)
		return;
	pool_deinit(&tree->names);
	trie_deinit(&tree->paths);
	vec_free(&tree->nodes);
	free(tree->sample_nodes);
	free(tree);
}

u32 *calltree_graft(struct calltree *tree, const struct calltree *other)
{
	AUTO_FREE u32 *names = xcalloc(pool_count(&other->names) + 1, sizeof(u32));
	u32 *nodes = xcalloc(calltree_size(other), sizeof(u32));

	for (u32 name = 1; name <= pool_count(&other->names); name++)
		names[name] = pool_add_string(&tree->names, pool_get(&other->names, name));
	for (u32 node = 1; node < calltree_size(other); node++)
		nodes[node] = add_node(tree, nodes[calltree_parent(other, node)],
				       names[calltree_name_id(other, node)]);
	link_children(tree);
	return nodes;
}

u32 calltree_next(const struct calltree *tree, u32 node, u32 *depth)
{
	if (calltree_node(tree, node)->child) {
		++*depth;
		return calltree_node(tree, node)->child;
	}
	for (; node && !calltree_node(tree, node)->sibling; node = calltree_parent(tree, node))
		--*depth;
	return calltree_node(tree, node)->sibling;
}
