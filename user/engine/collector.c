#include "engine/collector.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/off_cpu.h"
#include "engine/stack_cache.h"
#include "engine/trail.h"

#define NAME_PATIENCE SECOND
#define RETRY_PERIOD (20 * MILLISECOND)
#define WAITING_LIMIT 8192
#define STACK_CACHE_LIMIT (12 << 20)

/* The parts of a deferred walk, which come before its sample. */
struct unfinished {
	struct walk_state state;
	VEC(struct frame) frames;
	struct pieces stack;
	bool begun;
};

/* A sample whose walk is over. */
struct walked {
	struct tracked *tracked;
	struct sample_event event;
	const struct frame *callers; /* `event.depth` less one */
	struct known_stack *known;   /* that they are from, or NULL */
};

struct collector {
	const struct engine_options *options;
	struct tracker *tracker;
	struct namer *namer;
	struct engine_stats *stats;

	VEC(struct unfinished) slots;
	struct host_walk *host;
	struct stack_cache stacks;
	struct trails trails;
	struct off_cpu off_cpu;
	VEC(struct walked) waiting; /* each owns its callers */
	u64 progress, retried_at;
};

static void deliver(void *arg, const struct named_sample *named, bool repeated)
{
	struct collector *collector = arg;
	struct engine_stats *stats = collector->stats;
	bool complete = !profile_stack_truncation(collector->namer->profile, named->sample.stack);

	stats->taken += repeated;
	stats->samples++;
	stats->complete += complete;
	stats->samples_in[named->language]++;
	stats->complete_in[named->language] += complete;
	if (collector->options->on_sample)
		collector->options->on_sample(collector->options->arg, &named->sample);
}

struct collector *collector_create(const struct engine_options *options, struct tracker *tracker,
				   struct namer *namer, struct engine_stats *stats,
				   const u64 *deadline)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->options = options;
	collector->tracker = tracker;
	collector->namer = namer;
	collector->stats = stats;
	collector->host = host_walk_create();
	collector->off_cpu =
		(struct off_cpu){ .deadline = deadline, .sink = deliver, .arg = collector };
	return collector;
}

void collector_destroy(struct collector *collector)
{
	vec_for_each(slot, &collector->slots) {
		vec_free(&slot->frames);
		pieces_deinit(&slot->stack);
	}
	vec_for_each(walked, &collector->waiting)
		free((void *)walked->callers);
	vec_free(&collector->slots);
	vec_free(&collector->waiting);
	host_walk_destroy(collector->host);
	stack_cache_deinit(&collector->stacks);
	trails_deinit(&collector->trails);
	off_cpu_deinit(&collector->off_cpu);
	free(collector);
}

static bool name_callers(struct collector *collector, const struct walked *walked, bool last_try,
			 struct named_stack *stack)
{
	struct frame_query query = { .time = walked->event.time, .last_try = last_try };
	struct known_stack *known = walked->known;

	if (known && known->era == walked->tracked->naming_era) {
		*stack = known->named;
		return true;
	}
	*stack = namer_root(collector->namer, walked->event.stop);
	if (walked->event.depth > 1 &&
	    !trails_push(&collector->trails, walked->event.tid, collector->namer, walked->tracked,
			 query, walked->callers, walked->event.depth - 1, stack))
		return false;
	if (known && stack->lasting) {
		known->named = *stack;
		known->era = walked->tracked->naming_era;
	}
	return true;
}

static u32 add_kernel_frames(struct collector *collector, const struct sample_event *event,
			     u32 stack)
{
	size_t skipped = 0;

	if (event->flags & SAMPLE_OFF_CPU)
		skipped = namer_probe_frames(collector->namer, event->kernel, event->kernel_depth);
	return namer_push_kernel(collector->namer, stack, event->kernel + skipped,
				 event->kernel_depth - skipped);
}

static void begin_wait(struct collector *collector, const struct sample_event *event,
		       const struct named_sample *named)
{
	struct sleeper sleeper = { .named = *named };

	if (event->flags & SAMPLE_PARKED) {
		sleeper.walked_at = event->weight;
		sleeper.doubtful_stack = add_kernel_frames(
			collector, event, namer_root(collector->namer, STOP_STACK_READ).id);
	}
	collector->stats->lost += !off_cpu_begin(&collector->off_cpu, event->tid, &sleeper);
}

/* False if a name may still come. */
static bool name_sample(struct collector *collector, const struct walked *walked, bool last_try)
{
	const struct engine_options *options = collector->options;
	const struct sample_event *event = &walked->event;
	struct frame_query leaf = { event->leaf, event->time, last_try };
	struct named_sample named = { .sample = { .time = event->time, .weight = event->weight } };
	struct named_stack stack;

	if (!name_callers(collector, walked, last_try, &stack) ||
	    (event->depth && !namer_push(collector->namer, walked->tracked, &leaf, &stack)))
		return false;
	named.language = stack.language;
	named.sample.stack = add_kernel_frames(collector, event, stack.id);
	named.sample.context = namer_context(collector->namer, walked->tracked, event);
	if (event->flags & SAMPLE_KEY && options->on_stack)
		options->on_stack(options->arg, event->key, stack.id, named.sample.context);
	else if (event->flags & SAMPLE_OFF_CPU)
		begin_wait(collector, event, &named);
	else if (!(event->flags & SAMPLE_KEY))
		deliver(collector, &named, false);
	return true;
}

static void name_or_keep(struct collector *collector, struct walked *walked)
{
	bool now =
		walked->event.flags & SAMPLE_OFF_CPU || collector->waiting.count >= WAITING_LIMIT;

	if (name_sample(collector, walked, now))
		return;
	walked->callers = xdup(walked->callers, (walked->event.depth - 1) * sizeof(struct frame));
	walked->known = NULL;
	walked->tracked->holds++;
	vec_push(&collector->waiting, *walked);
}

static bool is_in(const struct frame *frame, const struct mapping *mapping)
{
	return frame->owner == OWNER_NATIVE && frame->address >= mapping->start &&
	       frame->address < mapping->end;
}

/* A walk is true only up to the first frame that it left by the rules of code that was gone. */
static void cut_at_remapped(struct walked *walked)
{
	const struct process *process = walked->tracked->subject.process;
	struct sample_event *event = &walked->event;
	u32 depth = -1;

	if (!event->generation || !event->depth)
		return;
	if (event->generation < process->first_generation) {
		depth = event->leaf.owner == OWNER_NATIVE;
	} else {
		vec_for_each(mapping, &process->replaced) {
			if (mapping->replaced_at > event->time ||
			    mapping->last_generation < event->generation)
				continue;
			for (u32 i = 0; i < MIN(depth, event->depth); i++) {
				if (is_in(i ? &walked->callers[i - 1] : &event->leaf, mapping))
					depth = i + 1;
			}
		}
	}
	if (depth > event->depth)
		return;
	event->depth = depth;
	event->stop = STOP_REMAPPED;
	walked->known = NULL;
}

static void finish_walk(struct collector *collector, struct unfinished *slot, struct walked *walked)
{
	struct sample_event *event = &walked->event;
	struct host_walk *host = collector->host;
	struct walk *w = &host->walk;

	w->at = slot->state;
	w->frames[0] = event->leaf;
	if (slot->frames.count)
		memcpy(&w->frames[1], slot->frames.items,
		       slot->frames.count * sizeof(struct frame));
	host->stack = event->flags & SAMPLE_PARKED ? NULL : &slot->stack;
	subject_walk(&walked->tracked->subject, host);

	event->stop = walk_outcome(&w->at);
	event->depth = w->at.depth;
	event->leaf = w->frames[0];
	event->label = w->at.label;
	if (event->flags & SAMPLE_PARKED)
		event->weight = clock_now();
	walked->callers = &w->frames[1];
	collector->stats->deferred++;
	/* Naming may take long, and until the kernel has these tables it copies every stack. */
	tracker_publish(collector->tracker, walked->tracked);
}

static void note_32_bit(struct tracked *tracked)
{
	const struct process *process = tracked->subject.process;

	if (!tracked->told_32_bit)
		log_warning(
			"process %d (%s) is 32-bit, and unspool unwinds only x86-64: its stacks are marked; use a 64-bit build",
			process->pid, process->name);
	tracked->told_32_bit = true;
}

static struct unfinished *slot_of(struct collector *collector, const struct event_head *head)
{
	if (head->slot >= collector->slots.count)
		vec_extend(&collector->slots, head->slot + 1 - collector->slots.count);
	return &collector->slots.items[head->slot];
}

static void add_sample(struct collector *collector, const struct sample_event *record, size_t size)
{
	struct unfinished *slot = slot_of(collector, &record->head);
	struct walked walked = { 0 };
	struct sample_event *event = memcpy(&walked.event, record, MIN(size, sizeof(*record)));

	collector->progress = MAX(collector->progress, event->time);
	if (event->stop == STOP_UNKNOWN_PROCESS)
		walked.tracked =
			tracker_find_unknown(collector->tracker, (pid_t)event->pid, event->time);
	else
		walked.tracked = tracker_find(collector->tracker, (pid_t)event->pid, event->time);
	if (event->stop == STOP_NOT_64_BIT)
		note_32_bit(walked.tracked);

	if (event->flags & (SAMPLE_DEFERRED | SAMPLE_PARKED) && slot->begun) {
		finish_walk(collector, slot, &walked);
	} else if (event->depth > 1) {
		walked.known = stack_cache_find(&collector->stacks, event->hash);
		if (!walked.known || walked.known->count != event->depth - 1) {
			collector->stats->lost++;
			return;
		}
		walked.callers = walked.known->frames;
	}
	cut_at_remapped(&walked);
	/* With all its room in use, the kernel's own stack may have lost its outer frames. */
	if (event->kernel_depth == KERNEL_MAX_FRAMES) {
		event->stop = STOP_DEPTH;
		event->depth = 0;
		walked.known = NULL;
	}
	name_or_keep(collector, &walked);
	slot->begun = false;
	pieces_deinit(&slot->stack);
}

static void add_frames(struct collector *collector, const struct frames_event *event)
{
	const struct frame *frames = (const struct frame *)(event + 1);
	struct unfinished *slot = slot_of(collector, &event->head);

	collector->stats->stacks += event->hash != 0;
	if (event->hash)
		stack_cache_add(&collector->stacks, event->hash, frames, event->count);
	else
		memcpy(vec_extend(&slot->frames, event->count), frames,
		       event->count * sizeof(*frames));
}

void collector_add_record(void *arg, const void *record, size_t size)
{
	struct collector *collector = arg;
	const struct event_head *head = record;
	struct unfinished *slot = slot_of(collector, head);
	const struct resume_event *resume = record;
	const struct page_event *page = record;

	switch (head->type) {
	case EVENT_SAMPLE:
		add_sample(collector, record, size);
		break;
	case EVENT_FRAMES:
		add_frames(collector, record);
		break;
	case EVENT_STATE:
		slot->state = ((const struct state_event *)record)->state;
		slot->frames.count = 0;
		slot->begun = true;
		pieces_deinit(&slot->stack);
		break;
	case EVENT_PAGE:
		pieces_add(&slot->stack, page->address, page->bytes,
			   size - offsetof(struct page_event, bytes));
		break;
	default:
		off_cpu_end(&collector->off_cpu, resume->tid, resume->time);
	}
}

u64 collector_progress(const struct collector *collector)
{
	return collector->progress;
}

void collector_advance(struct collector *collector, u64 time, bool last)
{
	size_t kept = 0;

	if (!last && time < collector->retried_at + RETRY_PERIOD)
		return;
	collector->retried_at = time;
	off_cpu_flush(&collector->off_cpu, time, last ? 0 : SECOND);
	vec_for_each(walked, &collector->waiting) {
		if (walked->tracked->subject.refreshed_at < time)
			subject_refresh(&walked->tracked->subject, 0);
		if (name_sample(collector, walked,
				last || walked->event.time + NAME_PATIENCE < time)) {
			walked->tracked->holds--;
			free((void *)walked->callers);
		} else {
			collector->waiting.items[kept++] = *walked;
		}
	}
	collector->waiting.count = kept;
}

bool collector_is_full(const struct collector *collector)
{
	return collector->stacks.bytes > STACK_CACHE_LIMIT;
}

void collector_age_stacks(struct collector *collector)
{
	collector->stacks.round++;
}

void collector_forget_stacks(struct collector *collector)
{
	stack_cache_drop_old(&collector->stacks);
}

void collector_move_ids(struct collector *collector, const struct profile *old)
{
	off_cpu_move_ids(&collector->off_cpu, old, collector->namer->profile);
}
