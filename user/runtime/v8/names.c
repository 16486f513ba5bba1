#include "runtime/v8/names.h"

void v8_names_init(struct v8_names *names, const struct v8_build *build, u64 bias,
		   const struct memory *memory, const struct memory *live)
{
	*names = (struct v8_names){
		.reader.memory = memory,
		.live_reader.memory = live,
		.heap = { .reader = &names->reader, .build = build, .live = &names->live_heap },
		.live_heap = { .reader = &names->live_reader, .build = build },
	};
	v8_copies_init(&names->copies);
	v8_wasm_init(&names->wasm, &names->live_heap,
		     build->wasm_state ? build->wasm_state + bias : 0);
}

void v8_names_shrink(struct v8_names *names)
{
	v8_copies_clear(&names->copies);
	v8_code_list_clear(&names->codes);
	v8_wasm_clear(&names->wasm);
}

void v8_names_deinit(struct v8_names *names)
{
	v8_names_shrink(names);
	v8_heap_deinit(&names->heap);
	v8_heap_deinit(&names->live_heap);
}

size_t v8_names_memory(const struct v8_names *names)
{
	return v8_copies_memory(&names->copies) + table_memory(&names->heap.types) +
	       table_memory(&names->live_heap.types) + names->codes.bytes +
	       v8_wasm_memory(&names->wasm);
}

static bool add(struct v8_names *names, const struct v8_function *function, s64 position,
		struct symbol symbol, struct symbol_list *out)
{
	return v8_name_function(&names->heap, &names->copies, function, position, symbol, out);
}

static bool name_interpreted(struct v8_names *names, const struct frame *frame,
			     struct symbol_list *out)
{
	struct v8_heap *heap = &names->heap;
	struct v8_function function = v8_frames_function(frame);
	u32 offset = (u32)frame->address;
	/* A builtin that enters or leaves baseline code runs on its frame with no offset. */
	bool is_baseline = !offset && v8_has_baseline(heap->live, &function);

	if (V8_SEAL(frame) && V8_SEAL(frame) != v8_seal(v8_bytecode_of(heap, &function)))
		return false;
	/* The interpreter counts from the array's tagged address. */
	return add(names, &function,
		   v8_source_position(heap, &names->copies, &function,
				      (s64)offset + V8_TAG - heap->build->at.bytecode_data),
		   (struct symbol){ .tier = is_baseline ? TIER_BASELINE : TIER_INTERPRETED }, out);
}

static bool name_baseline(struct v8_names *names, const struct frame *frame,
			  const struct v8_code *code, struct symbol_list *out)
{
	u64 pc = frame_instruction(frame);
	struct v8_function function =
		V8_KIND(frame) == V8_FRAME_COMPILED ? v8_frames_function(frame) : code->function;
	s64 position = v8_baseline_position(&names->heap, &names->copies, code, &function, pc);

	return add(names, &function, position,
		   (struct symbol){ .address = pc, .tier = TIER_BASELINE }, out);
}

static bool name_optimized(struct v8_names *names, const struct frame *frame,
			   const struct v8_code *code, struct symbol_list *out)
{
	struct v8_inlined calls[V8_INLINE_LIMIT];
	size_t count = v8_inlined_at(&names->heap, &names->copies, code, frame, calls);

	for (size_t i = 0; i < count; i++) {
		const struct v8_function *function = &calls[i].function;
		struct symbol symbol = { .address = frame_instruction(frame),
					 .tier = TIER_OPTIMIZED,
					 .flags = i + 1 < count ? SYMBOL_INLINED : 0 };

		if (function->script
			    ? !add(names, function, calls[i].position, symbol, out)
			    : !v8_name_wasm_export(&names->wasm, function->shared, symbol, out))
			return false;
	}
	return count;
}

static bool name_compiled(struct v8_names *names, const struct frame *frame,
			  const struct v8_code *code, struct symbol_list *out)
{
	out->code_start = code->start;
	out->code_size = code->size;
	return code->tier == TIER_OPTIMIZED ? name_optimized(names, frame, code, out)
					    : name_baseline(names, frame, code, out);
}

static bool name_function(struct v8_names *names, const struct frame *frame,
			  struct symbol_list *out)
{
	struct v8_function function = v8_frames_function(frame);
	const struct v8_code *code;

	/* The kernel sends a function only once, so it is kept even if the code is not found. */
	v8_keep_function(&names->heap, &names->copies, &function);
	if (V8_KIND(frame) == V8_FRAME_INTERPRETED)
		return name_interpreted(names, frame, out);
	code = v8_code_of_frame(&names->codes, &names->heap, &names->copies, frame);
	return code && name_compiled(names, frame, code, out);
}

/* A frame with no function has no identity either, so a function's name is not kept for it. */
static enum naming name_bare_code(struct v8_names *names, const struct frame *frame,
				  struct symbol_list *out)
{
	const struct v8_code *code =
		v8_code_of_frame(&names->codes, &names->heap, &names->copies, frame);

	if (code && code->tier == TIER_NONE) {
		symbol_list_add(out, &(struct symbol){ .name = V8_STUB_NAME,
						       .module = "V8",
						       .address = frame_instruction(frame) });
		return NAMING_LASTING;
	}
	if (!code || !name_compiled(names, frame, code, out)) {
		symbol_list_clear(out);
		symbol_list_add_stale(out);
	}
	return NAMING_FOR_NOW;
}

static enum naming name_in_heap(struct v8_names *names, const struct frame *frame,
				struct symbol_list *out)
{
	struct v8_function function = v8_frames_function(frame);

	READER_CACHE_PAGES(&names->reader);
	if (V8_KIND(frame) == V8_FRAME_CODE)
		return name_bare_code(names, frame, out);
	if (name_function(names, frame, out))
		return NAMING_LASTING;
	symbol_list_clear(out);
	symbol_list_add_stale(out);
	/* The code is gone, and with it what it had inlined. The function that it was for is known.
	 */
	if (V8_KIND(frame) == V8_FRAME_COMPILED)
		add(names, &function, V8_NO_POSITION, (struct symbol){ 0 }, out);
	return NAMING_FOR_NOW;
}

enum naming v8_name_frame(struct v8_names *names, const struct frame_query *query,
			  struct symbol_list *out)
{
	READER_CACHE_PAGES(&names->live_reader);
	enum naming naming;

	if (V8_KIND(&query->frame) < V8_FRAME_WRAPPER)
		return name_in_heap(names, &query->frame, out);
	naming = v8_name_wasm_frame(&names->wasm, query, out);
	/* The kernel copies nothing of a module. */
	out->is_fleeting = true;
	return naming;
}
