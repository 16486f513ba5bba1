/* The input is an interpreter's table of offsets, its whole memory, and a line table. */
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/qualify.h"
#include "runtime/cpython/tasks.h"
#include "runtime/cpython/thread_names.h"

/* Addresses wrap around, so that most pointers lead somewhere. */
static int read_input(void *arg, u64 address, void *out, size_t size)
{
	struct cursor input = *(struct cursor *)arg;
	const void *bytes;

	cursor_seek(&input, address % input.size);
	bytes = cursor_bytes(&input, size);
	if (bytes)
		memcpy(out, bytes, size);
	return bytes ? 0 : -1;
}

static void ignore_task(struct task_reader *reader UNUSED, const struct parked_task *task UNUSED)
{
}

/* No input would lead to the modules by chance, so `module` stands for each. */
static void read_tasks_and_threads(struct cpython_objects *objects, u64 module)
{
	struct process process = { .allowance = 1 << 16 };
	struct cpython_threads threads;
	struct cpython_tasks tasks;
	const char *why;
	size_t count;

	cpython_threads_init(&threads, objects);
	threads.module.module = module;
	free(cpython_thread_name(&threads, 1));
	cpython_threads_deinit(&threads);

	cpython_tasks_init(&tasks, &process, objects);
	tasks.module.module = tasks.set = tasks.roster.thread_head = module;
	count = cpython_tasks_count_places(&tasks, false, &why);
	for (size_t place = 0; place < MIN(count, 4); place++)
		cpython_tasks_read_place(&tasks, place,
					 &(struct task_reader){ .add = ignore_task });
	cpython_tasks_deinit(&tasks);
}

static void read_heap(struct cpython_objects *objects, const struct frame *frame)
{
	const struct cpython_heap *heap = objects->heap;
	AUTO(cpython_code) struct cpython_code *code = cpython_code_create(heap, frame->address);
	struct cpython_qualifier qualifier = { 0 };
	const char *misfit;

	READER_CACHE_PAGES(heap->reader);
	cpython_check_layout(heap, &misfit);
	cpython_code_unchanged(heap, frame);
	free(cpython_read_string(heap, frame->data));
	if (code && heap->layout->at.frame_globals)
		cpython_qualify(&qualifier, objects, frame, code);
	cpython_qualifier_deinit(&qualifier);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct memory memory = { .fd = -1, .source = read_input, .arg = &input };
	struct reader reader = { .memory = &memory };
	u8 minor = 8 + cursor_u8(&input) % 9, table[CPYTHON_TABLE_SIZE] = { 0 };
	struct frame frame = { .address = cursor_u16(&input) };
	struct cpython_build build;
	AUTO_FREE char *why = NULL;
	struct cpython_heap heap = { &reader, &build.layout, { 1, 2, 3 } };
	CLEANUP(cpython_objects_deinit) struct cpython_objects objects = { .heap = &heap };

	frame.data = cursor_u32(&input);
	if (input.failed)
		return 0;
	cpython_line_at(minor, input, 1, frame.address);
	memcpy(table, data + input.at, MIN(cursor_left(&input), sizeof(table)));
	if (cpython_resolve_build(3 << 24 | minor << 16, table, &build, &why))
		return 0;
	objects.release = build.release;
	read_heap(&objects, &frame);
	read_tasks_and_threads(&objects, frame.address);
	return 0;
}
