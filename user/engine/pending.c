#include "engine/pending.h"

#include "base/clock.h"

#define SHORTEST_RETRY (20 * MILLISECOND)
/* Past this many bytes of a process's samples, those with equal stacks share one lookup. */
#define BACKLOG_BYTES (1 << 20)
/* Roughly a frame's answer, and the strings of its names. */
#define ANSWER_BYTES (sizeof(struct answer) + 128)
#define EVENT_HEAD_SIZE offsetof(struct sample_event, kernel)

/*
 * A sample with the frames of one that waits. Its event follows, without unused kernel frames, and
 * then its labels.
 */
struct follower {
	struct sleeper *sleeper;
	u32 context;
	u16 event_size, labels_size;
};

static size_t follower_size(const struct follower *follower)
{
	return sizeof(*follower) + follower->event_size +
	       roundup(follower->labels_size, __alignof__(*follower));
}

struct pending_sample {
	struct pending *pending;
	TAILQ_ENTRY(pending_sample) in_all, in_process;
	size_t bytes, job_bytes; /* in all, and of that in its jobs */
	_Atomic u32 jobs;

	u32 rounds; /* of lookups */
	u32 true_depth;
	bool depth_checked, delivered;
	bool name_is_coming; /* a runtime has answered NAMING_LATER in this round */
	u64 retry_at;

	u64 stack_key; /* if not 0, it is the leader for this key */
	VEC(u8) followers;
	struct sample sample; /* it owns its callers, its copies and its answers */
};

struct pending {
	struct delivery *delivery;
	struct tracker *tracker;
	TAILQ_HEAD(, pending_sample) all;
	VEC(struct pending_sample *) retries;
	struct hashmap leaders;
	size_t bytes, limit;
	u64 given_up;
	bool hurry, giving_up;
};

struct pending *pending_create(struct delivery *delivery, struct tracker *tracker, size_t limit)
{
	struct pending *pending = xcalloc(1, sizeof(*pending));

	pending->delivery = delivery;
	pending->tracker = tracker;
	pending->limit = limit;
	TAILQ_INIT(&pending->all);
	return pending;
}

void pending_destroy(struct pending *pending)
{
	pending_give_up(pending);
	vec_free(&pending->retries);
	hashmap_deinit(&pending->leaders);
	free(pending);
}

static bool has_room(const struct pending *pending, const struct tracked *tracked, size_t bytes)
{
	return !pending->giving_up &&
	       pending->bytes + tracked->waiting_bytes + bytes <= pending->limit;
}

static void charge(struct pending_sample *waiting, ssize_t bytes)
{
	waiting->bytes += bytes;
	waiting->sample.source.tracked->waiting_bytes += bytes;
	waiting->pending->bytes += bytes;
}

static void charge_jobs(struct pending_sample *waiting, size_t bytes)
{
	charge(waiting, (ssize_t)(bytes - waiting->job_bytes));
	waiting->job_bytes = bytes;
}

static size_t callers_size(const struct walked *walked)
{
	return (MAX(walked->event.depth, 1) - 1) * sizeof(struct frame);
}

static struct pending_sample *keep(struct pending *pending, struct sample *sample)
{
	struct pending_sample *waiting = xcalloc(1, sizeof(*waiting));
	struct tracked *tracked = sample->source.tracked;
	size_t size = callers_size(&sample->walked);

	waiting->pending = pending;
	waiting->true_depth = ALL_FRAMES_TRUE;
	waiting->sample = *sample;
	waiting->sample.walked.callers = size ? xdup(sample->walked.callers, size) : NULL;
	charge(waiting, (ssize_t)(sizeof(*waiting) + size + pieces_size(&sample->walked.heap)));
	sample->walked.heap = (struct pieces){ 0 };
	if (TAILQ_EMPTY(&tracked->waiting) || sample->source.time < tracked->oldest_waiting)
		tracked->oldest_waiting = sample->source.time;
	TAILQ_INSERT_TAIL(&pending->all, waiting, in_all);
	TAILQ_INSERT_TAIL(&tracked->waiting, waiting, in_process);
	return waiting;
}

static void release(struct pending_sample *waiting)
{
	struct name_source *source = &waiting->sample.source;
	struct tracked *tracked = source->tracked;

	charge(waiting, -(ssize_t)waiting->bytes);
	TAILQ_REMOVE(&waiting->pending->all, waiting, in_all);
	TAILQ_REMOVE(&tracked->waiting, waiting, in_process);
	if (!TAILQ_EMPTY(&tracked->waiting))
		tracked->oldest_waiting = TAILQ_FIRST(&tracked->waiting)->sample.source.time;
	hashmap_for_each(entry, &source->answers)
		answer_deinit(entry->pointer);
	hashmap_deinit_and_free(&source->answers);
	free((void *)waiting->sample.walked.callers);
	pieces_deinit(&waiting->sample.walked.heap);
	free(waiting);
}

/* Whether the loader has to say how much of the kernel's walk is true. */
static bool may_have_old_tables(const struct sample *sample)
{
	const struct tracked *tracked = sample->source.tracked;
	const struct sample_event *event = &sample->walked.event;

	if (!event->generation)
		return false;
	if (event->generation <= tracked->remapped_generation)
		return true;
	for (u32 i = 0; i < event->depth && tracked->unconfirmed.count; i++) {
		if (!namer_may_recall(tracked, -1ULL, walked_frame(&sample->walked, i)))
			return true;
	}
	return false;
}

/* Applies the limits that need no loader. */
static void cut_untrue_frames(struct sample *sample)
{
	struct sample_event *event = &sample->walked.event;

	if (event->generation && event->generation < sample->source.tracked->first_generation &&
	    event->depth && walked_cut(&sample->walked, event->leaf.owner == OWNER_NATIVE))
		sample->is_cached = false;
	/* With all its room in use, the kernel's own stack may have lost its outer frames. */
	if (event->kernel_depth == KERNEL_MAX_FRAMES) {
		event->stop = STOP_DEPTH;
		event->depth = 0;
	}
}

static void deliver_without_waiting(struct pending *pending, const struct sample *given,
				    bool depth_checked)
{
	struct sample sample = *given;
	struct tracked *tracked = sample.source.tracked;
	const struct sample_event *event = &sample.walked.event;

	if (pending->giving_up)
		pending->given_up++;
	else
		tracked->services->budget->losses[LOSS_NAMES]++;
	sample.source.give_up = true;
	if (!depth_checked && may_have_old_tables(&sample) && walked_cut(&sample.walked, 1))
		sample.is_cached = false;
	if (!sample.context)
		sample.context = namer_learn_context(pending->delivery->namer, tracked, event,
						     &(struct thread_answer){ 0 }, 0);
	delivery_try(pending->delivery, &sample);
}

static void add_sample(struct pending *pending, struct sample *sample, bool may_follow);

/* Lets the samples that waited behind this one go on, each with its own time and thread. */
static void release_followers(struct pending_sample *leader)
{
	if (leader->stack_key)
		hashmap_remove(&leader->pending->leaders, leader->stack_key);
	leader->stack_key = 0;
	for (size_t at = 0; at < leader->followers.count;) {
		const struct follower *follower = (const void *)&leader->followers.items[at];
		struct sample sample = { .source.tracked = leader->sample.source.tracked,
					 .sleeper = follower->sleeper,
					 .context = follower->context,
					 .is_cached = true,
					 .walked.callers = leader->sample.walked.callers };

		memcpy(&sample.walked.event, follower + 1, follower->event_size);
		memcpy(&sample.labels, (const u8 *)(follower + 1) + follower->event_size,
		       follower->labels_size);
		sample.source.time = sample.walked.event.time;
		at += follower_size(follower);
		charge(leader, -(ssize_t)follower_size(follower));
		add_sample(leader->pending, &sample, false);
	}
	vec_free(&leader->followers);
}

static void on_answers(void *arg, struct lookup *part);

/* Asks for what the sample lacks. `unnamed` is the number of its inner frames that may be that. */
static void ask(struct pending_sample *waiting, u32 unnamed)
{
	struct sample *sample = &waiting->sample;
	struct tracked *tracked = sample->source.tracked;
	/* The first answer to a repeated question may have been forgotten before it was used. */
	bool first = !waiting->rounds++;
	struct lookup *lookup = lookup_create(&(struct lookup_request){
		.time = sample->source.time,
		.walked = &sample->walked,
		.want_thread = !sample->context,
		.want_depth = !waiting->depth_checked,
		.hurry = waiting->pending->hurry,
		.retry = waiting->name_is_coming,
		.naming_era = first ? tracked->naming_era : 0,
		.context_era = tracked->context_era,
		.context_key = first ? namer_context_key(&sample->walked.event) : 0,
		.done = on_answers,
		.arg = waiting,
		.parts = &waiting->jobs,
	});
	struct hashmap asked = { 0 };

	for (u32 i = 0; i < unnamed; i++) {
		const struct frame *frame = walked_frame(&sample->walked, i);
		u64 key = namer_key(frame);

		if (!namer_knows(&sample->source, frame, key) &&
		    (unnamed == 1 || !hashmap_put(&asked, key)->value++))
			lookup_add_frame(lookup, frame, key);
	}
	hashmap_deinit(&asked);
	waiting->name_is_coming = false;
	charge_jobs(waiting, 2 * sizeof(*lookup) + lookup->answers.count * ANSWER_BYTES);
	lookup_post(waiting->pending->tracker, tracked, lookup);
}

/* Returns false if the sample has been delivered, and else sets `*unnamed` for ask(). */
static bool must_wait(struct pending *pending, struct sample *sample, bool depth_checked,
		      u32 *unnamed)
{
	*unnamed = sample->walked.event.depth;
	if (!sample->context)
		sample->context =
			namer_recall_context(sample->source.tracked, &sample->walked.event);
	if (!sample->context || !depth_checked)
		return true;
	*unnamed = delivery_try(pending->delivery, sample);
	return *unnamed;
}

/* Takes a sample that has no job under way one step further. */
static void advance(struct pending_sample *waiting)
{
	u32 unnamed;

	charge_jobs(waiting, 0);
	if (walked_cut(&waiting->sample.walked, waiting->true_depth))
		waiting->sample.is_cached = false;
	if (!waiting->delivered &&
	    must_wait(waiting->pending, &waiting->sample, waiting->depth_checked, &unnamed)) {
		ask(waiting, unnamed);
		return;
	}
	release_followers(waiting);
	release(waiting);
}

static void take_answer(struct pending_sample *waiting, struct answer *answer)
{
	struct name_source *source = &waiting->sample.source;
	struct pace *pace = &source->tracked->services->pace;
	bool cached;

	/* A runtime's names end with its process, and one that has just begun may end soon. */
	if (answer->frame.owner != OWNER_NATIVE)
		pace_urge(pace, source->tracked->first_sampled_at);
	if (answer->names.is_fleeting)
		pace_urge(pace, source->time);
	waiting->name_is_coming |= answer->naming == NAMING_LATER;
	if (answer->repeated || answer->naming == NAMING_LATER)
		return;
	cached = namer_learn(waiting->pending->delivery->namer, source->tracked, source->time,
			     answer);
	/* After the first round it keeps every answer itself, so that the rounds come to an end. */
	if (cached && waiting->rounds == 1)
		return;
	hashmap_put(&source->answers, answer->key)->pointer = xdup(answer, sizeof(*answer));
	*answer = (struct answer){ 0 };
	charge(waiting, ANSWER_BYTES);
}

static void on_answers(void *arg, struct lookup *part)
{
	struct pending_sample *waiting = arg;
	struct pending *pending = waiting->pending;
	struct sample *sample = &waiting->sample;
	struct tracked *tracked = sample->source.tracked;
	u64 now;

	vec_for_each(answer, &part->answers)
		take_answer(waiting, answer);
	if (part->thread.known)
		sample->context = namer_learn_context(pending->delivery->namer, tracked,
						      &sample->walked.event, &part->thread,
						      part->request.context_era);
	else if (!sample->context)
		sample->context = namer_recall_context(tracked, &sample->walked.event);
	waiting->true_depth = MIN(waiting->true_depth, part->true_depth);
	if (--waiting->jobs)
		return;
	waiting->depth_checked = true;
	if (!waiting->name_is_coming || waiting->delivered) {
		advance(waiting);
		return;
	}
	now = clock_now();
	waiting->retry_at = now + MAX(SHORTEST_RETRY, (now - sample->source.time) / 4);
	vec_push(&pending->retries, waiting);
}

static u64 stack_key_of(const struct sample *sample)
{
	const struct sample_event *event = &sample->walked.event;

	return (event->hash ^ namer_key(&event->leaf) ^ (u64)sample->source.tracked) | 1;
}

/* False if no sample with the same frames waits, or there is no room. */
static bool follow(struct pending *pending, const struct sample *sample, u64 key)
{
	const struct sample_event *event = &sample->walked.event;
	struct pending_sample *leader = hashmap_get(&pending->leaders, key);
	struct follower follower = { sample->sleeper, sample->context,
				     EVENT_HEAD_SIZE + event->kernel_depth * sizeof(u64),
				     sample_labels_size(sample->labels.packed) };
	size_t size = follower_size(&follower);
	u8 *bytes;

	if (!leader || !has_room(pending, sample->source.tracked, size))
		return false;
	bytes = vec_extend(&leader->followers, size);
	bytes = mempcpy(bytes, &follower, sizeof(follower));
	bytes = mempcpy(bytes, event, follower.event_size);
	memcpy(bytes, &sample->labels, follower.labels_size);
	charge(leader, (ssize_t)size);
	return true;
}

static void add_sample(struct pending *pending, struct sample *sample, bool may_follow)
{
	struct tracked *tracked = sample->source.tracked;
	bool depth_checked = !may_have_old_tables(sample);
	struct pending_sample *waiting;
	u64 key = 0;
	u32 unnamed;

	if (!must_wait(pending, sample, depth_checked, &unnamed))
		return;
	if (may_follow && sample->is_cached && !sample->walked.heap.sorted.count &&
	    tracked->waiting_bytes > BACKLOG_BYTES)
		key = stack_key_of(sample);
	if (key && follow(pending, sample, key))
		return;
	if (!has_room(pending, tracked, sizeof(*waiting))) {
		deliver_without_waiting(pending, sample, depth_checked);
		return;
	}
	waiting = keep(pending, sample);
	waiting->depth_checked = depth_checked;
	waiting->stack_key = key;
	if (key)
		hashmap_put(&pending->leaders, key)->pointer = waiting;
	ask(waiting, unnamed);
}

void pending_add(struct pending *pending, struct sample *sample)
{
	cut_untrue_frames(sample);
	add_sample(pending, sample, true);
}

static void on_walked(void *arg, const struct walked *result)
{
	struct pending_sample *waiting = arg;
	struct walked *walked = &waiting->sample.walked;

	waiting->jobs--;
	waiting->pending->delivery->stats->deferred++;
	charge(waiting, (ssize_t)callers_size(result) - (ssize_t)callers_size(walked));
	free((void *)walked->callers);
	walked->event = result->event;
	walked->callers = result->callers;
	waiting->depth_checked = true;
	cut_untrue_frames(&waiting->sample);
	advance(waiting);
}

bool pending_add_unfinished(struct pending *pending, struct sample *sample,
			    struct unfinished_walk *walk)
{
	struct tracked *tracked = sample->source.tracked;
	size_t bytes = unfinished_walk_memory(walk);
	struct pending_sample *waiting;

	/* Copies of stacks leave room for the samples that lack only names. */
	if (!has_room(pending, tracked, bytes + pending->limit / 4)) {
		tracked->services->budget->losses[LOSS_WALKS]++;
		pending_add(pending, sample);
		return false;
	}
	waiting = keep(pending, sample);
	waiting->jobs++;
	charge_jobs(waiting, bytes);
	late_walk_post(pending->tracker, tracked, &waiting->sample.walked, walk, on_walked,
		       waiting);
	return true;
}

void pending_retry(struct pending *pending, u64 now)
{
	size_t kept = 0;

	vec_for_each(each, &pending->retries) {
		if ((*each)->retry_at <= now)
			advance(*each);
		else
			pending->retries.items[kept++] = *each;
	}
	pending->retries.count = kept;
}

void pending_hurry(struct pending *pending)
{
	pending->hurry = true;
	pending_retry(pending, -1ULL);
}

u64 pending_give_up(struct pending *pending)
{
	struct pending_sample *waiting;

	pending->giving_up = true;
	TAILQ_FOREACH(waiting, &pending->all, in_all)
	{
		struct sample sample = waiting->sample;

		if (walked_cut(&sample.walked, waiting->true_depth))
			sample.is_cached = false;
		if (!waiting->delivered)
			deliver_without_waiting(pending, &sample, waiting->depth_checked);
		waiting->delivered = true;
		release_followers(waiting);
	}
	pending_retry(pending, -1ULL);
	return pending->given_up;
}

u64 pending_oldest(const struct pending *pending)
{
	return pending_is_empty(pending) ? 0 : TAILQ_FIRST(&pending->all)->sample.source.time;
}

bool pending_is_empty(const struct pending *pending)
{
	return TAILQ_EMPTY(&pending->all);
}

size_t pending_memory(const struct pending *pending)
{
	return pending->bytes;
}

static u32 move_context(struct profile_copier *copier, u32 context)
{
	struct profile_sample ids = { .context = context };

	return context ? profile_copy_sample(copier, &ids).context : 0;
}

void pending_move_ids(struct pending *pending, struct profile_copier *copier)
{
	struct pending_sample *waiting;

	TAILQ_FOREACH(waiting, &pending->all, in_all)
	{
		waiting->sample.context = move_context(copier, waiting->sample.context);
		for (size_t at = 0; at < waiting->followers.count;) {
			struct follower *follower = (void *)&waiting->followers.items[at];

			follower->context = move_context(copier, follower->context);
			at += follower_size(follower);
		}
	}
}
