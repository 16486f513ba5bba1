/* Written by tools/offsets/ruby_offsets.py; do not edit. */
#include "runtime/ruby/heap.h"

// clang-format off
const struct ruby_release ruby_releases[] = {
	{
		.major = 3, .minor = 1, .frame_size = 64, .tag_previous = 56, .tag_resume = 24,
		.body_lines = 120, .body_line_count = 136, .body_line_index = 144,
		.body_local = 176, .line_size = 12, .string_embedded = 16,
		.array_length_mask = 98304, .last_operator = 169, .singleton_flag = 4096,
		.class_methods = 16, .thread_queued = 104, .native_id = 88,
		.ractor_holder = 336, .ractor_threads = 304, .vm_main_ractor = 32,
		.thread_unblock = 248, .class_extension = 24, .class_variables = 8,
		.table_entries = 48, .table_bound = 40,
	},
	{
		.major = 3, .minor = 2, .frame_size = 64, .tag_previous = 56, .tag_resume = 24,
		.body_lines = 112, .body_line_count = 128, .body_line_index = 136,
		.body_local = 168, .line_size = 12, .string_embedded = 24,
		.array_length_mask = 4161536, .last_operator = 169, .singleton_flag = 4096,
		.class_methods = 24, .thread_queued = 56, .native_id = 16,
		.ractor_holder = 336, .ractor_threads = 304, .vm_main_ractor = 32,
		.thread_native = 40, .thread_unblock = 200, .class_variables = 32,
		.vm_shapes = 376, .shape_size = 32, .shape_name = 8, .shape_count = 16,
		.shape_parent = 28,
	},
	{
		.major = 3, .minor = 3, .frame_size = 56, .tag_previous = 56, .tag_resume = 24,
		.body_lines = 112, .body_line_count = 128, .body_line_index = 136,
		.body_local = 168, .line_size = 12, .string_embedded = 24,
		.array_length_mask = 4161536, .last_operator = 169, .singleton_flag = 4096,
		.class_methods = 24, .thread_queued = 72, .native_id = 24,
		.ractor_holder = 328, .ractor_threads = 256, .vm_main_ractor = 32,
		.thread_native = 40, .class_path = 152, .class_attached = 128,
	},
	{
		.major = 3, .minor = 4, .frame_size = 56, .tag_previous = 56, .tag_resume = 24,
		.body_lines = 112, .body_line_count = 128, .body_line_index = 136,
		.body_local = 168, .line_size = 12, .string_embedded = 24,
		.array_length_mask = 4161536, .last_operator = 170, .singleton_flag = 8192,
		.class_methods = 24, .thread_queued = 72, .native_id = 24,
		.ractor_holder = 328, .ractor_threads = 256, .vm_main_ractor = 32,
		.thread_native = 40, .class_path = 152, .class_attached = 128,
	},
	{
		.major = 4, .minor = 0, .frame_size = 56, .tag_previous = 56, .tag_resume = 24,
		.body_lines = 112, .body_line_count = 128, .body_line_index = 136,
		.body_local = 176, .line_size = 12, .string_embedded = 24,
		.array_length_mask = 4161536, .last_operator = 171, .singleton_flag = 8192,
		.class_methods = 48, .thread_queued = 72, .native_id = 24,
		.ractor_holder = 256, .ractor_threads = 184, .vm_main_ractor = 32,
		.thread_native = 40, .class_path = 152, .class_attached = 136,
	},
};
// clang-format on

const size_t ruby_release_count = ARRAY_SIZE(ruby_releases);
