/* V8 as a runtime: claims its builtins and its generated code, and has their frames named. */
#include <errno.h>

#include "base/log.h"
#include "runtime/v8/names.h"

/* So much of the builtins' start tells a copy of them from other code. */
#define SAMPLE_SIZE 64
#define COPIES_LIMIT 64

struct v8 {
	struct process *process;
	struct object *object;
	struct v8_build build;
	struct v8_heap heap;
	struct v8_scripts scripts;
	/* For short calls, an isolate maps or copies the builtins next to its own code. */
	VEC(u64) copies;
	u32 mappings_seen;
};

static void destroy(void *state)
{
	struct v8 *v8 = state;

	v8_scripts_deinit(&v8->scripts);
	v8_heap_deinit(&v8->heap);
	vec_free(&v8->copies);
	free(v8);
}

/* Where the builtins would start if this mapping held some of them, or 0. */
static u64 builtins_in(struct v8 *v8, const struct mapping *mapping)
{
	u8 ours[SAMPLE_SIZE], theirs[SAMPLE_SIZE];
	u64 start = v8->build.builtins + mapping->bias;

	if (mapping->object == v8->object)
		return start < mapping->end && start + v8->build.builtins_size > mapping->start
			       ? start
			       : 0;
	if (mapping->path[0] || mapping->end - mapping->start < v8->build.builtins_size ||
	    object_read(v8->object, v8->build.builtins, ours, sizeof(ours)) ||
	    memory_read(&v8->process->memory, mapping->start, theirs, sizeof(theirs)))
		return 0;
	return memcmp(ours, theirs, sizeof(ours)) == 0 ? mapping->start : 0;
}

static bool is_java_code(const struct process *process, const struct mapping *mapping)
{
	for (int owner = OWNER_ART; owner <= OWNER_OPENJ9; owner++) {
		vec_for_each(claim, &process->claims[owner]) {
			if (claim->start < mapping->end && claim->end > mapping->start)
				return true;
		}
	}
	return false;
}

static bool is_anonymous(const struct mapping *mapping)
{
	return !mapping->path[0] || starts_with(mapping->path, "[anon:");
}

static void claim_code(struct v8 *v8)
{
	struct process *process = v8->process;
	AUTO_VEC range_list ranges = { 0 };

	v8->mappings_seen = process->mapping_changes;
	v8->copies.count = 0;
	vec_for_each(mapping, &process->mappings) {
		struct code_range range = { .start = mapping->start, .end = mapping->end };
		u64 builtins = v8->copies.count < COPIES_LIMIT ? builtins_in(v8, mapping) : 0;

		if (builtins) {
			vec_push(&v8->copies, builtins);
			range.start = MAX(range.start, builtins);
			range.end = MIN(range.end, builtins + v8->build.builtins_size);
			range.tag = V8_RANGE_BUILTINS;
			vec_push(&ranges, range);
			range = (struct code_range){ .start = range.end, .end = mapping->end };
		}
		if (is_anonymous(mapping) && !is_java_code(process, mapping))
			vec_push(&ranges, range);
	}
	process_claim(process, OWNER_V8, ranges.items, ranges.count);
}

static void complain(const struct v8 *v8, struct shared_file *file)
{
	if (!(file->warned & 1U << OWNER_V8))
		log_warning(
			"pid %d: this V8 %s is not laid out as expected (%s), so its stacks are marked and have only native frames",
			v8->process->pid, v8->build.version, v8->build.misfit);
	file->warned |= 1U << OWNER_V8;
}

static int attach(struct process *process, const struct mapping *mapping,
		  const void *analysis UNUSED, void **state, char **why)
{
	struct v8_layout layout;
	struct v8_build build;
	struct v8 *v8;
	int err = v8_read_build(mapping->object, &build, why);

	if (err)
		return err;
	layout = v8_step_layout(&build);
	err = process_publish_data(process, OWNER_V8, &layout, sizeof(layout));
	if (err) {
		*why = xformat("cannot publish the offsets of V8: %s", strerror(-err));
		return err;
	}
	v8 = xcalloc(1, sizeof(*v8));
	*v8 = (struct v8){
		.process = process,
		.object = mapping->object,
		.build = build,
		.heap = { .memory = &process->memory, .build = &v8->build },
	};
	if (build.misfit)
		complain(v8, mapping->file);
	claim_code(v8);
	*state = v8;
	return 0;
}

static void refresh(void *state, u64 pc UNUSED)
{
	struct v8 *v8 = state;

	if (v8->mappings_seen != v8->process->mapping_changes && !v8->process->ended_at)
		claim_code(v8);
}

static bool name_builtin(const struct v8 *v8, const struct frame *frame, struct symbol_list *out)
{
	u64 pc = frame_instruction(frame);

	vec_for_each(start, &v8->copies) {
		if (pc - *start < v8->build.builtins_size) {
			object_symbolize(v8->object, v8->build.builtins + pc - *start, out);
			/* Its address is the object's, which the process may not have. */
			out->code_size = 0;
			return true;
		}
	}
	return false;
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	struct v8 *v8 = state;

	if (query->frame.owner != OWNER_V8)
		return NAMING_NOT_MINE;
	if (V8_KIND(&query->frame) == V8_FRAME_BUILTIN)
		return name_builtin(v8, &query->frame, out) ? NAMING_LASTING : NAMING_NOT_MINE;
	return v8_name_frame(&v8->heap, &v8->scripts, &query->frame, out);
}

static void describe(void *state, FILE *out)
{
	const struct v8 *v8 = state;

	fprintf(out, "V8 %s, with offsets from its v8dbg_ symbols\n", v8->build.version);
	if (v8->build.misfit)
		fprintf(out,
			"The offsets do not fit (%s): stacks are marked, and have only native frames\n",
			v8->build.misfit);
	else
		fputs("The offsets fit its interpreter's code\n", out);
}

const struct runtime_ops v8_runtime = {
	.name = "V8",
	.traits = { .rank = RANK_GUESSED },
	.match = v8_is_engine,
	.attach = attach,
	.refresh = refresh,
	.symbolize = symbolize,
	.describe = describe,
	.destroy = destroy,
};
