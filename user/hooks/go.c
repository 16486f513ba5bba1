/* Finds the places in Go's allocator at which its objects are sampled. */
#include "arch/instruction.h"
#include "base/text.h"
#include "go_hooks.h"
#include "hooks/go_types.h"
#include "hooks/source.h"
#include "kernel/uprobe_place.h"
#include "object/golang.h"
#include "runtime/go/program.h"

#define DEFAULT_RATE (512 << 10)
#define LAST_WITH_COMPUTED_RATE 20
#define FIRST_WITH_SLICE_TYPE_LAST 20
#define BLOCK_SIZE (1 << 20)
#define BLOCK_OVERLAP 16 /* no instruction is longer */

static const char *const hooked_functions[GO_HOOK_COUNT] = {
	[GO_HOOK_PROFILE] = "runtime.profilealloc",
	[GO_HOOK_COLLECTION] = "runtime.gcStart",
	[GO_HOOK_REFILL] = "runtime.(*mcache).refill",
	[GO_HOOK_FLUSH] = "runtime.(*mcache).releaseAll",
	[GO_HOOK_LARGE] = "runtime.(*mcache).allocLarge",
	[GO_HOOK_SPAN_RETURNED] = "runtime.(*mcentral).uncacheSpan",
	[GO_HOOK_SPAN_TAKEN] = "runtime.(*mcentral).cacheSpan",
};

/* From runtime/mcache.go and mheap.go. Go 1.18 does not count what a cache takes from a span. */
static const struct {
	u32 first, last;
	struct go_span_offsets at;
} span_layouts[] = {
	{ 19, 20, { 40, 96, 102, 104 } },
	{ 21, 21, { 40, 104, 110, 112 } },
	{ 22, 23, { 40, 96, 102, 104 } },
	{ 24, 27, { 48, 96, 102, 104 } },
};

struct program {
	struct hook_search *search;
	char version[32];
	struct go_function hooked[GO_HOOK_COUNT];
	struct go_function flusher; /* the caller of releaseAll() after a collection */
	bool reads_profile;	    /* otherwise the linker has turned it off */
	struct go_hook data;
};

static struct go_code_range code_of(const struct go_function *function)
{
	return (struct go_code_range){ function->range.start, function->range.end };
}

static void read_functions(struct program *program, const struct golang *golang)
{
	struct go_function function;

	for (u32 i = 0; golang_function(golang, i, &function); i++) {
		if (!i)
			program->data.runtime.start = function.range.start;
		if (!starts_with(function.name, "runtime."))
			continue;
		/* Since Go 1.23, functions that other packages link to lie behind the rest. */
		if (!strcmp(function.name, "runtime.goexit") || go_takes_type(function.name))
			program->data.runtime.end = function.range.end;
		program->reads_profile |= !strcmp(function.name, "runtime.MemProfile") ||
					  !strcmp(function.name, "runtime.memProfileInternal");
		if (!strcmp(function.name, "runtime.(*mcache).prepareForSweep"))
			program->flusher = function;
		if (!strcmp(function.name, "runtime.gcStart"))
			program->data.collector[0] = code_of(&function);
		if (!strcmp(function.name, "runtime.gcAssistAlloc"))
			program->data.collector[1] = code_of(&function);
		for (int kind = 0; kind < GO_HOOK_COUNT; kind++) {
			if (!program->hooked[kind].name &&
			    !strcmp(function.name, hooked_functions[kind]))
				program->hooked[kind] = function;
		}
	}
}

/* It is the second variable that profilealloc() uses. Until Go 1.20, code gives it its default. */
static u64 find_rate(const struct program *program)
{
	struct object *object = program->search->file->object;
	struct go_code code = go_code_of(object, &program->hooked[GO_HOOK_PROFILE]);
	u64 rate = go_find_variables(&code).addresses[1], value;

	if (go_minor_version(program->version) <= LAST_WITH_COMPUTED_RATE)
		return rate;
	return !object_read(object, rate, &value, sizeof(value)) && value == DEFAULT_RATE ? rate
											  : 0;
}

static bool may_change_rate(const struct program *program)
{
	struct object *object = program->search->file->object;
	AUTO_FREE u8 *block = xcalloc(BLOCK_SIZE + BLOCK_OVERLAP, 1);
	u64 start, end;

	object_code_bounds(object, &start, &end);
	for (start = program->data.runtime.end; start < end; start += BLOCK_SIZE) {
		size_t size = MIN(end - start, BLOCK_SIZE + BLOCK_OVERLAP);

		if (object_read(object, start, block, size) ||
		    go_may_change(block, size, start, program->data.rate))
			return true;
	}
	return false;
}

/* The hooks read two or three arguments, and nothing by the stack pointer. */
static bool add_hook(const struct program *program, enum go_hook_kind kind)
{
	u32 kept = 1U << GO_ARGUMENT(0) | 1U << GO_ARGUMENT(1) |
		   (kind == GO_HOOK_PROFILE) << GO_ARGUMENT(2);
	struct hook hook = { .event = HOOKED_ALLOC, .kind = kind };

	if (!program->hooked[kind].name)
		return false;
	hook.address = uprobe_cheap_entry(program->search->file, program->hooked[kind].range.start,
					  kept, NULL, 0);
	memcpy(hook.data, &program->data, sizeof(program->data));
	return hook_search_add(program->search, &hook);
}

static bool flusher_calls(const struct program *program, enum go_hook_kind kind)
{
	struct go_code code = go_code_of(program->search->file->object, &program->flusher);
	struct instruction in;

	for (size_t at = 0; at < code.size; at += in.size) {
		in = instruction_decode(code.bytes + at, code.size - at, code.address + at);
		if (in.operation == OP_CALL && in.target == program->hooked[kind].range.start)
			return true;
	}
	return false;
}

static bool add_span_hooks(const struct program *program)
{
	const struct go_function *hooked = program->hooked;
	bool is_inlined = !hooked[GO_HOOK_REFILL].name || !flusher_calls(program, GO_HOOK_FLUSH);
	enum go_hook_kind taking = is_inlined ? GO_HOOK_SPAN_TAKEN : GO_HOOK_REFILL;
	enum go_hook_kind returning = is_inlined ? GO_HOOK_SPAN_RETURNED : GO_HOOK_FLUSH;

	return program->data.at.cache_spans && hooked[taking].name && hooked[returning].name &&
	       add_hook(program, GO_HOOK_LARGE) && add_hook(program, returning) &&
	       add_hook(program, taking);
}

/* The probes on spans are hit 64 times as often as Go samples, so they are set only if needed. */
static bool add_hooks(struct program *program)
{
	program->data.rate = program->reads_profile ? find_rate(program) : 0;
	if (!program->data.rate || !add_hook(program, GO_HOOK_PROFILE)) {
		program->data.rate = 0;
		return add_span_hooks(program);
	}
	if (!may_change_rate(program) || !add_span_hooks(program))
		add_hook(program, GO_HOOK_COLLECTION);
	return true;
}

static void read_release(struct program *program, const struct golang *golang)
{
	u32 minor;

	golang_version(golang, program->version, sizeof(program->version));
	minor = go_minor_version(program->version);
	program->data.types = golang_types(golang) |
			      (minor >= FIRST_WITH_SLICE_TYPE_LAST ? GO_SLICE_TYPE_IS_LAST : 0);
	for (size_t i = 0; i < ARRAY_SIZE(span_layouts); i++) {
		if (minor >= span_layouts[i].first && minor <= span_layouts[i].last)
			program->data.at = span_layouts[i].at;
	}
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	AUTO(golang) struct golang *golang = NULL;
	struct program program = { .search = search };

	if (!object_is_go(object))
		return;
	hook_search_refuse(search, HOOKED_EXCEPTION, "unspool cannot see the panics of Go");
	if (!hook_search_wants(search, HOOKED_ALLOC))
		return;
	golang = object_create_partial_golang(object);
	if (!golang) {
		hook_search_refuse(
			search, HOOKED_ALLOC,
			"Go's table of functions cannot be read, as before Go 1.18, so its allocator was not found");
		return;
	}
	read_release(&program, golang);
	read_functions(&program, golang);
	if (add_hooks(&program))
		return;
	if (!program.reads_profile && !program.data.at.cache_spans)
		hook_search_refuse(
			search, HOOKED_ALLOC,
			"Go's linker has turned the memory profile off, and this release (%s) cannot be sampled without it; call runtime.MemProfile anywhere in the program",
			program.version);
	else
		hook_search_refuse(search, HOOKED_ALLOC,
				   "the functions of Go's allocator were not found (%s)",
				   program.version);
}

/* The kernel copies no names. It sends only a mark. */
static char *class_name(const char *copied UNUSED)
{
	return xdup_string("[not sampled: MemProfileRate is 0]");
}

static bool hides(const struct symbol *frame, const struct symbol *probed)
{
	static const char *const prefixes[] = {
		"runtime.(*mcache).", "runtime.mallocgc",  "runtime.newobject",
		"runtime.newarray",   "runtime.makeslice",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(frame->name, prefixes[i]))
			return true;
	}
	return hook_is_probed_frame(frame, probed);
}

const struct hook_source go_hooks = {
	.owner = OWNER_GO,
	.maps = { { "go_flushed", 1U << HOOKED_ALLOC, .entries = GO_FLUSHED_LIMIT } },
	.find = find,
	.class_name = class_name,
	.class_in_file = go_type_at_call,
	.hides = hides,
};
