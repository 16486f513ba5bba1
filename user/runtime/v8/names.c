#include "runtime/v8/names.h"

#include "runtime/v8/code.h"

/* The size of an ordinary page of code. */
#define BARE_CODE_REACH (256 << 10)
#define STUB_NAME "[V8 regexp or stub]"

struct naming_job {
	struct v8_heap *heap;
	struct v8_copies *copies;
	const struct frame *frame;
	struct symbol_list *out;
};

static bool is_frames_function(const struct frame *frame, const struct v8_function *function)
{
	u64 differences = v8_frame_data(0, function->literal) ^ v8_frame_data(0, frame->data);

	return function->script_id == frame->identity && !differences;
}

static bool read_own_function(const struct naming_job *job, struct v8_function *function)
{
	return v8_read_function(job->heap, V8_DATA_SHARED(job->frame->data), function) &&
	       is_frames_function(job->frame, function);
}

static bool add(const struct naming_job *job, const struct v8_function *function, s64 position,
		struct symbol symbol)
{
	return v8_name_function(job->heap, job->copies, function, position, symbol, job->out);
}

static bool name_interpreted(const struct naming_job *job)
{
	const struct frame *frame = job->frame;
	/* The interpreter counts from the array's tagged address. */
	s64 offset = (s64)frame->address + V8_TAG - job->heap->build->at.bytecode_data;
	struct v8_function function;
	enum tier tier;
	u64 bytecode;

	if (!read_own_function(job, &function))
		return false;
	bytecode = v8_bytecode_of(job->heap, &function);
	if (V8_SEAL(frame) && V8_SEAL(frame) != v8_seal(bytecode))
		return false;
	/* A builtin that enters or leaves baseline code runs on its frame with no offset. */
	tier = !frame->address && v8_has_baseline(job->heap, &function) ? TIER_BASELINE
									: TIER_INTERPRETED;
	return add(job, &function, v8_bytecode_position(job->heap, bytecode, offset),
		   (struct symbol){ .tier = tier });
}

static bool name_baseline(const struct naming_job *job, const struct v8_code *code)
{
	u64 pc = frame_instruction(job->frame);
	struct v8_function function;

	return read_own_function(job, &function) &&
	       v8_bytecode_of(job->heap, &function) == code->data &&
	       add(job, &function, v8_baseline_position(job->heap, code, pc),
		   (struct symbol){ .address = pc, .tier = TIER_BASELINE });
}

static bool name_optimized(const struct naming_job *job, const struct v8_code *code)
{
	struct v8_inlined calls[V8_INLINE_LIMIT];
	size_t count = v8_inlined_at(job->heap, code, job->frame, calls);
	struct v8_function function;

	for (size_t i = 0; i < count; i++) {
		if (!v8_read_function(job->heap, calls[i].shared, &function) ||
		    !add(job, &function, calls[i].position,
			 (struct symbol){ .address = frame_instruction(job->frame),
					  .tier = TIER_OPTIMIZED,
					  .flags = i + 1 < count ? SYMBOL_INLINED : 0 }))
			return false;
	}
	return count &&
	       (V8_KIND(job->frame) == V8_FRAME_CODE || is_frames_function(job->frame, &function));
}

static void add_generated(const struct naming_job *job, const char *name)
{
	symbol_list_add(job->out, &(struct symbol){ .name = name,
						    .module = "V8",
						    .address = frame_instruction(job->frame) });
}

static bool is_same_code(const struct naming_job *job)
{
	const struct frame *frame = job->frame;

	return !V8_SEAL(frame) ||
	       V8_SEAL(frame) == v8_seal(reader_u64(job->heap->reader, frame->address));
}

static bool name_compiled(const struct naming_job *job, const struct v8_code *code)
{
	job->out->code_start = code->start;
	job->out->code_size = code->size;
	if (code->tier == TIER_OPTIMIZED)
		return name_optimized(job, code);
	if (code->tier == TIER_BASELINE)
		return name_baseline(job, code);
	/* The stub that calls into WebAssembly has a frame like a function's. */
	if (!v8_is_webassembly_export(job->heap, V8_DATA_SHARED(job->frame->data)))
		return false;
	add_generated(job, STUB_NAME);
	return true;
}

static bool name_function(const struct naming_job *job)
{
	struct v8_code code;

	if (V8_KIND(job->frame) == V8_FRAME_INTERPRETED)
		return name_interpreted(job);
	return is_same_code(job) &&
	       v8_find_code(job->heap, frame_instruction(job->frame), V8_CODE_SIZE_LIMIT, &code) &&
	       name_compiled(job, &code);
}

/* A frame with no function has no identity either, so a function's name is not kept for it. */
static enum naming name_bare_code(const struct naming_job *job)
{
	struct v8_code code;

	/* WebAssembly lies outside the heap. */
	if (!v8_find_code(job->heap, frame_instruction(job->frame), BARE_CODE_REACH, &code)) {
		add_generated(job, "[anonymous code]");
		return NAMING_LASTING;
	}
	if (code.tier == TIER_NONE) {
		add_generated(job, STUB_NAME);
		return NAMING_LASTING;
	}
	if (!is_same_code(job) || !name_compiled(job, &code)) {
		symbol_list_clear(job->out);
		symbol_list_add_stale(job->out);
	}
	return NAMING_FOR_NOW;
}

/* The code is gone, and with it what it had inlined. The function that it was for may live on. */
static void name_remains(const struct naming_job *job)
{
	struct v8_function function;

	job->heap->reader->failed = false;
	symbol_list_add_stale(job->out);
	if (V8_KIND(job->frame) == V8_FRAME_COMPILED && read_own_function(job, &function))
		add(job, &function, V8_NO_POSITION, (struct symbol){ 0 });
}

enum naming v8_name_frame(struct v8_heap *heap, struct v8_copies *copies, const struct frame *frame,
			  struct symbol_list *out)
{
	const struct naming_job job = { heap, copies, frame, out };

	READER_CACHE_PAGES(heap->reader);
	if (V8_KIND(frame) == V8_FRAME_CODE)
		return name_bare_code(&job);
	if (name_function(&job))
		return NAMING_LASTING;
	symbol_list_clear(out);
	name_remains(&job);
	return NAMING_FOR_NOW;
}
