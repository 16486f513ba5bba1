#include "runtime/v8/code_list.h"

/* The size of an ordinary page of code. */
#define BARE_CODE_REACH (256 << 10)

/* Removes the copies from `first` up to `last`. */
static void remove_codes(struct v8_code_list *list, size_t first, size_t last)
{
	struct v8_listed_code *items = list->sorted.items;

	for (size_t i = first; i < last; i++) {
		list->bytes -= v8_code_memory(items[i].code);
		v8_code_deinit(items[i].code);
		free(items[i].code);
	}
	if (first < last)
		memmove(&items[first], &items[last], (list->sorted.count - last) * sizeof(*items));
	list->sorted.count -= last - first;
}

void v8_code_list_clear(struct v8_code_list *list)
{
	remove_codes(list, 0, list->sorted.count);
	vec_free(&list->sorted);
}

static size_t starting_up_to(const struct v8_code_list *list, u64 address)
{
	return count_up_to(list->sorted.items, list->sorted.count, sizeof(struct v8_listed_code),
			   address);
}

static const struct v8_code *recall(const struct v8_code_list *list, u64 pc)
{
	size_t count = starting_up_to(list, pc);
	const struct v8_code *code = count ? list->sorted.items[count - 1].code : NULL;

	return code && pc - code->start < code->size ? code : NULL;
}

/* Takes over the content of `code`, in place of any that was at its addresses. */
static const struct v8_code *add(struct v8_code_list *list, struct v8_code *code)
{
	struct v8_listed_code listed = { code->start, xdup(code, sizeof(*code)) };
	size_t at;

	if (list->bytes > CODE_CACHE_LIMIT)
		v8_code_list_clear(list);
	at = starting_up_to(list, code->start) - (recall(list, code->start) != NULL);
	remove_codes(list, at, MAX(at, starting_up_to(list, code->start + code->size - 1)));
	vec_extend(&list->sorted, 1);
	memmove(&list->sorted.items[at + 1], &list->sorted.items[at],
		(list->sorted.count - 1 - at) * sizeof(listed));
	list->sorted.items[at] = listed;
	list->bytes += v8_code_memory(code);
	*code = (struct v8_code){ 0 };
	return listed.code;
}

static bool fits_frame(const struct v8_code *code, const struct frame *frame)
{
	return frame_instruction(frame) - code->start < code->size &&
	       (V8_KIND(frame) == V8_FRAME_CODE ||
		(code->tier != TIER_NONE && v8_is_frames_function(frame, &code->function)));
}

/* Baseline code does not say whose it is. The kernel copies it only if the function has it. */
static bool find_baseline_function(struct v8_heap *heap, const struct frame *frame,
				   bool is_of_sample, struct v8_code *code)
{
	code->function = v8_frames_function(frame);
	return V8_KIND(frame) == V8_FRAME_COMPILED &&
	       (is_of_sample || (v8_read_function(heap, code->function.shared, &code->function) &&
				 v8_bytecode_of(heap, &code->function) == code->data));
}

/* `is_of_sample` says that the kernel has copied the holder, which therefore cannot change. */
static const struct v8_code *copy_code(struct v8_code_list *list, struct v8_heap *heap,
				       struct v8_copies *copies, const struct frame *frame,
				       u64 holder, bool is_of_sample)
{
	CLEANUP(v8_code_deinit) struct v8_code code = { 0 };
	struct v8_code again;

	if (!v8_read_code(heap, holder, &code) ||
	    (code.tier == TIER_OPTIMIZED && !v8_copy_optimized(heap, copies, &code)) ||
	    (code.tier == TIER_BASELINE &&
	     !find_baseline_function(heap, frame, is_of_sample, &code)))
		return NULL;
	reader_forget_pages(heap->reader);
	if (!v8_read_code(heap, holder, &again) || again.data != code.data ||
	    again.positions != code.positions || !fits_frame(&code, frame))
		return NULL;
	return add(list, &code);
}

/* Running code carries a fingerprint, which tells if other code has come to its address. */
static bool has_changed(struct v8_heap *heap, const struct frame *frame)
{
	u64 word;

	return V8_SEAL(frame) && !reader_read(heap->reader, frame->address, &word, sizeof(word)) &&
	       V8_SEAL(frame) != v8_seal(word);
}

/*
 * The kernel copies code with the first sample in it, and samples are named in their order. So a
 * copy that fits a later frame is of the right code, whatever has become of that.
 */
const struct v8_code *v8_code_of_frame(struct v8_code_list *list, struct v8_heap *heap,
				       struct v8_copies *copies, const struct frame *frame)
{
	u64 pc = frame_instruction(frame), holder;
	const struct v8_code *code = NULL;
	bool is_bare = V8_KIND(frame) == V8_FRAME_CODE;

	if (!reader_read(heap->reader, V8_NOTE(pc), &holder, sizeof(holder)))
		code = copy_code(list, heap, copies, frame, holder, true);
	code = code ?: recall(list, pc);
	if (code && fits_frame(code, frame))
		return code;
	if (has_changed(heap, frame))
		return NULL;
	holder = v8_find_holder(heap, pc, is_bare ? BARE_CODE_REACH : V8_CODE_SIZE_LIMIT);
	return holder ? copy_code(list, heap, copies, frame, holder, false) : NULL;
}
