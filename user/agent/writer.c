#include "agent/writer.h"

#include "agent/memory_limits.h"
#include "base/threads.h"

#define QUEUE_SIZE 16

struct writer {
	struct spool *spool;
	struct sender *sender;
	struct metrics *metrics;
	pthread_t thread;
	_Atomic size_t memory; /* of the profiles that wait or are being written */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct profile *queue[QUEUE_SIZE];
	size_t added, taken;
	bool stopping;
};

/* NULL at the end. */
static struct profile *next_profile(struct writer *writer)
{
	LOCKED(&writer->lock);

	while (writer->taken == writer->added && !writer->stopping)
		pthread_cond_wait(&writer->changed, &writer->lock);
	return writer->taken == writer->added ? NULL : writer->queue[writer->taken++ % QUEUE_SIZE];
}

/* Without an interval in which nothing was held, an earlier one would stand as the latest. */
static bool is_worth_a_file(const struct profile *profile)
{
	size_t samples;

	profile_samples(profile, &samples);
	return samples || profile_find_event(profile, "leak") >= 0;
}

static void *run(void *arg)
{
	struct writer *writer = arg;

	for (struct profile *profile; (profile = next_profile(writer));) {
		if (is_worth_a_file(profile))
			spool_add(writer->spool, profile);
		else
			spool_check(writer->spool, false);
		writer->memory -= profile_memory(profile);
		profile_destroy(profile);
		if (writer->sender)
			sender_wake(writer->sender);
	}
	return NULL;
}

int writer_start(struct spool *spool, struct sender *sender, struct metrics *metrics,
		 struct writer **out)
{
	AUTO_FREE struct writer *writer = xcalloc(1, sizeof(*writer));
	int err;

	*writer = (struct writer){
		.spool = spool,
		.sender = sender,
		.metrics = metrics,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	err = thread_start(&writer->thread, run, writer);
	if (!err)
		*out = TAKE(writer);
	return err;
}

static void ask_to_stop(struct writer *writer)
{
	LOCKED(&writer->lock);

	writer->stopping = true;
	pthread_cond_signal(&writer->changed);
}

void writer_destroy(struct writer *writer)
{
	ask_to_stop(writer);
	pthread_join(writer->thread, NULL);
	free(writer);
}

size_t writer_memory(const struct writer *writer)
{
	return writer->memory;
}

bool writer_has_room(const struct writer *writer, size_t bytes)
{
	size_t memory = writer->memory;

	return !memory || memory + bytes <= WRITER_MEMORY_LIMIT;
}

void writer_add(struct writer *writer, struct profile *profile)
{
	AUTO(profile) struct profile *owned = profile;
	LOCKED(&writer->lock);
	size_t samples;

	profile_samples(owned, &samples);
	if (writer->added - writer->taken == QUEUE_SIZE) {
		writer->metrics->dropped_samples[DROP_DISK] += samples;
	} else if (is_worth_a_file(owned) || writer->added == writer->taken) {
		writer->memory += profile_memory(owned);
		writer->queue[writer->added++ % QUEUE_SIZE] = TAKE(owned);
		pthread_cond_signal(&writer->changed);
	}
}
