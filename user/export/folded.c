/* Folded stacks: `PROCESS;root;...;leaf COUNT`, in the order of their names. */
#include "export/calltree.h"

static u64 folded_count(enum measure measure, u64 value)
{
	return measure == MEASURE_TIME ? MAX((value + 500) / 1000, 1) : value;
}

/* Other tools join folded stacks by name, so a name does not depend on what else was sampled. */
static struct calltree *create_tree(const struct profile *profile, struct export_options options)
{
	options.bare_names = true;
	return calltree_create(profile, &options);
}

void export_folded(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO(calltree) struct calltree *tree = create_tree(profile, *options);
	AUTO_VEC VEC(char) line = { 0 };
	AUTO_VEC VEC(size_t) ends = { 0 }; /* the length of the line at each depth */
	u64 nameless = calltree_node(tree, 0)->self;
	u32 depth = 0;

	if (nameless)
		fprintf(file, "[unknown] %llu\n", folded_count(tree->measure, nameless));
	vec_push(&ends, 0);
	for (u32 node = 0; (node = calltree_next(tree, node, &depth)) && !ferror(file);) {
		size_t length = pool_size(&tree->names, calltree_name_id(tree, node));
		u64 self = calltree_node(tree, node)->self;

		line.count = ends.items[depth - 1];
		if (depth > 1)
			vec_push(&line, ';');
		memcpy(vec_extend(&line, length), calltree_name(tree, node), length);
		ends.count = depth;
		vec_push(&ends, line.count);
		if (self) {
			fwrite(line.items, 1, line.count, file);
			fprintf(file, " %llu\n", folded_count(tree->measure, self));
		}
	}
}
