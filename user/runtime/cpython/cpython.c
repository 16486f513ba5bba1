/* CPython as a runtime: claims its evaluation loop, and names the frames that the step pushes. */
#include <errno.h>

#include "base/log.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/qualify.h"
#include "runtime/runtime.h"
#include "target/file_cache.h"

/* The copies of code objects are dropped, to be read again, when they pass this size. */
#define CODE_BYTES_LIMIT (32 << 20)
#define REFUTALS_TO_COMPLAIN 5

struct cpython {
	struct process *process;
	struct shared_file *file;
	struct cpython_build build;
	struct cpython_heap heap;
	range_list loop;
	u32 mapping_changes; /* at the last claim */
	bool checkable;	     /* the offsets are at least possible */
	u32 refutals;
	const char *misfit;   /* what refuted the offsets */
	struct hashmap codes; /* by address and identity */
	size_t code_bytes;
	struct cpython_qualifier qualifier;
};

static void forget_codes(struct cpython *python)
{
	hashmap_for_each(entry, &python->codes)
		cpython_code_destroy(entry->pointer);
	hashmap_deinit(&python->codes);
	python->codes = (struct hashmap){ 0 };
	python->code_bytes = 0;
}

/* Many processes may run one interpreter, which is complained of once. */
static void complain(struct cpython *python)
{
	if (!(python->file->warned & 1U << OWNER_CPYTHON))
		log_warning(
			"pid %d: this CPython %s is not laid out as expected (%s), so its stacks are marked and have only native frames",
			python->process->pid, python->build.version, python->misfit);
	python->file->warned |= 1U << OWNER_CPYTHON;
}

static void destroy(void *state)
{
	struct cpython *python = state;

	if (python->build.layout.trust == CPYTHON_REFUTED)
		complain(python);
	vec_free(&python->loop);
	forget_codes(python);
	cpython_qualifier_deinit(&python->qualifier);
	free(python);
}

static int publish(struct cpython *python)
{
	return process_publish_data(python->process, OWNER_CPYTHON, &python->build.layout,
				    sizeof(python->build.layout));
}

/* Only a success is final: a process may be caught between two stores, and stay there a while. */
static void check(struct cpython *python)
{
	struct cpython_layout *layout = &python->build.layout;

	if (python->checkable && layout->trust != CPYTHON_CONFIRMED)
		layout->trust = cpython_check_layout(&python->heap, &python->misfit);
}

/* Under -X perf each frame is called through one. Only those of 3.12 keep no frame pointer. */
static bool holds_trampolines(const struct cpython *python, const struct mapping *mapping)
{
	static const u8 trampoline[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1,
					 0x48, 0x83, 0xc4, 0x08, 0xc3 };
	u8 code[16];

	return !mapping->path[0] &&
	       !memory_read(&python->process->memory, mapping->start, code, sizeof(code)) &&
	       memmem(code, sizeof(code), trampoline, sizeof(trampoline));
}

static void claim(struct cpython *python)
{
	AUTO_VEC range_list ranges = { 0 };

	python->mapping_changes = python->process->mapping_changes;
	vec_for_each(part, &python->loop)
		vec_push(&ranges, *part);
	vec_for_each(mapping, &python->process->mappings) {
		if (holds_trampolines(python, mapping))
			vec_push(&ranges, { .start = mapping->start,
					    .end = mapping->end,
					    .tag = CPYTHON_TRAMPOLINES });
	}
	process_claim(python->process, OWNER_CPYTHON, ranges.items, ranges.count);
}

static int attach(struct process *process, const struct mapping *mapping,
		  const void *analysis UNUSED, void **state, char **why)
{
	AUTO_VEC range_list loop = { 0 };
	struct cpython_build build;
	struct cpython *python;
	int err = cpython_read_build(mapping->object, &build, why);

	if (err)
		return err;
	cpython_find_loop(mapping->object, &loop);
	if (!loop.count) {
		*why = xformat(
			"CPython %s has no symbol for its evaluation loop, so only its native "
			"frames are shown",
			build.version);
		return -ENOENT;
	}

	python = xcalloc(1, sizeof(*python));
	*python = (struct cpython){
		.process = process,
		.file = mapping->file,
		.build = build,
		.checkable = build.layout.trust != CPYTHON_REFUTED,
		.heap = { &process->memory, &python->build.layout },
		.misfit = "its table of offsets",
	};
	vec_for_each(part, &loop)
		vec_push(&python->loop, { .start = part->start + mapping->bias,
					  .end = part->end + mapping->bias });
	python->build.layout.loop = python->loop.items[0].start;
	python->build.layout.runtime += mapping->bias;
	check(python);
	err = publish(python);
	if (err) {
		*why = xformat("cannot publish the offsets of CPython: %s", strerror(-err));
		destroy(python);
		return err;
	}
	claim(python);
	*state = python;
	return 0;
}

static void refresh(void *state, u64 pc UNUSED)
{
	struct cpython *python = state;
	u8 before = python->build.layout.trust;

	if (python->process->ended_at)
		return;
	if (python->mapping_changes != python->process->mapping_changes)
		claim(python);
	check(python);
	if (python->build.layout.trust != before)
		publish(python);
	else if (before == CPYTHON_REFUTED && ++python->refutals == REFUTALS_TO_COMPLAIN)
		complain(python);
}

static const struct cpython_code *find_code(struct cpython *python, const struct frame *frame)
{
	u64 key = cpython_mix(cpython_mix(0, frame->address),
			      (u64)frame->kind << 32 | frame->identity);
	const struct cpython_code *known = hashmap_get(&python->codes, key);
	AUTO(cpython_code) struct cpython_code *code = NULL;

	if (known || python->build.layout.trust == CPYTHON_REFUTED)
		return known;
	/* The test comes last, so that it covers the time in which the copy was made. */
	code = cpython_code_create(&python->heap, frame->address);
	if (!code || !cpython_code_unchanged(&python->heap, frame))
		return NULL;
	if (python->build.layout.at.frame_globals)
		cpython_qualify(&python->qualifier, &python->heap, frame, code);

	if (python->code_bytes > CODE_BYTES_LIMIT)
		forget_codes(python);
	python->code_bytes +=
		sizeof(*code) + strlen(code->name) + strlen(code->file ?: "") + code->lines_size;
	hashmap_put(&python->codes, key)->pointer = code;
	return TAKE(code);
}

/* Since 3.13 a frame of _Py_InitCleanup lies under an inlined __init__. No traceback has it. */
static bool is_cleanup_shim(const struct cpython_code *code)
{
	return !code->first_line && code->file && strcmp(code->file, "__init__") == 0;
}

static void add_name(struct symbol_list *out, const char *name, const char *file, u32 line)
{
	symbol_list_add(out, &(struct symbol){
				     .name = name,
				     .file = file,
				     .module = "CPython",
				     .line = line,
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
	add_name(out, "<module>", file, 0);
	return NAMING_LASTING;
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	struct cpython *python = state;
	u32 instruction = CPYTHON_DATA_INSTRUCTION(query->frame.data), line = 0;
	const struct cpython_code *code;

	if (query->frame.owner != OWNER_CPYTHON)
		return NAMING_NOT_MINE;
	code = find_code(python, &query->frame);
	if (!code)
		return name_dead_code(python, &query->frame, out);
	if (code->lines && instruction != CPYTHON_NO_INSTRUCTION)
		line = cpython_line_at(python->build.release->minor,
				       cursor_over(code->lines, code->lines_size), code->first_line,
				       instruction);
	if (!is_cleanup_shim(code))
		add_name(out, code->name, code->file, line);
	return NAMING_LASTING;
}

static void describe(void *state, FILE *out)
{
	const struct cpython *python = state;

	fprintf(out, "CPython %s, with offsets from %s\n", python->build.version,
		python->build.release->in_table.frame_code ? "its own table"
							   : "the headers of that release");
	if (python->build.layout.trust == CPYTHON_REFUTED)
		fprintf(out,
			"The offsets do not fit (%s): stacks are marked, and have only native frames\n",
			python->misfit);
	else if (python->build.layout.trust == CPYTHON_CONFIRMED)
		fputs("The offsets fit its running threads\n", out);
	else
		fputs("No thread runs Python code now, so the offsets are not checked yet\n", out);
}

const struct runtime_ops cpython_runtime = {
	.name = "CPython",
	.traits = { .rank = RANK_KNOWN, .inherited_by_fork = true },
	.match = cpython_is_interpreter,
	.attach = attach,
	.refresh = refresh,
	.symbolize = symbolize,
	.describe = describe,
	.destroy = destroy,
};
