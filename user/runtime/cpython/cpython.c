/* CPython as a runtime: claims its evaluation loop, and names the frames that the step pushes. */
#include <errno.h>

#include "runtime/common/code_cache.h"
#include "runtime/common/trust.h"
#include "runtime/cpython/absent.h"
#include "runtime/cpython/claims.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/qualify.h"
#include "runtime/cpython/tasks.h"
#include "runtime/cpython/thread_names.h"
#include "runtime/runtime.h"
#include "target/executable.h"

#define SIGHTINGS_LIMIT (1 << 20)

struct interpreter {
	struct cpython_build build;
	range_list loop;
	struct cpython_types types;
};

struct cpython {
	struct process *process;
	const struct interpreter *interpreter;
	u64 bias;
	struct cpython_layout layout; /* the interpreter's, with this process's addresses */
	struct reader reader;
	struct cpython_heap heap;
	struct trust trust;
	u32 mapping_changes; /* at the last claim */
	struct cpython_claims claims;
	struct cpython_jit jit;
	struct code_cache codes;
	struct code_cache sightings; /* of code that was not resident */
	struct memory memory_now;    /* the process's, without the copies of any sample */
	struct cpython_qualifier qualifier;
	struct cpython_objects objects;
	struct cpython_tasks tasks;
	struct cpython_threads threads;
};

static u64 address_of(struct object *object, const char *name)
{
	struct object_symbol symbol;

	return object_find_symbol(object, name, &symbol) ? symbol.address : 0;
}

static int analyze(struct object *object, void **analysis, char **why)
{
	struct interpreter interpreter = { 0 };
	int err = cpython_read_build(object, &interpreter.build, why);

	if (err)
		return err;
	cpython_find_loop(object, &interpreter.loop);
	if (!interpreter.loop.count) {
		*why = xformat(
			"CPython %s has no symbol for its evaluation loop, so only its native frames are shown",
			interpreter.build.version);
		return -ENOENT;
	}
	interpreter.build.layout.loop = interpreter.loop.items[0].start;
	interpreter.types = (struct cpython_types){ address_of(object, "PyCode_Type"),
						    address_of(object, "PyUnicode_Type"),
						    address_of(object, "PyBytes_Type") };
	*analysis = xdup(&interpreter, sizeof(interpreter));
	return 0;
}

static void free_analysis(void *analysis)
{
	struct interpreter *interpreter = analysis;

	if (interpreter)
		vec_free(&interpreter->loop);
	free(interpreter);
}

static bool describe_file(const void *analysis, struct file_runtime *out)
{
	const struct interpreter *interpreter = analysis;
	const struct cpython_layout *layout = &interpreter->build.layout;
	struct cpython_data data = { .layout = *layout,
				     .objects = interpreter->build.release->objects };

	_Static_assert(offsetof(struct cpython_data, jit) <= sizeof(out->data), "it must fit");
	if (layout->trust == CPYTHON_REFUTED || interpreter->loop.count > KNOWN_CLAIM_LIMIT)
		return false;
	memcpy(out->claims, interpreter->loop.items,
	       interpreter->loop.count * sizeof(*out->claims));
	out->data_size = offsetof(struct cpython_data, jit);
	memcpy(out->data, &data, out->data_size);
	return true;
}

static size_t memory(void *state)
{
	const struct cpython *python = state;

	return sizeof(*python) + code_cache_memory(&python->codes) +
	       code_cache_memory(&python->sightings) +
	       cpython_qualifier_memory(&python->qualifier) + table_memory(&python->objects.types) +
	       table_memory(&python->threads.by_id) + cpython_tasks_memory(&python->tasks);
}

static void shrink(void *state)
{
	struct cpython *python = state;

	code_cache_clear(&python->codes);
	code_cache_clear(&python->sightings);
	cpython_qualifier_deinit(&python->qualifier);
	cpython_objects_deinit(&python->objects);
	cpython_threads_deinit(&python->threads);
}

static void destroy(void *state)
{
	struct cpython *python = state;

	trust_deinit(&python->trust);
	shrink(python);
	cpython_tasks_deinit(&python->tasks);
	free(python);
}

static void destroy_code(void *code)
{
	cpython_code_destroy(code);
}

static int publish(struct cpython *python)
{
	struct cpython_data data = { python->layout, python->interpreter->build.release->objects,
				     python->jit };

	return process_publish_data(python->process, OWNER_CPYTHON, &data, sizeof(data));
}

/* A failure is not final: a process may be caught between two stores, and stay there a while. */
static void check_offsets(struct cpython *python)
{
	const char *misfit = NULL;

	if (python->interpreter->build.layout.trust == CPYTHON_REFUTED ||
	    python->trust.level == TRUST_CONFIRMED)
		return;
	python->layout.trust = cpython_check_layout(&python->heap, &misfit);
	if (python->layout.trust == CPYTHON_UNCHECKED)
		trust_note_no_evidence(&python->trust);
	else
		trust_note_check(&python->trust, misfit);
	if (python->trust.level == TRUST_UNCHECKED)
		python->layout.trust = CPYTHON_UNCHECKED;
}

static void claim(struct cpython *python)
{
	AUTO_VEC range_list ranges = { 0 };

	python->mapping_changes = python->process->mapping_changes;
	vec_for_each(part, &python->interpreter->loop)
		vec_push(&ranges,
			 { .start = part->start + python->bias, .end = part->end + python->bias });
	cpython_find_generated_code(&python->claims, python->process, &python->jit, &ranges);
	process_claim(python->process, OWNER_CPYTHON, ranges.items, ranges.count);
}

/*
 * Turns a variable's address in the interpreter's file into that in the process. A program that
 * refers to a library's variable, as Nuitka's do, gets its own copy, which the library then uses.
 */
static void locate_variable(const struct process *process, const struct mapping *interpreter,
			    const char *name, u64 *address)
{
	*address += interpreter->bias;
	if (interpreter->file->linkage.is_program)
		return;
	vec_for_each(mapping, &process->mappings) {
		struct object_symbol copy;

		if (!mapping->object || !mapping->file->linkage.is_program)
			continue;
		object_lock(mapping->object);
		if (object_find_export(mapping->object, name, &copy))
			*address = copy.address + mapping->bias;
		object_unlock(mapping->object);
	}
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	const struct interpreter *interpreter = analysis;
	struct cpython *python = xcalloc(1, sizeof(*python));
	u8 minor = interpreter->build.release->minor;
	int err;

	*python = (struct cpython){
		.process = process,
		.interpreter = interpreter,
		.bias = mapping->bias,
		.layout = interpreter->build.layout,
		.reader.memory = &process->memory,
		.heap = { &python->reader, &python->layout, interpreter->types },
		.trust = { .process = process,
			   .file = mapping->file,
			   .owner = OWNER_CPYTHON,
			   .runtime = "CPython",
			   .version = interpreter->build.version,
			   .failures_to_refute = 1 },
		.codes = { .destroy = destroy_code, .limit = CODE_CACHE_LIMIT },
		.sightings = { .destroy = free, .limit = SIGHTINGS_LIMIT },
		.memory_now = { .fd = process->memory.fd },
		.objects = { .heap = &python->heap, .release = interpreter->build.release },
	};
	cpython_tasks_init(&python->tasks, process, &python->objects);
	cpython_threads_init(&python->threads, &python->objects);
	python->layout.loop += mapping->bias;
	locate_variable(process, mapping, "_PyRuntime", &python->layout.runtime);
	locate_variable(process, mapping, "PyCode_Type", &python->heap.types.code);
	locate_variable(process, mapping, "PyUnicode_Type", &python->heap.types.string);
	locate_variable(process, mapping, "PyBytes_Type", &python->heap.types.bytes);
	if (python->layout.trust == CPYTHON_REFUTED)
		trust_refute(&python->trust, "its table of offsets");
	python->jit.text_start = mapping->start;
	python->jit.text_size = mapping->end - mapping->start;
	python->claims.may_have_jit = minor == 13 || minor == 14;
	check_offsets(python);
	claim(python);
	err = publish(python);
	if (err) {
		*why = xformat("cannot publish the offsets of CPython: %s", strerror(-err));
		process_claim(process, OWNER_CPYTHON, NULL, 0);
		destroy(python);
		return err;
	}
	*state = python;
	return 0;
}

static void refresh(void *state, u64 pc UNUSED)
{
	struct cpython *python = state;
	u8 trust = python->layout.trust, stub_size = python->jit.stub_size;

	if (python->mapping_changes != python->process->mapping_changes)
		claim(python);
	if (!python->process->ended_at)
		check_offsets(python);
	if (python->layout.trust != trust || python->jit.stub_size != stub_size)
		publish(python);
}

static u64 cache_key(const struct frame *frame)
{
	return (u64)frame->kind << 32 | frame->identity;
}

static const struct cpython_code *code_of(struct cpython *python, const struct frame *frame)
{
	u64 identity = cache_key(frame);
	const struct cpython_code *known =
		code_cache_find(&python->codes, frame->address, identity);
	AUTO(cpython_code) struct cpython_code *code = NULL;
	size_t bytes;

	if (known || python->trust.level == TRUST_REFUTED)
		return known;
	/* The test comes last, so that it covers the time in which the copy was made. */
	code = cpython_code_create(&python->heap, frame->address);
	if (!code || python->reader.failed || !cpython_code_unchanged(&python->heap, frame))
		return NULL;
	if (python->layout.at.frame_globals)
		cpython_qualify(&python->qualifier, &python->objects, frame, code);
	bytes = sizeof(*code) + strlen(code->name) + strlen(code->file ?: "") + code->lines_size;
	return code_cache_add(&python->codes, frame->address, identity, TAKE(code), bytes);
}

/* Since 3.13 a frame of _Py_InitCleanup lies under an inlined __init__. No traceback has it. */
static bool is_cleanup_shim(const struct cpython_code *code)
{
	return !code->first_line && code->file && strcmp(code->file, "__init__") == 0;
}

static void add_name(struct symbol_list *out, const char *name, const char *file, u32 line,
		     u32 first_line)
{
	symbol_list_add(out, &(struct symbol){
				     .name = name,
				     .file = file,
				     .module = "CPython",
				     .line = line,
				     .first_line = first_line,
				     .language = LANGUAGE_PYTHON,
				     .tier = TIER_INTERPRETED,
			     });
}

static enum naming name_dead_code(const struct cpython *python, const struct frame *frame,
				  struct symbol_list *out)
{
	AUTO_FREE char *file = NULL;

	if (CPYTHON_KIND(frame->kind) != CPYTHON_MODULE) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	file = cpython_read_module_file(&python->heap, frame);
	add_name(out, "<module>", file, 0, 0);
	return file ? NAMING_LASTING : NAMING_FOR_NOW;
}

static enum naming name_frame(struct cpython *python, const struct frame *frame,
			      struct symbol_list *out)
{
	u32 instruction = CPYTHON_DATA_INSTRUCTION(frame->data), line = 0;
	const struct cpython_code *code = code_of(python, frame);

	if (!code)
		return name_dead_code(python, frame, out);
	if (code->lines && instruction != CPYTHON_NO_INSTRUCTION)
		line = cpython_line_at(python->interpreter->build.release->minor,
				       cursor_over(code->lines, code->lines_size), code->first_line,
				       instruction);
	if (!is_cleanup_shim(code))
		add_name(out, code->name, code->file, line, code->first_line);
	return NAMING_LASTING;
}

/* The names of frozen modules lie in the interpreter's file, where nothing replaces them. */
static bool lacks_identity(struct cpython *python, const struct frame *frame)
{
	u64 name;

	if (frame->kind != CPYTHON_CODE_ONLY)
		return frame->kind == CPYTHON_UNREAD;
	if (code_cache_find(&python->codes, frame->address, cache_key(frame)))
		return false;
	name = reader_u64(&python->reader, frame->address + python->layout.at.code_name);
	return object_read(python->trust.file->object, name - python->bias, &(u8){ 0 }, 1);
}

static enum naming name_absent_code(struct cpython *python, const struct frame_query *query,
				    struct symbol_list *out)
{
	struct reader reader = { .memory = &python->memory_now };
	struct cpython_heap heap = python->heap;
	struct frame frame;
	int err;

	heap.reader = &reader;
	err = cpython_complete_frame(&python->sightings, &heap, query, &frame);
	if (err == -EAGAIN)
		return NAMING_LATER;
	if (err)
		symbol_list_add_stale(out);
	else
		name_frame(python, &frame, out);
	return NAMING_FOR_NOW;
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	struct cpython *python = state;

	if (query->frame.owner != OWNER_CPYTHON)
		return NAMING_NOT_MINE;
	READER_CACHE_PAGES(&python->reader);
	if (lacks_identity(python, &query->frame))
		return name_absent_code(python, query, out);
	return name_frame(python, &query->frame, out);
}

static bool is_main_thread_of_python(const struct process *process, pid_t inner_tid)
{
	AUTO_FREE char *executable =
		inner_tid == process->inner_pid ? process_executable_name(process) : NULL;

	return executable && starts_with(executable, "python");
}

static char *thread_name(void *state, pid_t inner_tid, const char *kernel_name UNUSED)
{
	struct cpython *python = state;
	char *name;

	if (python->trust.level == TRUST_REFUTED)
		return NULL;
	name = cpython_thread_name(&python->threads, inner_tid);
	/* This thread must not seem to be another one once `threading` has been imported. */
	if (!name && is_main_thread_of_python(python->process, inner_tid))
		return xdup_string("MainThread");
	return name;
}

static size_t count_places(void *state, bool wants_all, const char **why)
{
	struct cpython *python = state;

	if (python->trust.level == TRUST_REFUTED)
		return 0;
	return cpython_tasks_count_places(&python->tasks, wants_all, why);
}

static void read_place(void *state, size_t place, struct task_reader *reader)
{
	cpython_tasks_read_place(&((struct cpython *)state)->tasks, place, reader);
}

static const struct task_ops asyncio_tasks = {
	.singular = "asyncio task",
	.plural = "asyncio tasks",
	.count_places = count_places,
	.read_place = read_place,
};

static void describe(void *state, FILE *out)
{
	const struct cpython *python = state;
	const struct cpython_build *build = &python->interpreter->build;

	fprintf(out, "CPython %s, with offsets from %s\n", build->version,
		build->release->in_table.frame_code ? "its own table"
						    : "the headers of that release");
	trust_describe(&python->trust, "The offsets fit its running threads",
		       "No thread runs Python code now, so the offsets are not checked yet", out);
}

const struct runtime_ops cpython_runtime = {
	.name = "CPython",
	.traits = { .rank = RANK_KNOWN, .has_frames_on_heap = true },
	.match = cpython_is_interpreter,
	.usual_name = "python",
	.analyze = analyze,
	.free_analysis = free_analysis,
	.describe_file = describe_file,
	.attach = attach,
	.refresh = refresh,
	.memory = memory,
	.shrink = shrink,
	.symbolize = symbolize,
	.thread_name = thread_name,
	.tasks = &asyncio_tasks,
	.describe = describe,
	.destroy = destroy,
};
