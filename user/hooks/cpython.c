/* Finds the function by which CPython notes each frame that an exception reaches. */
#include "hooks/source.h"
#include "object/code_target.h"
#include "object/constants.h"
#include "runtime/cpython/layout.h"

#define NOTE_FRAME "PyTraceBack_Here"

static bool part_calls(struct file_code *code, const struct code_part *part, u64 function)
{
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		struct code_pointer target;

		in = code_part_decode(part, at);
		if (in.operation != OP_CALL)
			continue;
		target = code_target(code, part, &in);
		if (target.address == function || code_target_is_named(target, NOTE_FRAME))
			return true;
	}
	return false;
}

/* A build that has inlined the function would never hit its probe. */
static bool loop_calls(struct probe_file *file, u64 function)
{
	AUTO_VEC range_list loop = { 0 };

	cpython_find_loop(file->object, &loop);
	vec_for_each(range, &loop) {
		const struct code_part *part = file_code_part(&file->code, range->start);

		if (part && part_calls(&file->code, part, function))
			return true;
	}
	return false;
}

static struct cpython_raise_hook describe(const struct cpython_build *build)
{
	const struct cpython_offsets *at = &build->layout.at;

	return (struct cpython_raise_hook){
		.runtime = build->layout.runtime,
		.raises = build->release->raises,
		.runtime_interpreters = at->runtime_interpreters,
		.interpreter_next = at->interpreter_next,
		.interpreter_threads = at->interpreter_threads,
		.thread_next = at->thread_next,
		.thread_id = at->thread_id,
		.object_frame = build->release->objects.object_frame,
		.frame_code = at->frame_code,
		.frame_instruction = at->frame_instruction,
		.code_name = at->code_name,
		.object_type = at->object_type,
		.type_name = at->type_name,
		.bytes_data = at->bytes_data,
		.string_ascii_data = at->string_ascii_data,
	};
}

static bool add_hook(struct hook_search *search, const struct cpython_build *build)
{
	struct cpython_raise_hook data = describe(build);
	struct hook hook = { .event = HOOKED_EXCEPTION };
	struct object_symbol symbol;

	if (!object_find_symbol(search->file->object, NOTE_FRAME, &symbol))
		return false;
	hook.address = symbol.address;
	vec_for_each(pointer, file_code_relocated(&search->file->code)) {
		if (pointer->name && !strcmp(pointer->name, "_PyRuntime") &&
		    file_code_is_slot(&search->file->code, pointer->place))
			data.runtime_slot = pointer->place;
	}
	memcpy(hook.data, &data, sizeof(data));
	return loop_calls(search->file, hook.address) && hook_search_add_entry(search, &hook);
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	AUTO_FREE char *why = NULL;
	struct cpython_build build;

	if (!hook_search_wants(search, HOOKED_EXCEPTION) || !cpython_is_interpreter(object))
		return;
	if (cpython_read_build(object, &build, &why) || build.layout.trust == CPYTHON_REFUTED)
		hook_search_refuse(
			search, HOOKED_EXCEPTION,
			"the layout of this CPython is not known, so its exceptions cannot be read");
	else if (!add_hook(search, &build))
		hook_search_refuse(search, HOOKED_EXCEPTION,
				   "this build of CPython %s makes no call of " NOTE_FRAME
				   ", where raises are seen",
				   build.version);
	object_end_search(object);
}

static char *class_in_file(struct object *object, u64 address, u64 data UNUSED)
{
	return object_copy_text(object, address, CLASS_NAME_SIZE);
}

const struct hook_source cpython_hooks = {
	.owner = OWNER_CPYTHON,
	.maps = { { "cpython_raisers", 1U << HOOKED_EXCEPTION, .entries = CPYTHON_RAISER_LIMIT } },
	.find = find,
	.class_in_file = class_in_file,
	.hides = hook_is_probed_frame,
};
