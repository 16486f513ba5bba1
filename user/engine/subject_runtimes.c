/* When a runtime is attached to a process, refreshed, made to shrink, and detached. */
#include "engine/subject.h"

#include <errno.h>

#include "base/clock.h"
#include "runtime/common/warning.h"

/* A VM that is starting is tried again this often, and then seldom, with a message. */
#define START_RETRY MILLISECOND
#define START_PATIENCE (10 * SECOND)
#define LATE_RETRY SECOND

void subject_init(struct subject *subject, struct process *process)
{
	*subject = (struct subject){ .process = process };
}

static void detach(struct subject *subject, enum owner owner)
{
	struct attachment *attachment = &subject->runtimes[owner];

	if (attachment->state)
		runtime_of(owner)->destroy(attachment->state);
	process_claim(subject->process, owner, NULL, 0);
	process_publish_data(subject->process, owner, NULL, 0);
	shared_file_release(attachment->file);
	free(attachment->why);
	*attachment = (struct attachment){ 0 };
}

void subject_deinit(struct subject *subject)
{
	for (int owner = 0; owner < OWNER_COUNT; owner++)
		detach(subject, owner);
	process_destroy(subject->process);
}

bool subject_has_vm(struct subject *subject)
{
	vec_for_each(mapping, &subject->process->mappings) {
		if (mapping->object && runtimes_in_file(subject->process->files, mapping->file))
			return true;
	}
	return false;
}

static void find_runtimes(struct subject *subject)
{
	struct process *process = subject->process;

	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		const struct attachment *attachment = &subject->runtimes[owner];
		const struct mapping *now =
			process_find_mapping(process, attachment->address, -1ULL);

		if (attachment->file && (!now || now->file != attachment->file))
			detach(subject, owner);
	}
	vec_for_each(mapping, &process->mappings) {
		owner_set found =
			mapping->object ? runtimes_to_attach(process->files, mapping->file) : 0;

		for (int owner = 0; found && owner < OWNER_COUNT; owner++) {
			struct attachment *attachment = &subject->runtimes[owner];

			if (found >> owner & 1 && !attachment->file) {
				attachment->file = shared_file_retain(mapping->file);
				attachment->address = mapping->start;
			}
		}
	}
}

static void warn_once(struct subject *subject, enum owner owner)
{
	struct attachment *attachment = &subject->runtimes[owner];

	if (!attachment->warned && attachment->why)
		runtime_warn(subject->process, attachment->file, owner, "%s", attachment->why);
	attachment->warned = true;
}

static int attach(struct subject *subject, enum owner owner, void **state)
{
	struct attachment *attachment = &subject->runtimes[owner];
	struct process *process = subject->process;
	const struct runtime_ops *ops = runtime_of(owner);
	const struct file_analysis *analysis;

	process->traits[owner] = ops->traits;
	if (!attachment->file)
		return ops->attach(process, NULL, NULL, state, &attachment->why);
	analysis = &attachment->file->analyses[owner];
	if (analysis->why) {
		attachment->why = xdup_string(analysis->why);
		return -ENOEXEC;
	}
	return ops->attach(process, process_find_mapping(process, attachment->address, -1ULL),
			   analysis->result, state, &attachment->why);
}

static void try_to_attach(struct subject *subject, enum owner owner, u64 now)
{
	struct attachment *attachment = &subject->runtimes[owner];
	struct process *process = subject->process;
	void *state = NULL;
	int err;

	if (now < attachment->last_try + (attachment->warned ? LATE_RETRY : START_RETRY))
		return;
	attachment->first_try = attachment->first_try ?: now;
	attachment->last_try = now;
	free(TAKE(attachment->why));
	err = attach(subject, owner, &state);
	attachment->state = err ? NULL : state;
	attachment->refused = !attachment->state && err != -EAGAIN;
	if (!err || process->ended_at || memory_is_gone(&process->memory))
		return;
	if (attachment->refused || subject->own_store ||
	    now > attachment->first_try + START_PATIENCE)
		warn_once(subject, owner);
}

static void note_missing_vms(struct subject *subject)
{
	struct process *process = subject->process;
	bool starting = false, unknown = false;

	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		const struct attachment *attachment = &subject->runtimes[owner];

		if (attachment->file && !attachment->state &&
		    runtime_of(owner)->traits.omits_frame_pointers) {
			unknown = true;
			starting |= !attachment->refused && !attachment->warned;
		}
	}
	process->tables_outdated |=
		starting != process->vm_starting || unknown != process->vm_unknown;
	process->vm_starting = starting;
	process->vm_unknown = unknown;
}

void subject_refresh(struct subject *subject, u64 pc)
{
	struct process *process = subject->process;

	subject->refreshed_at = clock_now();
	process_open(process);
	if (subject->mappings_seen != process->mapping_changes)
		find_runtimes(subject);
	subject->mappings_seen = process->mapping_changes;

	for_each_runtime(owner) {
		struct attachment *attachment = &subject->runtimes[owner];
		const struct runtime_ops *ops = runtime_of(owner);
		bool was_attached = attachment->state;

		if (!was_attached && !attachment->refused && (attachment->file || !ops->match))
			try_to_attach(subject, owner, subject->refreshed_at);
		if (attachment->state && ops->refresh && (was_attached || pc))
			ops->refresh(attachment->state, pc);
	}
	note_missing_vms(subject);
}

bool subject_is_behind(const struct subject *subject)
{
	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->is_behind && runtime_of(owner)->is_behind(state))
			return true;
	}
	return false;
}

size_t subject_runtime_memory(const struct subject *subject)
{
	size_t bytes = 0;

	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->memory)
			bytes += runtime_of(owner)->memory(state);
	}
	return bytes;
}

void subject_shrink(struct subject *subject)
{
	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->shrink &&
		    subject_runtime_memory(subject) > subject->process->allowance)
			runtime_of(owner)->shrink(state);
	}
}
