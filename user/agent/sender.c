#include "agent/sender.h"

#include <errno.h>

#include "agent/delivery.h"
#include "base/log.h"
#include "base/threads.h"

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
#define FAREWELL_TIME (5 * SECOND)
/* Refusals of single series come mixed with successes, and each has its own labels and numbers. */
#define REPORT_PAUSE (60 * SECOND)

/* A pause that doubles with each failure in a row. */
struct backoff {
	u64 pause, until;
};

struct sender {
	struct backend *backend;
	struct spool *spool;
	struct label_list labels;
	struct metrics *metrics;
	pthread_t thread;
	_Atomic size_t memory;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool has_work, stopping;

	struct backoff outage; /* holds up every request */
	bool told_to_wait;     /* by Retry-After, which holds at the end of a run too */
	bool refused;	       /* so only probes are sent, and the spool is not spent on refusals */

	/* Files with series that were put off take turns, while newer files pass them. */
	struct backoff retries;
	struct spool_file newest_put_off, last_retried; /* with empty names if there is none */

	bool warned_of_outage;
	struct outcome reported[VERDICT_COUNT];
	u64 reported_at[VERDICT_COUNT];
};

/* Says an outage once, and any other reason at most once a minute and never twice in a row. */
static bool is_news(struct sender *sender, const struct outcome *outcome)
{
	enum verdict verdict = outcome->verdict;
	u64 now = clock_now(), *reported_at = &sender->reported_at[verdict];
	bool starts_outage = verdict_is_outage(verdict) && !sender->warned_of_outage;

	if (!starts_outage && (verdict == VERDICT_LATER ||
			       !strcmp(outcome->reason, sender->reported[verdict].reason) ||
			       (*reported_at && now < *reported_at + REPORT_PAUSE)))
		return false;
	sender->warned_of_outage |= starts_outage;
	sender->reported[verdict] = *outcome;
	*reported_at = now;
	return true;
}

static void report(void *arg, const struct outcome *outcome)
{
	struct sender *sender = arg;
	const char *name = backend_name(sender->backend), *reason = outcome->reason;

	if (outcome->verdict == VERDICT_ACCEPTED && sender->warned_of_outage) {
		log_info("%s accepts pushes again", name);
		sender->warned_of_outage = false;
	}
	if ((outcome->verdict == VERDICT_ACCEPTED && !*reason) || !is_news(sender, outcome))
		return;
	if (outcome->verdict == VERDICT_ACCEPTED)
		log_warning("%s accepted a push, but says: %s", name, reason);
	else if (outcome->verdict == VERDICT_REJECTED)
		log_warning("dropping samples that %s rejects: %s", name, reason);
	else if (outcome->verdict == VERDICT_UNCONFIRMED)
		log_warning("%s may or may not have stored a push, which is not sent again: %s",
			    name, reason);
	else
		log_warning("cannot push to %s: %s; keeping samples on disk", name, reason);
}

/* The jitter keeps the agents of a fleet from coming back all at once. */
static void back_off(struct backoff *backoff, u64 retry_after)
{
	u64 half;

	backoff->pause = MIN(MAX(backoff->pause * 2, FIRST_PAUSE), LONGEST_PAUSE);
	half = backoff->pause / 2;
	backoff->until =
		clock_now() + (retry_after ?: half) + half / 1024 * arc4random_uniform(1024);
}

static void halt(struct sender *sender, const struct outcome *outcome)
{
	back_off(&sender->outage, outcome->retry_after);
	sender->told_to_wait = outcome->retry_after;
	sender->refused |= outcome->verdict == VERDICT_REFUSED;
}

static void plan_next(struct sender *sender, const struct spool_file *file,
		      const struct delivery_result *result)
{
	bool was_retry = strcmp(file->name, sender->newest_put_off.name) <= 0;

	if (result->accepted)
		sender->outage.pause = 0;
	if (result->accepted && was_retry)
		sender->retries.pause = 0;
	if (result->halted) {
		halt(sender, &result->obstacle);
	} else if (result->left) {
		if (was_retry || !*sender->newest_put_off.name)
			back_off(&sender->retries, 0);
		*(was_retry ? &sender->last_retried : &sender->newest_put_off) = *file;
	}
}

static void deliver(struct sender *sender, const struct spool_file *file,
		    const struct profile *profile, size_t samples)
{
	struct delivery_options options = { sender->backend, sender->labels, sender->metrics,
					    report, sender };
	_Atomic u64 *dropped = sender->metrics->dropped_samples;
	CLEANUP(receipt_deinit) struct receipt receipt = { 0 };
	struct delivery_result result;
	u64 rest;

	spool_read_receipt(sender->spool, samples, &receipt);
	delivery_run(&options, profile, &receipt, &result);
	plan_next(sender, file, &result);
	rest = file->samples - MIN(result.settled, file->samples);
	if (!result.left) {
		dropped[DROP_DAMAGED] += rest;
		spool_remove_taken(sender->spool);
	} else if (result.settled && !receipt_save(&receipt)) {
		/* Without its receipt, the file would be sent from the start. */
		dropped[DROP_DISK] += rest;
		spool_remove_taken(sender->spool);
	} else {
		spool_give_back(sender->spool, rest);
	}
}

static void handle_file(struct sender *sender, const struct spool_file *file)
{
	AUTO(profile) struct profile *profile = NULL;
	int err = spool_read(sender->spool, &profile);
	size_t samples;

	if (err) {
		sender->metrics->dropped_samples[err == -ENOENT ? DROP_REMOVED : DROP_DAMAGED] +=
			file->samples;
		spool_remove_taken(sender->spool);
		return;
	}
	profile_samples(profile, &samples);
	sender->memory = delivery_memory(profile);
	deliver(sender, file, profile, samples);
	sender->memory = 0;
}

static bool take_file(struct sender *sender, struct spool_file *out)
{
	char *newest = sender->newest_put_off.name;

	if (*newest && clock_now() >= sender->retries.until) {
		if (spool_take(sender->spool, sender->last_retried.name, newest, out))
			return true;
		*sender->last_retried.name = '\0';
		if (spool_take(sender->spool, "", newest, out))
			return true;
		*newest = '\0';
	}
	return spool_take(sender->spool, newest, NULL, out);
}

/*
 * An empty request goes first where samples might be spent in vain: on a refusal, or on a server
 * that takes requests and gives no reply. Its reply may also show which server that is.
 */
static bool may_send(struct sender *sender)
{
	struct outcome outcome;

	if (!sender->refused && backend_answers(sender->backend))
		return true;
	backend_probe(sender->backend, &outcome);
	if (outcome.verdict == VERDICT_ACCEPTED)
		sender->refused = false;
	if (!sender->refused && outcome.verdict != VERDICT_UNCONFIRMED && !outcome.retry_after)
		return true;
	halt(sender, &outcome);
	return false;
}

/* One file at most. Returns false when none is due. */
static bool step(struct sender *sender)
{
	struct spool_file file;

	sender->outage.until = 0;
	if (!take_file(sender, &file))
		return false;
	if (may_send(sender))
		handle_file(sender, &file);
	else
		spool_give_back(sender->spool, file.samples);
	return true;
}

/* Returns false when the thread should end. At the end of a run, a pause is cut short once. */
static bool wait_for_turn(struct sender *sender, bool has_more, bool *had_last_try)
{
	LOCKED(&sender->lock);
	bool has_put_off = *sender->newest_put_off.name;

	while (!sender->stopping && !has_more && !sender->has_work) {
		if (has_put_off)
			condition_wait_until(&sender->changed, &sender->lock,
					     sender->retries.until);
		else
			pthread_cond_wait(&sender->changed, &sender->lock);
		has_more = has_put_off && clock_now() >= sender->retries.until;
	}
	while (!sender->stopping && clock_now() < sender->outage.until)
		condition_wait_until(&sender->changed, &sender->lock, sender->outage.until);
	has_more |= sender->has_work;
	sender->has_work = false;
	if (!sender->stopping)
		return true;
	if (clock_now() < sender->outage.until && (*had_last_try || sender->told_to_wait))
		return false;
	if (!*had_last_try) {
		sender->retries.until = 0;
		has_more |= has_put_off;
	}
	*had_last_try = true;
	return has_more && !backend_is_closing(sender->backend);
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

	sender->stopping = true;
	backend_abort_at(sender->backend, clock_now() + FAREWELL_TIME);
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
