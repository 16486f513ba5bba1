#include "engine/collector.h"

#include "base/log.h"
#include "engine/late_labels.h"

void collector_deinit(struct collector *collector)
{
	vec_for_each(slot, &collector->slots) {
		unfinished_walk_deinit(&slot->walk);
		pieces_deinit(&slot->heap);
	}
	vec_free(&collector->slots);
}

static void warn_of_32_bits(struct tracked *tracked, const struct sample_event *event)
{
	if (!tracked->told_32_bit)
		log_warning("process %d (%.*s) is 32-bit, and unspool unwinds only " ARCH_NAME
			    ": its stacks are marked; use a 64-bit build",
			    tracked->pid, COMM_SIZE, event->comm);
	tracked->told_32_bit = true;
}

/* False if the frames that the kernel sent before are no longer there. */
static bool find_callers(struct collector *collector, struct sample *sample)
{
	const struct sample_event *event = &sample->walked.event;
	const struct known_stack *known;

	sample->is_cached = true;
	if (event->depth <= 1)
		return true;
	known = stack_cache_find(&collector->delivery->stacks, event->hash);
	sample->walked.callers = known ? known->frames : NULL;
	return known && known->count == event->depth - 1;
}

/* A sample that has to wait has taken its copies along by then. */
static void drop_heap(struct sample *sample)
{
	pieces_deinit(&sample->walked.heap);
}

static void add_sample(struct collector *collector, struct slot_parts *slot, const void *record,
		       size_t size)
{
	CLEANUP(drop_heap) struct sample sample = { 0 };
	struct sample_event *event = &sample.walked.event;
	bool unfinished;

	memcpy(event, record, MIN(size, sizeof(*event)));
	unfinished = event->flags & SAMPLE_DEFERRED && slot->begun;
	collector->progress = MAX(collector->progress, event->time);
	if (slot->heap_time == event->time) {
		sample.walked.heap = slot->heap;
		slot->heap = (struct pieces){ 0 };
	}
	if (slot->labels.time == event->time)
		sample.labels = slot->labels.labels;
	event->class = slot->class_time == event->time ? slot->class : 0;
	sample.source.time = event->time;
	sample.source.tracked = tracker_find(collector->tracker, event);
	if (event->stop == STOP_NOT_64_BIT)
		warn_of_32_bits(sample.source.tracked, event);
	if (!unfinished && !find_callers(collector, &sample)) {
		collector->delivery->stats->lost++;
		collector->delivery->stats->lost_in[event->event]++;
		return;
	}
	if (event->flags & SAMPLE_OFF_CPU)
		sample.sleeper = off_cpu_begin(&collector->delivery->off_cpu, event->tid);
	if (sample.sleeper && !sample_labels_size(sample.labels.packed))
		late_labels_ask(collector->tracker, sample.source.tracked,
				&collector->delivery->off_cpu, event);
	if (!unfinished) {
		pending_add(collector->pending, &sample);
		return;
	}
	sample.walked.callers = slot->walk.callers.items;
	event->depth = MIN(event->depth, slot->walk.callers.count + 1);
	collector->overwhelmed = !pending_add_unfinished(collector->pending, &sample, &slot->walk);
}

static void add_frames(struct collector *collector, struct slot_parts *slot,
		       const struct frames_event *event)
{
	const struct frame *frames = (const struct frame *)(event + 1);

	collector->delivery->stats->stacks += event->hash != 0;
	if (event->hash)
		stack_cache_add(&collector->delivery->stacks, event->hash, frames, event->count);
	else
		memcpy(vec_extend(&slot->walk.callers, event->count), frames,
		       event->count * sizeof(*frames));
}

static void add_page(struct slot_parts *slot, const struct page_event *page, size_t size)
{
	size_t bytes = size - offsetof(struct page_event, bytes);

	pieces_add(&slot->walk.stack, page->address, page->bytes, bytes);
	slot->walk.stack_bytes += bytes;
}

static void add_heap(struct slot_parts *slot, const struct heap_event *heap, size_t size)
{
	if (slot->heap_time != heap->time)
		pieces_deinit(&slot->heap);
	slot->heap_time = heap->time;
	pieces_add(&slot->heap, heap->address, heap->bytes,
		   size - offsetof(struct heap_event, bytes));
}

static struct slot_parts *slot_of(struct collector *collector, const struct event_head *head)
{
	if (head->slot >= collector->slots.count)
		vec_extend(&collector->slots, head->slot + 1 - collector->slots.count);
	return &collector->slots.items[head->slot];
}

void collector_add_record(void *arg, const void *record, size_t size)
{
	struct collector *collector = arg;
	const struct event_head *head = record;
	struct slot_parts *slot = slot_of(collector, head);
	const struct resume_event *resume = record;
	const struct class_event *class = record;

	switch (head->type) {
	case EVENT_SAMPLE:
		add_sample(collector, slot, record, size);
		if (slot->begun)
			unfinished_walk_deinit(&slot->walk);
		slot->begun = false;
		pieces_deinit(&slot->heap);
		slot->labels.time = 0;
		break;
	case EVENT_FRAMES:
		add_frames(collector, slot, record);
		break;
	case EVENT_STATE:
		unfinished_walk_deinit(&slot->walk);
		slot->walk.state = ((const struct state_event *)record)->state;
		slot->begun = true;
		break;
	case EVENT_PAGE:
		add_page(slot, record, size);
		break;
	case EVENT_HEAP:
		add_heap(slot, record, size);
		break;
	case EVENT_LABELS:
		memcpy(&slot->labels, record, MIN(size, sizeof(slot->labels)));
		break;
	case EVENT_CLASS:
		slot->class_time = class->time;
		slot->class = hook_stacks_note_class(&collector->delivery->hook_stacks, class->name,
						     size - offsetof(struct class_event, name));
		break;
	default:
		off_cpu_end(&collector->delivery->off_cpu, resume->tid, resume->time);
	}
}
