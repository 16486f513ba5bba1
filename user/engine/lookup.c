#include "engine/lookup.h"

#include "base/threads.h"
#include "engine/class_frames.h"
#include "target/executable.h"

/* How long a name that may be on its way is waited for, and how long while its source is being
 * read. */
#define NAME_PATIENCE SECOND
#define READING_PATIENCE (20 * SECOND)
#define RETRY_REFRESH_PAUSE (10 * MILLISECOND)
#define ANSWERED_COUNT 512
#define CODE_SIZE_LIMIT (256 << 10)

typedef VEC(struct lookup *) lookup_list;

void answer_deinit(struct answer *answer)
{
	symbol_list_deinit(&answer->names);
	free(TAKE(answer->code));
}

struct lookup *lookup_create(const struct lookup_request *request)
{
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	lookup->request = *request;
	lookup->true_depth = ALL_FRAMES_TRUE;
	return lookup;
}

void lookup_add_frame(struct lookup *lookup, const struct frame *frame, u64 key)
{
	vec_push(&lookup->answers, { .frame = *frame, .key = key });
}

/*
 * Many samples may ask for a frame before the drain has the first answer. The keys of recent
 * lasting answers are kept, so that only the first of them is worked out.
 */
static u64 *answered_slot(struct tracked *tracked, u64 key)
{
	if (!tracked->answered)
		tracked->answered = xcalloc(ANSWERED_COUNT, sizeof(*tracked->answered));
	return &tracked->answered[key % ANSWERED_COUNT];
}

static bool was_answered(struct tracked *tracked, u64 key, u32 era)
{
	return era && *answered_slot(tracked, key) == key + era;
}

static void note_answered(struct tracked *tracked, u64 key, u32 era)
{
	if (era)
		*answered_slot(tracked, key) = key + era;
}

static bool wants_code(const struct lookup *lookup, const struct symbol_list *names)
{
	return lookup->request.want_code && names->code_size && names->code_size <= CODE_SIZE_LIMIT;
}

static bool run_in_file(struct process_job *job)
{
	struct lookup *part = (struct lookup *)job;

	vec_for_each(answer, &part->answers) {
		struct symbol_list *names = &answer->names;

		if (answer->repeated)
			continue;
		if (answer->frame.flags & FRAME_CLASS) {
			class_frame_name(&answer->frame, part->file->object, answer->file_address,
					 names);
			continue;
		}
		if (!file_cache_symbolize(job->tracked->services->files, part->file,
					  answer->file_address, names))
			answer->naming = NAMING_FOR_NOW;
		if (!wants_code(part, names))
			continue;
		answer->code = xcalloc(names->code_size, 1);
		if (object_read(part->file->object, names->code_start, answer->code,
				names->code_size))
			free(TAKE(answer->code));
	}
	shared_file_release(TAKE(part->file));
	return true;
}

static void finish(struct process_job *job)
{
	struct lookup *lookup = (struct lookup *)job;

	lookup->request.done(lookup->request.arg, lookup);
	vec_for_each(answer, &lookup->answers)
		answer_deinit(answer);
	vec_free(&lookup->answers);
	vec_for_each(label, &lookup->thread.labels)
		free((char *)label->value);
	vec_free(&lookup->thread.labels);
	free(lookup->thread.thread);
	free(lookup->thread.executable);
}

static struct lookup *part_for(const struct lookup *lookup, struct shared_file *file,
			       lookup_list *parts)
{
	struct lookup *part;

	vec_for_each(known, parts) {
		if ((*known)->file == file)
			return *known;
	}
	part = lookup_create(&lookup->request);
	part->job = (struct process_job){ .run = run_in_file, .finish = finish };
	part->file = shared_file_retain(file);
	vec_push(parts, part);
	return part;
}

static void ask_runtimes(struct lookup *lookup, const struct frame_query *query,
			 struct answer *answer)
{
	struct subject *subject = &lookup->job.tracked->subject;
	const struct walked *walked = lookup->request.walked;
	struct symbol_list *names = &answer->names;

	answer->naming =
		subject_symbolize_over(subject, query, walked ? &walked->heap : NULL, names);
	if (answer->naming == NAMING_LATER && query->last_try) {
		answer->naming = NAMING_FOR_NOW;
		if (!names->symbols.count)
			symbol_list_add_stale(names);
	}
	/* A perf map or a descriptor does not say when its code came. */
	names->is_fleeting |= query->frame.owner == OWNER_NATIVE;
	if (wants_code(lookup, names) && names->code)
		answer->code = xdup(names->code, names->code_size);
	else if (wants_code(lookup, names))
		answer->code = memory_copy(&subject->process->memory, names->code_start,
					   names->code_size, CODE_SIZE_LIMIT);
	names->code = NULL;
}

static bool is_last_try(const struct lookup *lookup)
{
	const struct lookup_request *request = &lookup->request;

	if (subject_is_behind(&lookup->job.tracked->subject))
		return request->retry && clock_now() > request->time + READING_PATIENCE;
	return request->hurry || (request->retry && clock_now() > request->time + NAME_PATIENCE);
}

/* Answers what the runtimes can, and moves the other frames into `parts`. */
static void name_frames(struct lookup *lookup, lookup_list *parts)
{
	struct tracked *tracked = lookup->job.tracked;
	struct frame_query query = { .time = lookup->request.time,
				     .last_try = is_last_try(lookup) };
	u32 era = lookup->request.naming_era;
	size_t kept = 0;

	vec_for_each(answer, &lookup->answers) {
		bool is_class = answer->frame.flags & FRAME_CLASS;
		const struct mapping *mapping;

		query.frame = answer->frame;
		mapping = is_class ? class_frame_mapping(&answer->frame, tracked->subject.process)
				   : subject_object_of(&tracked->subject, &query);
		answer->repeated = was_answered(tracked, answer->key, era);
		if (mapping) {
			/* A repeated one goes too, so that its sample waits for the first answer.
			 */
			struct lookup *part = part_for(lookup, mapping->file, parts);

			answer->naming = mapping->replaced_at ? NAMING_FOR_NOW : NAMING_LASTING;
			answer->file_address = frame_instruction(&answer->frame) - mapping->bias;
			vec_push(&part->answers, *answer);
		} else if (is_class) {
			answer->naming = NAMING_FOR_NOW;
			class_frame_name(&answer->frame, NULL, 0, &answer->names);
		} else if (!answer->repeated) {
			ask_runtimes(lookup, &query, answer);
		}
		if (answer->naming == NAMING_LASTING)
			note_answered(tracked, answer->key, era);
		if (!mapping)
			lookup->answers.items[kept++] = *answer;
	}
	lookup->answers.count = kept;
}

static void copy_labels(struct services *services, const struct sample_event *event,
			struct thread_answer *out)
{
	LOCKED(&services->containers_lock);
	const struct label *found;
	size_t count =
		containers_labels(services->containers, (pid_t)event->pid, event->cgroup, &found);

	for (size_t i = 0; i < count; i++)
		vec_push(&out->labels, { found[i].key, xdup_string(found[i].value) });
}

static void name_thread(struct lookup *lookup)
{
	const struct lookup_request *request = &lookup->request;
	const struct sample_event *event = &request->walked->event;
	struct tracked *tracked = lookup->job.tracked;
	struct thread_answer *out = &lookup->thread;
	u32 era = request->context_key ? request->context_era : 0;

	if (was_answered(tracked, request->context_key, era))
		return;
	note_answered(tracked, request->context_key, era);
	out->known = true;
	memcpy(out->process, tracked->subject.process->name, sizeof(out->process));
	out->executable = process_executable_name(tracked->subject.process);
	out->thread = subject_thread_name(&tracked->subject, (pid_t)event->inner_tid, event->comm);
	copy_labels(tracked->services, event, out);
}

static bool run_in_process(struct process_job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	const struct lookup_request *request = &lookup->request;
	struct subject *subject = &job->tracked->subject;
	AUTO_VEC lookup_list parts = { 0 };

	tracked_scan(job->tracked);
	vec_for_each(answer, &lookup->answers) {
		if (answer->frame.owner == OWNER_NATIVE)
			subject_look_for_code(subject, frame_instruction(&answer->frame));
	}
	tracked_open(job->tracked);
	if (request->retry && clock_now() > subject->refreshed_at + RETRY_REFRESH_PAUSE)
		subject_refresh(subject, 0);
	if (request->want_depth)
		lookup->true_depth =
			walked_depth_with_old_tables(request->walked, subject->process);
	name_frames(lookup, &parts);
	if (request->want_thread)
		name_thread(lookup);
	if (request->parts)
		*request->parts += parts.count;
	vec_for_each(part, &parts)
		tracked_post(job->tracked, &(*part)->job, LANE_NAMES, (*part)->file);
	return true;
}

void lookup_post(struct tracker *tracker, struct tracked *tracked, struct lookup *lookup)
{
	lookup->job = (struct process_job){ .run = run_in_process, .finish = finish };
	if (lookup->request.parts)
		++*lookup->request.parts;
	tracker_post(tracker, tracked, &lookup->job);
}
