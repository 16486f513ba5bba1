#include "engine/loop_sites.h"

#include <xxhash.h>

#include "base/clock.h"
#include "hotspot_hooks.h"

#define LOOP_LIMIT 256
#define SITE_LIMIT 256 /* in one loop */
#define RUN_LIMIT 4096
#define RUNS_OF_THREAD 8
/* It counts only where the profile is renewed, as in top and the agent. */
#define PATIENCE (10 * SECOND)
#define UNKNOWN_SITE "[truncated: site never sampled]"

/* A chain of functions at which a shape was allocated. */
struct site {
	u16 shape;
	bool is_marked; /* as truncated or stale, so it is lent to no other sample */
	u32 stack; /* the latest, without its class; tiers and lines may have differed before */
	VEC(u32) names; /* a hash of each function's name, the innermost first */
};

/* The sum of the samples that one site has drawn of a shape without a stack. */
struct waiting {
	u32 site;
	u16 shape;
	u64 since;
	struct named_sample named; /* its stack is the class alone */
};

struct loop {
	VEC(struct site) sites;
	VEC(struct waiting) waiting;
};

/* Joins the sample that began a loop's first TLAB with that loop. Either may be named first. */
struct run {
	u8 number;
	u16 shape;
	u32 stack; /* of that sample, or 0 */
	u32 loop;  /* or 0 */
};

void loop_sites_deinit(struct loop_sites *sites)
{
	hashmap_for_each(entry, &sites->loops) {
		struct loop *loop = entry->pointer;

		vec_for_each(site, &loop->sites)
			vec_free(&site->names);
		vec_free(&loop->sites);
		vec_free(&loop->waiting);
	}
	hashmap_deinit_and_free(&sites->loops);
	hashmap_deinit_and_free(&sites->runs);
}

/* How many functions two sites share, from the root. */
static size_t shared_depth(const struct site *a, const struct site *b)
{
	size_t depth = 0;

	while (depth < MIN(a->names.count, b->names.count) &&
	       a->names.items[a->names.count - 1 - depth] ==
		       b->names.items[b->names.count - 1 - depth])
		depth++;
	return depth;
}

/* NULL if the loop has too many sites. */
static struct site *note_site(struct loop *loop, const struct profile *profile, u16 shape,
			      u32 stack)
{
	struct site seen = { .shape = shape, .stack = stack };

	vec_for_each(site, &loop->sites) {
		if (site->shape == shape && site->stack == stack)
			return site;
	}
	for (u32 at = stack; at; at = profile_stack_caller(profile, at)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, at));

		seen.is_marked |= frame.language == LANGUAGE_NONE;
		vec_push(&seen.names, XXH3_64bits(frame.name, strlen(frame.name)));
	}
	vec_for_each(site, &loop->sites) {
		if (site->shape == shape && site->names.count == seen.names.count &&
		    shared_depth(site, &seen) == seen.names.count) {
			vec_free(&seen.names);
			site->stack = stack;
			return site;
		}
	}
	if (loop->sites.count == SITE_LIMIT) {
		vec_free(&seen.names);
		return NULL;
	}
	vec_push(&loop->sites, seen);
	return &loop->sites.items[loop->sites.count - 1];
}

/* Of the unmarked sites with this shape, one that shares most functions with `from`; or NULL. */
static const struct site *nearest_site(const struct loop *loop, const struct site *from, u16 shape)
{
	const struct site *nearest = NULL;

	vec_for_each(site, &loop->sites) {
		if (site->shape == shape && !site->is_marked &&
		    (!nearest || shared_depth(site, from) > shared_depth(nearest, from)))
			nearest = site;
	}
	return nearest;
}

/*
 * Two loops of a program may allocate the same shapes, and so pass for one. Two sites are therefore
 * taken to be of one loop only if each is the other's nearest.
 */
static const struct site *partner_of(const struct loop *loop, const struct site *from, u16 shape)
{
	const struct site *other = nearest_site(loop, from, shape);

	if (other && !from->is_marked &&
	    shared_depth(nearest_site(loop, other, from->shape), other) > shared_depth(from, other))
		return NULL;
	return other;
}

/* Puts the class that is on top of the sample's stack on top of `callers` instead. */
static void move_class(struct profile *profile, struct profile_sample *sample, u32 callers)
{
	sample->stack =
		profile_add_stack(profile, callers, profile_stack_frame(profile, sample->stack));
}

static u32 unknown_site(struct profile *profile)
{
	struct symbol marker = { .name = UNKNOWN_SITE,
				 .language = LANGUAGE_NONE,
				 .flags = SYMBOL_TRUNCATED };

	return profile_add_stack(profile, 0, profile_add_frame(profile, &marker));
}

/* Hands over the samples that have found a site, or have waited too long by `now`. */
static void end_waits(struct loop_sites *sites, struct loop *loop, struct profile *profile, u64 now)
{
	for (size_t i = loop->waiting.count; i--;) {
		struct waiting *waiting = &loop->waiting.items[i];
		const struct site *site =
			partner_of(loop, &loop->sites.items[waiting->site], waiting->shape);

		if (!site && now < waiting->since + PATIENCE)
			continue;
		move_class(profile, &waiting->named.sample,
			   site ? site->stack : unknown_site(profile));
		sites->sink(sites->arg, &waiting->named);
		*waiting = loop->waiting.items[--loop->waiting.count];
	}
}

static void add_waiting(struct loop *loop, struct profile *profile, struct waiting new)
{
	move_class(profile, &new.named.sample, 0);
	new.named.sample.labels = NULL;
	new.since = new.named.sample.time;
	vec_for_each(waiting, &loop->waiting) {
		if (waiting->site == new.site && waiting->shape == new.shape) {
			new.named.sample.weight += waiting->named.sample.weight;
			waiting->named = new.named;
			return;
		}
	}
	vec_push(&loop->waiting, new);
}

static struct loop *loop_at(struct loop_sites *sites, u32 tid, u32 hash)
{
	u64 key = (u64)tid << 32 | hash;
	struct loop *loop = hashmap_get(&sites->loops, key);

	if (loop)
		return loop;
	return hashmap_put(&sites->loops, key)->pointer = xcalloc(1, sizeof(*loop));
}

static void note_run(struct loop_sites *sites, const struct profile *profile, u32 tid,
		     union hotspot_loop_sample sample, u32 stack)
{
	struct hashmap_entry *entry =
		hashmap_put(&sites->runs, (u64)tid << 32 | sample.run % RUNS_OF_THREAD);
	struct run *run = entry->pointer = entry->pointer ?: xcalloc(1, sizeof(*run));

	if (run->number != sample.run)
		*run = (struct run){ .number = sample.run };
	if (!sample.loop) {
		run->shape = sample.walked_shape;
		run->stack = stack;
	}
	run->loop = run->loop ?: sample.loop;
	if (run->loop && run->stack)
		note_site(loop_at(sites, tid, run->loop), profile, run->shape, run->stack);
	run->stack = run->loop ? 0 : run->stack;
}

static void keep_limits(struct loop_sites *sites, struct profile *profile, u64 now)
{
	if (sites->loops.count >= LOOP_LIMIT)
		loop_sites_flush(sites, profile);
	if (sites->runs.count >= RUN_LIMIT)
		hashmap_deinit_and_free(&sites->runs);
	if (!sites->was_renewed)
		return;
	sites->was_renewed = false;
	hashmap_for_each(entry, &sites->loops)
		end_waits(sites, entry->pointer, profile, now);
}

void loop_sites_place(struct loop_sites *sites, struct profile *profile,
		      const struct sample_event *event, struct named_sample *named)
{
	union hotspot_loop_sample drawn = { .block = event->block };
	const struct site *walked, *partner;
	struct loop *loop;
	u32 stack;

	if (event->source != HOOKS_HOTSPOT || !event->size || !event->class)
		return;
	keep_limits(sites, profile, event->time);
	stack = profile_stack_caller(profile, named->sample.stack);
	note_run(sites, profile, event->tid, drawn, stack);
	if (!drawn.loop)
		return;
	loop = loop_at(sites, event->tid, drawn.loop);
	walked = note_site(loop, profile, drawn.walked_shape, stack);
	end_waits(sites, loop, profile, 0);
	if (drawn.drawn_shape == drawn.walked_shape)
		return;
	partner = walked ? partner_of(loop, walked, drawn.drawn_shape) : NULL;
	if (partner || !walked) {
		move_class(profile, &named->sample,
			   partner ? partner->stack : unknown_site(profile));
		return;
	}
	add_waiting(loop, profile,
		    (struct waiting){ .site = walked - loop->sites.items,
				      .shape = drawn.drawn_shape,
				      .named = *named });
	named->is_left_out = true;
}

void loop_sites_flush(struct loop_sites *sites, struct profile *profile)
{
	hashmap_for_each(entry, &sites->loops)
		end_waits(sites, entry->pointer, profile, UINT64_MAX);
	loop_sites_deinit(sites);
}

void loop_sites_move_ids(struct loop_sites *sites, struct profile_copier *copier)
{
	sites->was_renewed = true;
	hashmap_deinit_and_free(&sites->runs);
	hashmap_for_each(entry, &sites->loops) {
		struct loop *loop = entry->pointer;

		vec_for_each(site, &loop->sites)
			site->stack = profile_copy_stack(copier, site->stack);
		vec_for_each(waiting, &loop->waiting)
			waiting->named.sample = profile_copy_sample(copier, &waiting->named.sample);
	}
}
