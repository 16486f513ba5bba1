#include "engine/delivery.h"

/* Reports give these keys to every sample, and a target must not pass for another. */
static bool is_free_key(const char *key)
{
	return *key && strcmp(key, "pid") && strcmp(key, "tid") && strcmp(key, "process") &&
	       strcmp(key, "thread");
}

/* The labels that the walk found come first, so that those of a target cannot crowd them out. */
static const u8 *join_labels(const struct named_sample *named, struct sample_labels *labels)
{
	labels->packed[0] = 0;
	if (named->virtual_thread)
		sample_labels_add_number(labels, SAMPLE_LABEL_VIRTUAL_THREAD,
					 named->virtual_thread);
	if (named->size)
		sample_labels_add_number(labels, SAMPLE_LABEL_BYTES, named->size);
	if (named->gil)
		sample_labels_add_number(labels, SAMPLE_LABEL_GIL, named->gil);
	if (sample_labels_size(named->sample.labels))
		sample_labels_add_some(labels, named->sample.labels, is_free_key);
	return sample_labels_size(labels->packed) ? labels->packed : NULL;
}

static void hand_over(void *arg, const struct named_sample *named, bool repeated)
{
	struct delivery *delivery = arg;
	struct engine_stats *stats = delivery->stats;
	struct profile_sample sample = named->sample;
	bool complete = !profile_stack_truncation(delivery->namer->profile, sample.stack);
	struct sample_labels labels;

	if (named->is_left_out) {
		stats->taken -= !repeated;
		return;
	}
	stats->taken += repeated;
	stats->samples++;
	stats->complete += complete;
	stats->samples_in[named->language]++;
	stats->complete_in[named->language] += complete;
	sample.labels = join_labels(named, &labels);
	if (delivery->options->on_sample)
		delivery->options->on_sample(delivery->options->arg, &sample);
}

/* Its sample from the kernel was counted for `-e malloc`, or not at all. */
static void hand_over_later(void *arg, const struct named_sample *named)
{
	hand_over(arg, named, true);
}

void delivery_init(struct delivery *delivery, const struct engine_options *options,
		   struct namer *namer, struct engine_stats *stats, const struct control *control)
{
	delivery->options = options;
	delivery->namer = namer;
	delivery->stats = stats;
	delivery->off_cpu =
		(struct off_cpu){ .control = control, .sink = hand_over, .arg = delivery };
	delivery->loop_sites = (struct loop_sites){ .sink = hand_over_later, .arg = delivery };
}

void delivery_deinit(struct delivery *delivery)
{
	stack_cache_deinit(&delivery->stacks);
	off_cpu_deinit(&delivery->off_cpu);
	lock_filter_deinit(&delivery->lock_filter);
	hook_stacks_deinit(&delivery->hook_stacks);
	loop_sites_deinit(&delivery->loop_sites);
	if (delivery->held)
		held_destroy(delivery->held);
}

/* Whether whole stacks that were named before still hold for these callers. */
static bool may_recall_callers(const struct sample *sample)
{
	const struct tracked *tracked = sample->source.tracked;
	u32 checked = tracked->unconfirmed.count ? sample->walked.event.depth - 1 : 1;

	for (u32 i = 0; i < checked; i++) {
		if (!namer_may_recall(tracked, sample->source.time, &sample->walked.callers[i]))
			return false;
	}
	return true;
}

/* Returns how many of the callers, from the innermost, may lack a name. */
static size_t name_callers(struct delivery *delivery, const struct sample *sample,
			   struct named_stack *stack)
{
	const struct sample_event *event = &sample->walked.event;
	u32 era = sample->source.tracked->naming_era;
	struct known_stack *known = NULL;
	bool may_recall = may_recall_callers(sample);
	size_t left;

	if (may_recall && sample->is_cached)
		known = stack_cache_find(&delivery->stacks, event->hash);
	if (known && known->era == era) {
		*stack = known->named;
		return 0;
	}
	*stack = namer_root(delivery->namer, event->stop);
	left = prefixes_push(&delivery->prefixes, delivery->namer, &sample->source,
			     sample->walked.callers, event->depth - 1, may_recall, stack);
	if (known && !left && stack->lasting) {
		known->named = *stack;
		known->era = era;
	}
	return left;
}

static u32 add_kernel_frames(struct namer *namer, const struct sample *sample, u32 stack)
{
	const struct sample_event *event = &sample->walked.event;

	return kernel_names_push(
		&sample->source.tracked->services->kernel_names, namer->profile, stack,
		(struct kernel_stack){ event->kernel, event->kernel_depth, event->time,
				       event->flags & SAMPLE_OFF_CPU });
}

static void deliver(struct delivery *delivery, const struct sample *sample,
		    const struct named_stack *stack)
{
	const struct sample_event *event = &sample->walked.event;
	struct namer *namer = delivery->namer;
	struct sleeper *sleeper = sample->sleeper;
	struct named_sample named = {
		.sample = { .time = event->time,
			    .weight = event->weight,
			    .stack = add_kernel_frames(namer, sample, stack->id),
			    .context = sample->context,
			    .event = event->event,
			    .labels = sample->labels.packed },
		.virtual_thread = event->label,
		.size = event->size,
		.gil = event->gil,
		.language = stack->language,
	};

	delivery->stats->taken += (event->flags & SAMPLE_TASK) != 0;
	if (event->source)
		named.is_left_out = !hook_stacks_finish(&delivery->hook_stacks, namer->profile,
							event, &named.sample.stack);
	if (event->source && !named.is_left_out)
		loop_sites_place(&delivery->loop_sites, namer->profile, event, &named);
	if (event->source == HOOKS_ALLOCATOR && delivery->held && !named.is_left_out)
		named.is_left_out = !held_add(delivery->held, namer->profile, &named, event->block);
	if (!sleeper) {
		hand_over(delivery, &named, false);
		return;
	}
	if (delivery->off_cpu.control->wants_locks)
		named.is_left_out = !lock_filter_keeps(&delivery->lock_filter, namer->profile,
						       event, &named.sample.stack);
	sleeper->named = named;
	sleeper->named.sample.labels = NULL;
	if (sample_labels_size(sample->labels.packed))
		sleeper->labels = sample->labels;
	if (event->flags & SAMPLE_PARKED) {
		sleeper->walked_at = event->weight;
		sleeper->marked_stack =
			add_kernel_frames(namer, sample, namer_root(namer, STOP_STACK_READ).id);
	}
	off_cpu_named(&delivery->off_cpu, sleeper);
}

u32 delivery_try(struct delivery *delivery, const struct sample *sample)
{
	const struct engine_options *options = delivery->options;
	const struct sample_event *event = &sample->walked.event;
	struct named_stack stack;
	size_t left = 0;

	if (event->depth > 1)
		left = name_callers(delivery, sample, &stack);
	else
		stack = namer_root(delivery->namer, event->stop);
	if (left ||
	    (event->depth && !namer_push(delivery->namer, &sample->source, &event->leaf, &stack)))
		return left + 1;
	if (!(event->flags & SAMPLE_KEY))
		deliver(delivery, sample, &stack);
	else if (options->on_stack)
		options->on_stack(options->arg, event->key, stack.id, sample->context);
	return 0;
}

struct sample_visit {
	void (*visit)(void *arg, const struct profile_sample *sample);
	void *arg;
};

static void visit_with_labels(void *arg, const struct named_sample *named)
{
	const struct sample_visit *visit = arg;
	struct profile_sample sample = named->sample;
	struct sample_labels labels;

	sample.labels = join_labels(named, &labels);
	visit->visit(visit->arg, &sample);
}

void delivery_each_held(struct delivery *delivery,
			void (*visit)(void *arg, const struct profile_sample *sample), void *arg)
{
	if (!delivery->held)
		return;
	held_show_present(delivery->held);
	held_each(delivery->held, visit_with_labels, &(struct sample_visit){ visit, arg });
}

void delivery_finish_held(struct delivery *delivery, enum run_end end)
{
	if (delivery->held)
		held_finish(delivery->held, end, hand_over_later, delivery);
}
