#include "agent/sender.h"

#include "agent/memory_limits.h"
#include "base/log.h"
#include "base/threads.h"

/* Under Pyroscope's defaults, the strictest of the three: 16,000 samples, and bursts of 2 MB. */
#define REQUEST_SAMPLE_LIMIT 16000
#define REQUEST_SIZE_LIMIT (3 << 19)

/* A file's samples are held as a profile, in an encoder's tables, and as a request. */
#define COPIES_WHILE_SENDING 3

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
#define FAREWELL_TIME (5 * SECOND)

struct sender {
	struct backend *backend;
	struct spool *spool;
	struct label_list labels;
	struct metrics *metrics;
	pthread_t thread;
	_Atomic size_t memory;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool has_work;
	u64 stop_at; /* 0 until it is asked to stop */

	u64 pause, resume_at;
	bool told_to_wait; /* by Retry-After, which holds at the end of a run too */
	bool refused;	   /* so only probes are sent, and the spool is not spent on refusals */
	struct outcome last;
};

static void report(struct sender *sender, const struct outcome *outcome)
{
	const char *name = backend_name(sender->backend);
	bool is_news = outcome->verdict != sender->last.verdict;

	/* The details of an outage vary from try to try; they are not worth a line each. */
	if (outcome->verdict != VERDICT_LATER)
		is_news |= strcmp(outcome->reason, sender->last.reason) != 0;
	sender->last = *outcome;
	if (!is_news)
		return;
	if (outcome->verdict == VERDICT_ACCEPTED && *outcome->reason)
		log_warning("%s accepted a push, but says: %s", name, outcome->reason);
	else if (outcome->verdict == VERDICT_ACCEPTED)
		log_info("%s accepts pushes again", name);
	else if (outcome->verdict == VERDICT_REJECTED)
		log_warning("dropping samples that %s rejects: %s", name, outcome->reason);
	else
		log_warning("cannot push to %s: %s; keeping samples on disk", name,
			    outcome->reason);
}

/* The jitter keeps the agents of a fleet from coming back all at once. */
static void back_off(struct sender *sender, const struct outcome *outcome)
{
	u64 half;

	sender->pause = MIN(MAX(sender->pause * 2, FIRST_PAUSE), LONGEST_PAUSE);
	half = sender->pause / 2;
	sender->told_to_wait = outcome->retry_after;
	sender->resume_at = clock_now() + (outcome->retry_after ?: half) +
			    half / 1024 * arc4random_uniform(1024);
	sender->refused = outcome->verdict == VERDICT_REFUSED;
}

static void spool_part(struct sender *sender, const struct profile *whole,
		       const struct profile_sample *samples, size_t count, u64 start, u64 end)
{
	AUTO(profile) struct profile *part = profile_create();
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(part, whole);
	struct profile_info *info = profile_info(part);

	*info = *profile_run(whole);
	info->start_wall += start - info->start;
	info->start = start;
	info->end = end;
	for (size_t i = 0; i < count; i++) {
		struct profile_sample copy = profile_copy_sample(copier, &samples[i]);

		profile_add_sample(part, &copy);
	}
	spool_add(sender->spool, part);
}

/* The halves get times of their own, or a back end would take one for a copy of the other. */
static void split(struct sender *sender, const struct profile *profile)
{
	const struct profile_info *run = profile_run(profile);
	u64 middle = run->start + (run->end - run->start + 1) / 2;
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	spool_part(sender, profile, samples, count / 2, run->start, middle);
	spool_part(sender, profile, samples + count / 2, count - count / 2, middle, run->end);
}

static void push(struct sender *sender, const struct profile *profile, size_t samples,
		 struct outcome *out)
{
	CLEANUP(series_set_deinit) struct series_set set = { 0 };
	struct request request = { 0 };

	*out = (struct outcome){ .verdict = VERDICT_TOO_LARGE };
	if (samples > REQUEST_SAMPLE_LIMIT ||
	    (samples > 1 && COPIES_WHILE_SENDING * profile_memory(profile) > SENDER_MEMORY_LIMIT))
		return;
	series_set_init(&set, profile, sender->labels);
	backend_protocol(sender->backend)->encode(profile, &set, &request);
	if (request.inflated_size <= REQUEST_SIZE_LIMIT || samples == 1) {
		backend_send(sender->backend, &request, out);
		sender->metrics->pushes++;
		sender->metrics->failed_pushes += out->verdict != VERDICT_ACCEPTED;
	}
	vec_free(&request.body);
}

/* Returns whether the file is done with. */
static bool deliver(struct sender *sender, const struct profile *profile, size_t samples)
{
	struct metrics *metrics = sender->metrics;
	struct outcome outcome;

	push(sender, profile, samples, &outcome);
	if (outcome.verdict == VERDICT_TOO_LARGE && samples > 1) {
		split(sender, profile);
		return true;
	}
	if (outcome.verdict == VERDICT_TOO_LARGE)
		outcome.verdict = VERDICT_REJECTED;
	report(sender, &outcome);
	if (outcome.verdict == VERDICT_ACCEPTED) {
		metrics->pushed_samples += samples;
		metrics->rejected_profiles += outcome.rejected_profiles;
		sender->pause = 0;
		return true;
	}
	if (outcome.verdict != VERDICT_REJECTED) {
		back_off(sender, &outcome);
		if (!outcome.final)
			return false;
	}
	metrics->dropped_samples[DROP_REJECTED] += samples;
	return true;
}

static void handle_file(struct sender *sender, const struct spool_file *file)
{
	AUTO(profile) struct profile *profile = NULL;
	size_t samples = 0;
	bool done;

	if (!spool_read(sender->spool, file, &profile)) {
		profile_keep_event(profile, 0); /* a request is of one event, as an interval is */
		profile_samples(profile, &samples);
	}
	if (samples)
		sender->memory =
			MIN(COPIES_WHILE_SENDING * profile_memory(profile), SENDER_MEMORY_LIMIT);
	done = !samples || deliver(sender, profile, samples);
	sender->memory = 0;
	if (done && samples < file->samples)
		sender->metrics->dropped_samples[DROP_DAMAGED] += file->samples - samples;
	spool_give_back(sender->spool, done);
}

/* One request at most. Returns false when the spool is empty. */
static bool step(struct sender *sender)
{
	struct outcome outcome;
	struct spool_file file;

	sender->resume_at = 0;
	if (sender->refused) {
		backend_probe(sender->backend, &outcome);
		if (outcome.verdict != VERDICT_ACCEPTED)
			back_off(sender, &outcome);
		sender->refused = outcome.verdict != VERDICT_ACCEPTED;
		return true;
	}
	if (!spool_take(sender->spool, &file))
		return false;
	handle_file(sender, &file);
	return true;
}

/* Returns false when the thread should end. At the end of a run, a pause is cut short once. */
static bool wait_for_turn(struct sender *sender, bool has_more, bool *had_last_try)
{
	LOCKED(&sender->lock);

	while (!sender->stop_at && !has_more && !sender->has_work)
		pthread_cond_wait(&sender->changed, &sender->lock);
	while (!sender->stop_at && clock_now() < sender->resume_at)
		condition_wait_until(&sender->changed, &sender->lock, sender->resume_at);
	has_more |= sender->has_work;
	sender->has_work = false;
	if (!sender->stop_at)
		return true;
	if (clock_now() < sender->resume_at && (*had_last_try || sender->told_to_wait))
		return false;
	*had_last_try = true;
	return has_more && clock_now() < sender->stop_at;
}

static void *run(void *arg)
{
	bool has_more = true, had_last_try = false;

	while (wait_for_turn(arg, has_more, &had_last_try))
		has_more = step(arg);
	return NULL;
}

int sender_start(struct backend *backend, struct spool *spool, struct label_list labels,
		 struct metrics *metrics, struct sender **out)
{
	AUTO_FREE struct sender *sender = xcalloc(1, sizeof(*sender));
	int err;

	*sender = (struct sender){
		.backend = backend,
		.spool = spool,
		.labels = labels,
		.metrics = metrics,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	err = thread_start(&sender->thread, run, sender);
	if (!err)
		*out = TAKE(sender);
	return err;
}

static void ask_to_stop(struct sender *sender)
{
	LOCKED(&sender->lock);

	sender->stop_at = clock_now() + FAREWELL_TIME;
	backend_abort_at(sender->backend, sender->stop_at);
	pthread_cond_signal(&sender->changed);
}

void sender_destroy(struct sender *sender)
{
	ask_to_stop(sender);
	pthread_join(sender->thread, NULL);
	free(sender);
}

size_t sender_memory(const struct sender *sender)
{
	return sender->memory;
}

void sender_wake(struct sender *sender)
{
	LOCKED(&sender->lock);

	sender->has_work = true;
	pthread_cond_signal(&sender->changed);
}
