/* The input is a frame, the whole heap of a V8, and each of its tables. */
#include "runtime/v8/code.h"
#include "runtime/v8/names.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translation.h"
#include "runtime/v8/wasm_binary.h"
#include "runtime/v8/frame_flow.h"

/* Sizes in the input can ask for much, which is slow and finds nothing new. */
#define BYTES_PER_RUN (64 << 10)

struct fake {
	struct cursor input;
	size_t served;
};

/* Addresses wrap around, so that most pointers lead somewhere. */
static int read_input(void *arg, u64 address, void *out, size_t size)
{
	struct fake *fake = arg;

	fake->served += size;
	if (fake->served > BYTES_PER_RUN)
		return -1;
	for (size_t i = 0; i < size; i++)
		((u8 *)out)[i] = fake->input.data[(address + i) % fake->input.size];
	return 0;
}

/* Node.js 24's offsets, with types that are easy to hit. */
static struct v8_build build = {
	.at = { 12, 32, 24, 40, 56, 8,	16, 56, 12, 16, 16, 16, 24,
		16, 24, 16, 8,	16, 64, 8,  56, 40, 32, -1, 72 },
	.index = { 2, 5, 3, 7, 8 },
	.type = { 128, 129, 130, 131, 132, 133, 137, 138, 139, 140, 141, 142, 143 },
	.wasm_state = READ_BLOCK_SIZE,
	.bytecode_sizes = { 1, 1, 1, 1, 2, 3, 1, 1, 1, 1, 3, 5, 1, 1, 1, 1, 5, 9 },
	.bytecode_count = 6,
	.operand_counts = { 6, 4, 1, 0, 0, 3, 3, 1, 1 },
	.opcode_count = 9,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct fake fake = { .input = cursor_over(data, size) };
	struct memory memory = { .fd = -1, .source = read_input, .arg = &fake };
	CLEANUP(v8_names_deinit) struct v8_names names;
	CLEANUP(wasm_names_deinit) struct wasm_names wasm_names = { 0 };
	CLEANUP(symbol_list_deinit) struct symbol_list symbols = { 0 };
	CLEANUP(v8_code_deinit) struct v8_code code = { 0 };
	struct v8_translated translated[V8_INLINE_LIMIT];
	struct v8_inlined inlined[V8_INLINE_LIMIT];
	struct cursor input = fake.input;
	struct wasm_code wasm_code;
	struct frame frame = { 0 };

	v8_names_init(&names, &build, 0, &memory, &memory);
	build.major = 10 + cursor_u8(&input) % 5;
	frame.kind = cursor_u8(&input) % (V8_FRAME_WASM_CALLER + 1);
	frame.address = cursor_u16(&input);
	code.data = cursor_u16(&input) | V8_TAG;
	code.positions = cursor_u16(&input) | V8_TAG;
	frame.data = v8_frame_data(code.data, 0);
	if (input.failed)
		return 0;

	v8_position_at(&build, input, frame.address);
	v8_baseline_offset(&build, input, input, frame.address);
	v8_translate(&build, input, translated, V8_INLINE_LIMIT);
	v8_frame_at(data, size, frame.address);
	free(v8_read_string(&names.heap, code.data));
	v8_copy_optimized(&names.heap, &names.copies, &code);
	v8_inlined_at(&names.heap, &names.copies, &code, &frame, inlined);
	v8_name_frame(&names, &(struct frame_query){ frame, 0, false }, &symbols);
	wasm_find_code(&names.wasm.engine, READ_BLOCK_SIZE, frame.address, &wasm_code);
	if (wasm_names_read(&wasm_names, &names.reader, 0, size))
		free(wasm_function_name(&wasm_names, frame.kind));
	return 0;
}
