#include "runtime/cpython/heap.h"

#include "arch.h"
#include "base/symbol.h"
#include "base/text.h"

#define LINES_SIZE_LIMIT (4 << 20)

bool cpython_read_view(const struct cpython_heap *heap, u64 address, size_t size, cpython_view out)
{
	memset(out, 0, sizeof(cpython_view));
	return size <= sizeof(cpython_view) && reader_read(heap->reader, address, out, size) == 0;
}

void cpython_type_name(const struct cpython_heap *heap, u64 object,
		       char out[CPYTHON_TYPE_NAME_SIZE])
{
	const struct cpython_offsets *at = &heap->layout->at;
	u64 type, name;

	/* A dead object leads nowhere, which is an answer and not a failure. */
	out[0] = 0;
	if (!reader_read(heap->reader, object + at->object_type, &type, sizeof(type)) &&
	    !reader_read(heap->reader, type + at->type_name, &name, sizeof(name)))
		reader_string(heap->reader, name, out, CPYTHON_TYPE_NAME_SIZE);
}

static bool has_type(const struct cpython_heap *heap, u64 object, u64 wanted)
{
	u64 type;

	return !reader_read(heap->reader, object + heap->layout->at.object_type, &type,
			    sizeof(type)) &&
	       type == wanted;
}

char *cpython_read_string(const struct cpython_heap *heap, u64 string)
{
	const struct cpython_offsets *at = &heap->layout->at;
	AUTO_FREE u8 *text = NULL;
	u64 width, count, address;
	cpython_view view;
	u32 state;
	bool found;

	if (!cpython_read_view(heap, string, at->string_ascii_data, view))
		return NULL;
	state = cpython_string_state(at, view);
	width = state & CPYTHON_STRING_KIND;
	if (width != 1 && width != 2 && width != 4)
		return NULL;
	address = string +
		  (state & CPYTHON_STRING_ASCII ? at->string_ascii_data : at->string_wide_data);
	/* An instance of a subclass keeps its text elsewhere. */
	if (!(state & CPYTHON_STRING_COMPACT))
		found = !reader_read(heap->reader, string + at->string_wide_data, &address,
				     sizeof(address));
	else
		found = has_type(heap, string, heap->types.string);
	if (!found)
		return NULL;

	count = MIN(cpython_word(view, at->string_length), SYMBOL_NAME_LIMIT);
	text = reader_copy(heap->reader, address, count * width, count * width);
	return text ? text_from_units(text, count, width) : NULL;
}

static u8 *read_bytes(const struct cpython_heap *heap, u64 bytes, u32 *size_out)
{
	const struct cpython_offsets *at = &heap->layout->at;
	u8 *data = NULL;
	u64 size = 0;

	if (has_type(heap, bytes, heap->types.bytes)) {
		size = reader_u64(heap->reader, bytes + at->item_count);
		data = reader_copy(heap->reader, bytes + at->bytes_data, size, LINES_SIZE_LIMIT);
	}
	*size_out = data ? size : 0;
	return data;
}

struct cpython_code *cpython_code_create(const struct cpython_heap *heap, u64 address)
{
	const struct cpython_offsets *at = &heap->layout->at;
	struct cpython_code code = { 0 };
	cpython_view view;

	if (!has_type(heap, address, heap->types.code) ||
	    !cpython_read_view(heap, address, heap->layout->code_size, view))
		return NULL;
	code.name = cpython_read_string(heap, cpython_word(view, at->code_name));
	if (!code.name)
		return NULL;
	code.file = cpython_read_string(heap, cpython_word(view, at->code_file));
	code.lines = read_bytes(heap, cpython_word(view, at->code_lines), &code.lines_size);
	code.first_line = cpython_part(view, at->code_first_line);
	return xdup(&code, sizeof(code));
}

void cpython_code_destroy(struct cpython_code *code)
{
	free(code->name);
	free(code->file);
	free(code->lines);
	free(code);
}

static bool hash_name(const struct cpython_heap *heap, u64 name, u64 *hash)
{
	cpython_view view;

	if (!cpython_read_view(heap, name, CPYTHON_NAME_VIEW, view) &&
	    !cpython_read_view(heap, name, READ_BLOCK_SIZE - name % READ_BLOCK_SIZE, view))
		return false;
	*hash = cpython_hash_name(&heap->layout->at, view, *hash);
	return true;
}

u32 cpython_code_identity(const struct cpython_heap *heap, u64 address, bool with_name)
{
	const struct cpython_offsets *at = &heap->layout->at;
	cpython_view view;
	u64 hash;

	if (!cpython_read_view(heap, address, heap->layout->code_size, view) ||
	    cpython_word(view, at->object_type) != heap->types.code)
		return 0;
	hash = cpython_hash_code(at, view);
	if (with_name && !hash_name(heap, cpython_word(view, at->code_name), &hash))
		return 0;
	return cpython_identity(hash);
}

bool cpython_code_unchanged(const struct cpython_heap *heap, const struct frame *frame)
{
	reader_forget_pages(heap->reader);
	return frame->kind != CPYTHON_UNREAD && frame->identity &&
	       cpython_code_identity(heap, frame->address, frame->kind != CPYTHON_CODE_ONLY) ==
		       frame->identity;
}

char *cpython_read_module_file(const struct cpython_heap *heap, const struct frame *frame)
{
	AUTO_FREE char *file = cpython_read_string(heap, CPYTHON_DATA_OBJECT(frame->data));
	u64 hash = 0;

	reader_forget_pages(heap->reader);
	if (!hash_name(heap, CPYTHON_DATA_OBJECT(frame->data), &hash) ||
	    CPYTHON_MODULE_KIND(hash) != frame->kind)
		return NULL;
	return TAKE(file);
}
