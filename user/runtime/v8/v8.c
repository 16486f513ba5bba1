/* V8 as a runtime: claims its builtins and its generated code, and has their frames named. */
#include <errno.h>

#include "runtime/common/trust.h"
#include "runtime/v8/claims.h"
#include "runtime/v8/names.h"

struct engine_file {
	struct v8_build build;
	struct v8_builtins builtins;
};

struct v8 {
	struct process *process;
	const struct engine_file *file;
	struct memory live; /* borrows the process's descriptor */
	struct trust trust;
	struct v8_claims claims;
	struct v8_names names;
};

static int analyze(struct object *object, void **analysis, char **why)
{
	AUTO_FREE struct engine_file *file = xcalloc(1, sizeof(*file));
	int err = v8_read_build(object, &file->build, why);

	if (err)
		return err;
	v8_builtins_init(&file->builtins, object, &file->build);
	*analysis = TAKE(file);
	return 0;
}

static void free_analysis(void *analysis)
{
	struct engine_file *file = analysis;

	if (file)
		v8_builtins_deinit(&file->builtins);
	free(file);
}

/* The step finds generated code by itself until the process has its claims. */
static bool describe_file(const void *analysis, struct file_runtime *out)
{
	const struct v8_build *build = &((const struct engine_file *)analysis)->build;
	struct v8_data data = v8_kernel_data(build);

	out->claims[0] = (struct code_range){ .start = build->builtins,
					      .end = build->builtins + build->builtins_size,
					      .tag = V8_RANGE_BUILTINS };
	out->data_size = sizeof(data);
	memcpy(out->data, &data, sizeof(data));
	return !build->misfit;
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	const struct engine_file *file = analysis;
	struct v8_data data = v8_kernel_data(&file->build);
	int err = process_publish_data(process, OWNER_V8, &data, sizeof(data));
	struct v8 *v8;

	if (err) {
		*why = xformat("cannot publish the offsets of V8: %s", strerror(-err));
		return err;
	}
	v8 = xcalloc(1, sizeof(*v8));
	*v8 = (struct v8){
		.process = process,
		.file = file,
		.live = process->memory,
		.trust = { .process = process,
			   .file = mapping->file,
			   .owner = OWNER_V8,
			   .runtime = "V8",
			   .version = file->build.version },
		.claims = { .process = process,
			    .reader = &v8->names.reader,
			    .file = mapping->file,
			    .builtins = &file->builtins,
			    .wasm = &v8->names.wasm.engine },
	};
	v8_names_init(&v8->names, &file->build, mapping->bias, &process->memory, &v8->live);
	if (file->build.misfit)
		trust_refute(&v8->trust, file->build.misfit);
	else
		trust_note_check(&v8->trust, NULL);
	v8_claims_update(&v8->claims, 0);
	*state = v8;
	return 0;
}

static void destroy(void *state)
{
	struct v8 *v8 = state;

	trust_deinit(&v8->trust);
	v8_claims_deinit(&v8->claims);
	v8_names_deinit(&v8->names);
	free(v8);
}

static void refresh(void *state, u64 pc)
{
	struct v8 *v8 = state;

	v8_claims_update(&v8->claims, pc);
}

static size_t memory(void *state)
{
	const struct v8 *v8 = state;

	return sizeof(*v8) + v8_names_memory(&v8->names) + v8_claims_memory(&v8->claims);
}

static void shrink(void *state)
{
	v8_names_shrink(&((struct v8 *)state)->names);
}

static enum naming name_builtin(const struct v8 *v8, const struct frame *frame,
				struct symbol_list *out)
{
	const struct v8_builtins *builtins = &v8->file->builtins;
	s64 offset = v8_builtin_offset(&v8->claims, frame_instruction(frame));

	if (V8_KIND(frame) == V8_FRAME_BUILTIN_CALLER &&
	    (offset < 0 ||
	     !v8_builtins_lack_frame(builtins, v8_builtin_offset(&v8->claims, frame->data))))
		return NAMING_LASTING;
	if (offset < 0)
		return NAMING_NOT_MINE;
	/* The deoptimiser makes its frames return to the start of a builtin, which has not run yet.
	 */
	if (frame->flags & FRAME_EXACT || !v8_builtins_start_at(builtins, offset + 1))
		v8_builtins_name(builtins, offset, out);
	return NAMING_LASTING;
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	const struct frame *frame = &query->frame;
	struct v8 *v8 = state;

	if (frame->owner != OWNER_V8)
		return NAMING_NOT_MINE;
	if (V8_KIND(frame) == V8_FRAME_BUILTIN || V8_KIND(frame) == V8_FRAME_BUILTIN_CALLER)
		return name_builtin(v8, frame, out);
	return v8_name_frame(&v8->names, query, out);
}

static void describe(void *state, FILE *out)
{
	const struct v8 *v8 = state;

	fprintf(out, "V8 %s, with offsets from its v8dbg_ symbols\n", v8->file->build.version);
	trust_describe(&v8->trust, "The offsets fit its interpreter's code",
		       "The offsets are not checked", out);
}

const struct runtime_ops v8_runtime = {
	.name = "V8",
	/* Its claims rest on what memory holds, so those from a VM's own tables come first. */
	.traits = { .rank = RANK_GUESSED },
	.match = v8_is_engine,
	.usual_name = "node",
	.analyze = analyze,
	.free_analysis = free_analysis,
	.describe_file = describe_file,
	.attach = attach,
	.refresh = refresh,
	.memory = memory,
	.shrink = shrink,
	.symbolize = symbolize,
	.describe = describe,
	.destroy = destroy,
};
