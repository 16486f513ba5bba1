/*
 * The smallest runtime, as an example. With bpf/unwind/toy.c and this line in include/runtimes.h it
 * is complete:
 *
 *   X(20, TOY, toy, toy_step, no_rescue, no_copy, no_copy)
 */
#include <errno.h>

#include "runtime/runtime.h"

/* What the file alone tells, in its own addresses. All processes that map it share this. */
struct toy_file {
	u64 top_frame;
	u64 run, run_size;
};

static bool toy_match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "toy_top_frame", &symbol);
}

static int toy_analyze(struct object *object, void **analysis, char **why)
{
	struct object_symbol top_frame, run;

	if (!object_find_export(object, "toy_top_frame", &top_frame) ||
	    !object_find_export(object, "toy_run", &run)) {
		*why = xformat("%s does not export toy_run", object_path(object));
		return -ENOENT;
	}
	*analysis = xdup(&(struct toy_file){ top_frame.address, run.address, run.size },
			 sizeof(struct toy_file));
	return 0;
}

/* Claims the code in which the step runs, and tells the step where the frames are. */
static int toy_attach(struct process *process, const struct mapping *mapping, const void *analysis,
		      void **state, char **why)
{
	const struct toy_file *file = analysis;
	u64 top_frame = file->top_frame + mapping->bias, run = file->run + mapping->bias;
	int err = process_publish_data(process, OWNER_TOY, &top_frame, sizeof(top_frame));

	if (err) {
		*why = xdup_string("the toy's offsets have no room; raise --memory");
		return err;
	}
	process_claim(process, OWNER_TOY,
		      &(struct code_range){ .start = run, .end = run + file->run_size }, 1);
	*state = process; /* It needs no state of its own. */
	return 0;
}

/* A frame is the address of its function's name, which never changes. */
static enum naming toy_symbolize(void *state, const struct frame_query *query,
				 struct symbol_list *out)
{
	const struct process *process = state;
	char name[64];

	if (query->frame.owner != OWNER_TOY)
		return NAMING_NOT_MINE;
	if (memory_read_string(&process->memory, query->frame.address, name, sizeof(name))) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	symbol_list_add(out, &(struct symbol){ .name = name,
					       .module = "Toy",
					       .language = LANGUAGE_JIT,
					       .tier = TIER_INTERPRETED });
	return NAMING_LASTING;
}

static void toy_describe(void *state UNUSED, FILE *out)
{
	fprintf(out, "Toy interpreter, runtime number %d\n", OWNER_TOY);
}

static void toy_destroy(void *state UNUSED)
{
}

const struct runtime_ops toy_runtime = {
	.name = "Toy",
	.traits = { .rank = RANK_KNOWN },
	.match = toy_match,
	.analyze = toy_analyze,
	.attach = toy_attach,
	.symbolize = toy_symbolize,
	.describe = toy_describe,
	.destroy = toy_destroy,
};
