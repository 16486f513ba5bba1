/* Finds who can name a process's frame or thread, and asks them. */
#include "engine/subject.h"

static enum naming ask_runtime(struct subject *subject, enum owner owner,
			       const struct frame_query *query, struct symbol_list *out)
{
	void *state = owner < OWNER_COUNT ? subject->runtimes[owner].state : NULL;

	if (!state || !runtime_of(owner)->symbolize)
		return NAMING_NOT_MINE;
	return runtime_of(owner)->symbolize(state, query, out);
}

/* Asks the frame's owner, which reads `memory` meanwhile in place of the process's own. */
static enum naming ask_owner_over(struct subject *subject, struct memory memory,
				  const struct frame_query *query, struct symbol_list *out)
{
	struct memory own = subject->process->memory;
	enum naming naming;

	subject->process->memory = memory;
	naming = ask_runtime(subject, query->frame.owner, query, out);
	subject->process->memory = own;
	return naming;
}

/* A forked child that is gone had most of its code from its parent, as a frame's identity shows. */
static bool ask_parent(struct subject *subject, const struct frame_query *query,
		       struct symbol_list *out)
{
	CLEANUP(memory_deinit) struct memory parent = { .fd = -1 };
	struct process *process = subject->process;

	if (!process->forked_from || !process->traits[query->frame.owner].has_frames_on_heap ||
	    !memory_is_gone(&process->memory) || memory_init(&parent, process->forked_from))
		return false;
	if (ask_owner_over(subject, parent, query, out) == NAMING_LASTING)
		return true;
	symbol_list_clear(out);
	return false;
}

static enum naming ask_owner(struct subject *subject, const struct frame_query *query,
			     const struct pieces *heap, struct symbol_list *out)
{
	struct memory now = subject->process->memory;
	struct patched_memory patched = { &now, heap };

	if (query->frame.owner >= OWNER_COUNT)
		return NAMING_NOT_MINE;
	if (ask_parent(subject, query, out))
		return NAMING_LASTING;
	return ask_owner_over(subject,
			      heap && heap->sorted.count ? patched_memory_reader(&patched) : now,
			      query, out);
}

static void add_unnamed(const struct mapping *mapping, u64 address, struct symbol_list *out)
{
	AUTO_FREE char *name = NULL;

	if (mapping && mapping->path[0])
		name = xformat("%s+0x%llx", basename(mapping->path),
			       address - mapping->start + mapping->offset);
	else
		name = xdup_string(mapping ? "[anonymous code]" : "[unknown]");
	symbol_list_add(out,
			&(struct symbol){ .name = name, .module = mapping ? mapping->path : "" });
}

const struct mapping *subject_object_of(const struct subject *subject,
					const struct frame_query *query)
{
	const struct mapping *mapping = NULL;

	if (query->frame.owner == OWNER_NATIVE)
		mapping = process_find_mapping(subject->process, frame_instruction(&query->frame),
					       query->time);
	return mapping && mapping->object ? mapping : NULL;
}

enum naming subject_symbolize_over(struct subject *subject, const struct frame_query *query,
				   const struct pieces *heap, struct symbol_list *out)
{
	u64 address = frame_instruction(&query->frame);
	const struct mapping *mapping = subject_object_of(subject, query);
	enum naming naming;

	if (query->frame.owner != OWNER_NATIVE) {
		naming = ask_owner(subject, query, heap, out);
		if (naming != NAMING_NOT_MINE)
			return naming;
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}

	if (mapping) {
		file_cache_symbolize(subject->process->files, mapping->file,
				     address - mapping->bias, out);
		return mapping->replaced_at ? NAMING_FOR_NOW : NAMING_LASTING;
	}
	mapping = process_find_mapping(subject->process, address, query->time);
	if (mapping && mapping->unknown) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	for_each_runtime(owner) {
		naming = ask_runtime(subject, owner, query, out);
		if (naming != NAMING_NOT_MINE)
			return naming;
	}
	add_unnamed(process_find_mapping(subject->process, address, query->time), address, out);
	return NAMING_FOR_NOW;
}

enum naming subject_symbolize(struct subject *subject, const struct frame_query *query,
			      struct symbol_list *out)
{
	return subject_symbolize_over(subject, query, NULL, out);
}

char *subject_thread_name(struct subject *subject, pid_t inner_tid, const char *kernel_name)
{
	char *name = NULL;

	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (!name && state && runtime_of(owner)->thread_name)
			name = runtime_of(owner)->thread_name(state, inner_tid, kernel_name);
	}
	return name;
}
