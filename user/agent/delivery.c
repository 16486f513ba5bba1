#include "agent/delivery.h"

#include "agent/memory_limits.h"
#include "base/clock.h"

/* Under Pyroscope's defaults, the strictest of the three: 16,000 samples, and bursts of 2 MB. */
#define REQUEST_SAMPLE_LIMIT 16000
#define REQUEST_SIZE_LIMIT (3 << 19)

/* Beside the profile, a request's samples are held in an encoder's tables, and encoded. */
#define COPIES_WHILE_ENCODING 2

/*
 * Pyroscope may hold a reply for half a second, until its segment is stored, so series must travel
 * side by side. Each takes a connection, and so more are opened only while replies are slow.
 */
#define SLOW_REPLY (50 * MILLISECOND)

/* A run of the series set's samples. */
struct part {
	size_t from, to;
};

struct delivery {
	const struct delivery_options *options;
	const struct protocol *protocol;
	const struct profile *profile;
	struct receipt *receipt;
	struct delivery_result *result;
	struct series_set set;
	size_t sample_limit;
	VEC(struct part) waiting; /* the last goes first */
	size_t running, running_bytes;
};

struct push {
	struct request request; /* first, since the back end hands this back */
	struct delivery *delivery;
	struct part part;
};

size_t delivery_memory(const struct profile *profile)
{
	return MIN((1 + COPIES_WHILE_ENCODING) * profile_memory(profile), SENDER_MEMORY_LIMIT);
}

/* Only a file that no agent wrote can be too large to leave any room, so that limit is loose. */
static size_t samples_in_a_request(const struct profile *profile, size_t samples)
{
	size_t held = MIN(profile_memory(profile), WRITER_MEMORY_LIMIT);
	size_t fitting = samples * (SENDER_MEMORY_LIMIT - held) / (COPIES_WHILE_ENCODING * held);

	return MAX(MIN(fitting, REQUEST_SAMPLE_LIMIT), 1);
}

static bool is_sent(const struct delivery *delivery, size_t sample)
{
	return receipt_has(delivery->receipt, delivery->set.origins[sample]);
}

static void list_unsent(struct delivery *delivery)
{
	for (size_t to = delivery->set.count, from; to; to = from ? from - 1 : 0) {
		for (from = to; from && !is_sent(delivery, from - 1);)
			from--;
		if (from < to)
			vec_push(&delivery->waiting, { from, to });
		delivery->result->left += to - from;
	}
}

static void mark(struct delivery *delivery, struct part part, bool sent)
{
	for (size_t i = part.from; i < part.to; i++)
		receipt_set(delivery->receipt, delivery->set.origins[i], sent);
	receipt_save(delivery->receipt);
}

/* From here on the back end may store it, even if this process is killed before the reply. */
static void on_sending(struct request *request)
{
	struct push *push = (struct push *)request;

	mark(push->delivery, push->part, true);
}

/* Between two series if it has several. False for a single sample. */
static bool split(struct delivery *delivery, struct part part)
{
	AUTO_VEC series_list series = series_set_slice(&delivery->set, part.from, part.to);
	size_t middle = part.from + (part.to - part.from) / 2;

	if (series.count > 1)
		middle = series.items[series.count / 2].samples.items - delivery->set.samples;
	if (middle == part.from)
		return false;
	vec_push(&delivery->waiting, { middle, part.to });
	vec_push(&delivery->waiting, { part.from, middle });
	return true;
}

/* Sends the next part, or splits it if it is too much for one request. */
static void start_next(struct delivery *delivery)
{
	const struct protocol *protocol = delivery->protocol;
	struct part part = delivery->waiting.items[--delivery->waiting.count];
	AUTO_VEC series_list series = series_set_slice(&delivery->set, part.from, part.to);
	struct push push = { .delivery = delivery, .part = part };

	if ((part.to - part.from > delivery->sample_limit ||
	     (series.count > 1 && protocol->storing == STORES_EACH_SERIES)) &&
	    split(delivery, part))
		return;
	protocol->encode(delivery->profile, &series, &push.request);
	if (push.request.inflated_size > REQUEST_SIZE_LIMIT && split(delivery, part)) {
		vec_free(&push.request.body);
		return;
	}
	push.request.on_sending = protocol->keeps_copies ? on_sending : NULL;
	delivery->running++;
	delivery->running_bytes += push.request.inflated_size;
	backend_start(delivery->options->backend, xdup(&push, sizeof(push)));
}

/* Whether nothing was stored, and some of the part may pass without the rest. */
static bool may_pass_in_parts(const struct delivery *delivery, struct part part,
			      enum verdict verdict)
{
	AUTO_VEC series_list series = series_set_slice(&delivery->set, part.from, part.to);

	return verdict == VERDICT_TOO_LARGE || (verdict == VERDICT_REJECTED && series.count > 1 &&
						delivery->protocol->storing == STORES_ALL_OR_NONE);
}

/* The counter for samples that are done with, or NULL if they are to be sent again. */
static _Atomic u64 *counter_for(struct metrics *metrics, const struct outcome *outcome)
{
	if (outcome->verdict == VERDICT_ACCEPTED)
		return &metrics->pushed_samples;
	if (outcome->verdict == VERDICT_UNCONFIRMED)
		return &metrics->dropped_samples[DROP_UNCONFIRMED];
	if (outcome->verdict == VERDICT_REJECTED || outcome->final)
		return &metrics->dropped_samples[DROP_REJECTED];
	return NULL;
}

static void note_obstacle(struct delivery_result *result, const struct outcome *outcome)
{
	bool halts = verdict_is_outage(outcome->verdict) ||
		     (outcome->verdict == VERDICT_PUT_OFF && outcome->retry_after);

	if (!halts || (result->halted && outcome->retry_after <= result->obstacle.retry_after))
		return;
	result->halted = true;
	result->obstacle = *outcome;
}

static void settle(struct delivery *delivery, struct part part, struct outcome *outcome)
{
	const struct delivery_options *options = delivery->options;
	struct delivery_result *result = delivery->result;
	size_t samples = part.to - part.from;
	_Atomic u64 *counter;

	if (may_pass_in_parts(delivery, part, outcome->verdict) && split(delivery, part)) {
		mark(delivery, part, false);
		return;
	}
	if (outcome->verdict == VERDICT_TOO_LARGE)
		outcome->verdict = VERDICT_REJECTED;
	counter = counter_for(options->metrics, outcome);
	mark(delivery, part, counter);
	if (counter) {
		*counter += samples;
		result->settled += samples;
		result->left -= samples;
	}
	result->accepted |= outcome->verdict == VERDICT_ACCEPTED;
	note_obstacle(result, outcome);
	options->report(options->arg, outcome);
}

/* False if no request ended within SLOW_REPLY. */
static bool finish_one(struct delivery *delivery, bool may_widen)
{
	struct metrics *metrics = delivery->options->metrics;
	struct outcome outcome;
	AUTO_FREE struct push *push = (struct push *)backend_wait(
		delivery->options->backend, may_widen ? SLOW_REPLY : 0, &outcome);

	if (!push)
		return false;
	delivery->running--;
	delivery->running_bytes -= push->request.inflated_size;
	vec_free(&push->request.body);
	metrics->pushes++;
	metrics->failed_pushes += outcome.verdict != VERDICT_ACCEPTED;
	metrics->rejected_profiles += outcome.rejected_profiles;
	settle(delivery, push->part, &outcome);
	return true;
}

static bool has_more(const struct delivery *delivery)
{
	return delivery->waiting.count && !delivery->result->halted &&
	       !backend_is_closing(delivery->options->backend);
}

void delivery_run(const struct delivery_options *options, const struct profile *profile,
		  struct receipt *receipt, struct delivery_result *out)
{
	struct delivery delivery = {
		.options = options,
		.protocol = backend_protocol(options->backend),
		.profile = profile,
		.receipt = receipt,
		.result = out,
	};
	size_t width = 1, widest = delivery.protocol->storing == STORES_EACH_SERIES
					   ? BACKEND_PARALLEL_LIMIT
					   : 1;

	*out = (struct delivery_result){ 0 };
	series_set_init(&delivery.set, profile, options->labels, delivery.protocol->by_executable);
	delivery.sample_limit = samples_in_a_request(profile, delivery.set.count);
	list_unsent(&delivery);
	while (delivery.running || has_more(&delivery)) {
		if (has_more(&delivery) && delivery.running < width &&
		    delivery.running_bytes < REQUEST_SIZE_LIMIT / 4)
			start_next(&delivery);
		else if (delivery.running && !finish_one(&delivery, width < widest))
			width *= 2;
	}
	vec_free(&delivery.waiting);
	series_set_deinit(&delivery.set);
}
