#include "engine/class_frames.h"

#include "hooks/search.h"

/* Only code is among a process's mappings, but it shows where the rest of its file lies. */
const struct mapping *class_frame_mapping(const struct frame *frame, const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		struct object_segment segment;

		for (u32 i = 0; mapping->object && object_segment(mapping->object, i, &segment);
		     i++) {
			if (frame->address - mapping->bias - segment.address < segment.size)
				return mapping;
		}
	}
	return NULL;
}

void class_frame_name(const struct frame *frame, struct object *object, u64 address,
		      struct symbol_list *out)
{
	const struct hook_source *source = hook_source_of(frame->identity);
	AUTO_FREE char *name = NULL;

	if (object && source && source->class_in_file) {
		object_lock(object);
		name = source->class_in_file(object, address, frame->data);
		object_unlock(object);
	}
	symbol_list_add(out, &(struct symbol){ .name = name ?: "", .language = LANGUAGE_NONE });
}
