/* Written by tools/offsets/cpython_offsets.py; do not edit. */
#include "runtime/cpython/layout.h"

// clang-format off
const struct cpython_release cpython_releases[] = {
	{
		.minor = 9,
		.fixed = {
			.runtime_interpreters = 32, .interpreter_next = 0,
			.interpreter_threads = 8, .thread_next = 8,
			.thread_interpreter = 16, .thread_id = 176, .thread_top = 24,
			.frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
			.code_name = 112, .code_file = 104, .code_lines = 120,
			.code_first_line = 40, .object_type = 8, .type_name = 24,
			.item_count = 16, .bytes_data = 32, .string_length = 16,
			.string_state = 32, .string_ascii_data = 48, .string_wide_data = 72,
			.string_kind_bit = 2, .frame_globals = 48, .code_flags = 36,
			.code_constants = 56, .function_code = 16, .function_name = 104,
			.function_closure = 48, .type_flags = 168, .type_dict = 264,
			.dict_version = 24, .dict_keys = 32, .tuple_items = 24,
		},
	},
	{
		.minor = 10,
		.fixed = {
			.runtime_interpreters = 32, .interpreter_next = 0,
			.interpreter_threads = 8, .thread_next = 8,
			.thread_interpreter = 16, .thread_id = 176, .thread_top = 24,
			.frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
			.code_name = 112, .code_file = 104, .code_lines = 120,
			.code_first_line = 40, .object_type = 8, .type_name = 24,
			.item_count = 16, .bytes_data = 32, .string_length = 16,
			.string_state = 32, .string_ascii_data = 48, .string_wide_data = 72,
			.string_kind_bit = 2, .frame_globals = 48, .code_flags = 36,
			.code_constants = 56, .function_code = 48, .function_name = 40,
			.function_closure = 72, .type_flags = 168, .type_dict = 264,
			.dict_version = 24, .dict_keys = 32, .tuple_items = 24,
		},
	},
	{
		.minor = 11,
		.fixed = {
			.runtime_interpreters = 40, .interpreter_next = 0,
			.interpreter_threads = 16, .thread_next = 8,
			.thread_interpreter = 16, .thread_id = 152, .thread_top = 56,
			.frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
			.code_name = 128, .code_file = 112, .code_lines = 136,
			.code_first_line = 72, .object_type = 8, .type_name = 24,
			.item_count = 16, .bytes_data = 32, .string_length = 16,
			.string_state = 32, .string_ascii_data = 48, .string_wide_data = 72,
			.string_kind_bit = 2, .code_bytecode = 184, .frame_entry = 68,
			.entry_owner = 1, .frame_function = 0, .function_code = 48,
			.function_version = 128, .cframe_top = 8, .cframe_previous = 16,
		},
		.objects = {
			.frame_object = 40, .object_frame = 24, .object_data = 48,
		},
	},
	{
		.minor = 12,
		.fixed = {
			.runtime_interpreters = 40, .interpreter_next = 0,
			.interpreter_threads = 72, .thread_next = 8,
			.thread_interpreter = 16, .thread_id = 136, .thread_top = 56,
			.frame_previous = 8, .frame_code = 0, .frame_instruction = 56,
			.code_name = 128, .code_file = 112, .code_lines = 136,
			.code_first_line = 68, .object_type = 8, .type_name = 24,
			.item_count = 16, .bytes_data = 32, .string_length = 16,
			.string_state = 32, .string_ascii_data = 40, .string_wide_data = 56,
			.string_kind_bit = 2, .code_bytecode = 192, .frame_entry = 70,
			.entry_owner = 3, .cframe_top = 0, .cframe_previous = 8,
		},
		.objects = {
			.frame_object = 48, .object_frame = 24, .object_data = 48,
		},
	},
	{
		.minor = 13,
		.fixed = {
			.string_wide_data = 56, .string_kind_bit = 2, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 168,
			.thread_interpreter = 176, .thread_id = 192, .thread_top = 184,
			.frame_previous = 232, .frame_code = 240, .frame_instruction = 248,
			.code_name = 296, .code_file = 280, .code_lines = 304,
			.code_first_line = 312, .object_type = 360, .type_name = 376,
			.item_count = 520, .bytes_data = 528, .string_length = 552,
			.string_state = 544, .string_ascii_data = 560, .code_bytecode = 344,
			.frame_entry = 264,
		},
		.objects = {
			.frame_object = 48, .object_frame = 24, .object_data = 64,
		},
	},
	{
		.minor = 13,
		.free_threaded = true,
		.fixed = {
			.string_wide_data = 72, .string_kind_bit = 2, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 168,
			.thread_interpreter = 176, .thread_id = 192, .thread_top = 184,
			.frame_previous = 232, .frame_code = 240, .frame_instruction = 248,
			.code_name = 296, .code_file = 280, .code_lines = 304,
			.code_first_line = 312, .object_type = 360, .type_name = 376,
			.item_count = 520, .bytes_data = 528, .string_length = 552,
			.string_state = 544, .string_ascii_data = 560, .code_bytecode = 344,
			.frame_entry = 264,
		},
		.objects = {
			.frame_object = 48, .object_frame = 40, .object_data = 80,
		},
	},
	{
		.minor = 14,
		.fixed = {
			.string_wide_data = 56, .string_kind_bit = 2, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 192,
			.thread_interpreter = 200, .thread_id = 216, .thread_top = 208,
			.frame_previous = 256, .frame_code = 264, .frame_instruction = 272,
			.code_name = 336, .code_file = 320, .code_lines = 344,
			.code_first_line = 352, .object_type = 408, .type_name = 424,
			.item_count = 600, .bytes_data = 608, .string_length = 632,
			.string_state = 624, .string_ascii_data = 640, .code_bytecode = 384,
			.frame_entry = 288,
		},
		.objects = {
			.frame_object = 48, .object_frame = 24, .object_data = 72,
		},
	},
	{
		.minor = 14,
		.free_threaded = true,
		.fixed = {
			.string_wide_data = 72, .string_kind_bit = 8, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 192,
			.thread_interpreter = 200, .thread_id = 216, .thread_top = 208,
			.frame_previous = 256, .frame_code = 264, .frame_instruction = 272,
			.code_name = 336, .code_file = 320, .code_lines = 344,
			.code_first_line = 352, .object_type = 408, .type_name = 424,
			.item_count = 600, .bytes_data = 608, .string_length = 632,
			.string_state = 624, .string_ascii_data = 640, .code_bytecode = 384,
			.frame_entry = 288, .frame_copy = 304, .code_copies = 392,
		},
		.objects = {
			.frame_object = 48, .object_frame = 40, .object_data = 88,
		},
	},
	{
		.minor = 15,
		.fixed = {
			.string_wide_data = 56, .string_kind_bit = 2, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 192,
			.thread_interpreter = 200, .thread_id = 240, .thread_top = 208,
			.frame_previous = 320, .frame_code = 328, .frame_instruction = 336,
			.code_name = 400, .code_file = 384, .code_lines = 408,
			.code_first_line = 416, .object_type = 472, .type_name = 488,
			.item_count = 696, .bytes_data = 704, .string_length = 728,
			.string_state = 720, .string_ascii_data = 736, .code_bytecode = 448,
			.frame_entry = 352,
		},
		.objects = {
			.frame_object = 48, .object_frame = 24, .object_data = 72,
		},
	},
	{
		.minor = 15,
		.free_threaded = true,
		.fixed = {
			.string_wide_data = 72, .string_kind_bit = 8, .entry_owner = 3,
		},
		.in_table = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72, .thread_next = 192,
			.thread_interpreter = 200, .thread_id = 240, .thread_top = 208,
			.frame_previous = 320, .frame_code = 328, .frame_instruction = 336,
			.code_name = 400, .code_file = 384, .code_lines = 408,
			.code_first_line = 416, .object_type = 472, .type_name = 488,
			.item_count = 696, .bytes_data = 704, .string_length = 728,
			.string_state = 720, .string_ascii_data = 736, .code_bytecode = 448,
			.frame_entry = 352, .frame_copy = 368, .code_copies = 456,
		},
		.objects = {
			.frame_object = 48, .object_frame = 40, .object_data = 88,
		},
	},
};
// clang-format on

const size_t cpython_release_count = ARRAY_SIZE(cpython_releases);
