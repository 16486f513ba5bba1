#include "export/comparison.h"

#include <math.h>

#include "base/clock.h"
#include "export/classes.h"

/* Two runs of the same code differ by this factor in a function, however many samples they have. */
#define USUAL_RATIO 1.1
/* Up to this factor, a change of the whole run is put down to the machine or the load. */
#define MOST_DRIFT 1.25
/* A long wait is no rare sample that happened to be caught: it counts as many of this length. */
#define LONGEST_CHANCE_WAIT (100 * MILLISECOND)
/* A wait that takes much of a run matters though it is the only one: a run holds this many parts.
 */
#define PARTS_OF_A_RUN 60
/* The same for a large block, among the bytes of a run. */
#define PARTS_OF_ALL_BYTES 300
/* No change in fewer samples than this passes the test, so they need no correction. */
#define FEWEST_SAMPLES 5

static void tally_add(struct tally *sum, const struct tally *more)
{
	sum->count += more->count;
	sum->sum += more->sum;
	sum->squares += more->squares;
	sum->variance += more->variance;
}

void tallies_add(struct tallies *sum, const struct tallies *more)
{
	for (int run = 0; run < DIFF_RUNS; run++)
		tally_add(&sum->runs[run], &more->runs[run]);
}

static const struct tally *whole_run(const struct comparison *c, int run)
{
	return &c->nodes[0].total.runs[run];
}

/* The part of a sample's weight that stands for other blocks. A large block has next to none. */
static double unseen_bytes(const struct profile_sample *sample)
{
	return sample->weight -
	       MIN(sample->weight, sample_labels_number(sample->labels, SAMPLE_LABEL_BYTES));
}

/* A recording does not hold --sample-bytes, but that is what a sample of a small block weighs. */
static double estimate_sample_bytes(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	double unseen = 0, weighted = 0;

	for (size_t i = 0; i < count; i++) {
		unseen += unseen_bytes(&samples[i]);
		weighted += unseen_bytes(&samples[i]) * unseen_bytes(&samples[i]);
	}
	return unseen ? weighted / unseen : 0;
}

/*
 * Chance decides which small blocks are sampled. It also decides how many blocks a run asks for,
 * but one that is much of the run counts as several.
 */
static double variance_of_bytes(const struct profile_sample *sample, double all_bytes)
{
	return sample->weight *
	       fmax(unseen_bytes(sample), fmin(sample->weight, all_bytes / PARTS_OF_ALL_BYTES));
}

static void add_self(struct comparison *c, int run, u32 node, const struct tally *tally)
{
	if (node)
		tally_add(&c->functions[calltree_name_id(c->tree, node)].self.runs[run], tally);
}

/* `nodes` leads from the nodes of `tree` to the comparison's, or is NULL if they are the same. */
static void add_run(struct comparison *c, int run, const struct calltree *tree, const u32 *nodes,
		    double all_bytes)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);

	for (size_t i = 0; i < count; i++) {
		u32 node = nodes ? nodes[tree->sample_nodes[i]] : tree->sample_nodes[i];
		double weight = measure_sample(tree->measure, &samples[i]);
		struct tally tally = { 1, weight, weight * weight,
				       all_bytes ? variance_of_bytes(&samples[i], all_bytes) : 0 };
		bool is_class = calltree_node(tree, tree->sample_nodes[i])->kind == KIND_CLASS;

		tally_add(&c->nodes[node].total.runs[run], &tally);
		add_self(c, run, node, &tally);
		if (is_class)
			add_self(c, run, calltree_parent(c->tree, node), &tally);
	}
	if (all_bytes)
		c->sample_bytes[run] = estimate_sample_bytes(tree->profile);
	for (u32 node = 1; node < calltree_size(tree); node++) {
		u32 frame = calltree_node(tree, node)->frame;
		u32 name = calltree_name_id(c->tree, nodes ? nodes[node] : node);

		if (frame && !c->functions[name].symbol.name) {
			c->functions[name].symbol = profile_frame(tree->profile, frame);
			c->functions[name].is_class = frame_is_class(tree->profile, frame);
		}
	}
}

static void add_up_callees(struct comparison *c)
{
	AUTO_FREE u32 *on_path = xcalloc(c->function_count + 1, sizeof(u32));
	AUTO_VEC VEC(u32) path = { 0 };
	u32 depth = 0;

	for (u32 node = calltree_size(c->tree); --node;)
		tallies_add(&c->nodes[calltree_parent(c->tree, node)].total, &c->nodes[node].total);
	for (u32 node = 0; (node = calltree_next(c->tree, node, &depth));) {
		u32 name = calltree_name_id(c->tree, node);

		while (path.count >= depth)
			on_path[path.items[--path.count]]--;
		vec_push(&path, name);
		c->nodes[node].outermost = !on_path[name]++;
		if (c->nodes[node].outermost)
			tallies_add(&c->functions[name].total, &c->nodes[node].total);
	}
}

/*
 * A machine that is a little slower makes every function hotter. So does one function that takes
 * most of the time, in the total; but then the rest of the run does not follow.
 */
static double estimate_drift(const struct comparison *c)
{
	const struct tallies *all = &c->nodes[0].total, *most = &c->functions[0].self;
	double before = comparison_amount(c, all, DIFF_BEFORE);
	double after = comparison_amount(c, all, DIFF_AFTER);
	double whole, rest;

	for (u32 name = 1; name <= c->function_count; name++) {
		if (fabs(comparison_growth(c, &c->functions[name].self)) >
		    fabs(comparison_growth(c, most)))
			most = &c->functions[name].self;
	}
	whole = after / before;
	rest = (after - comparison_amount(c, most, DIFF_AFTER)) /
	       (before - comparison_amount(c, most, DIFF_BEFORE));
	if (whole > 1 && rest > 1)
		return fmin(fmin(whole, rest), MOST_DRIFT);
	if (whole < 1 && rest < 1)
		return fmax(fmax(whole, rest), 1 / MOST_DRIFT);
	return 1;
}

/* The variance of the sum over the sum, if the samples came by chance: their weight, if all are
 * equal. */
static double typical_weight(const struct comparison *c, const struct tally *tally)
{
	double mean = tally->count ? tally->sum / tally->count : 0;
	double spread = mean ? fmax(tally->squares / tally->sum - mean, 0) : 0;
	double seconds = fmax(measure_seconds(c->diff->profiles[DIFF_BEFORE]),
			      measure_seconds(c->diff->profiles[DIFF_AFTER]));

	if (c->tree->measure == MEASURE_BYTES)
		return mean ? tally->variance / tally->sum : 0;
	if (c->tree->measure != MEASURE_TIME)
		return mean + spread;
	return fmin(fmin(mean, LONGEST_CHANCE_WAIT) + spread,
		    seconds * SECOND / PARTS_OF_A_RUN ?: INFINITY);
}

static bool is_testable(const struct comparison *c, const struct tallies *tallies)
{
	struct tally both = tallies->runs[DIFF_BEFORE];

	tally_add(&both, &tallies->runs[DIFF_AFTER]);
	return both.sum && both.sum >= FEWEST_SAMPLES * typical_weight(c, &both);
}

/* What a sample weighs in a run that is sampled at a rate; 0 where every event is a sample. */
static double sampling_period(const struct comparison *c, int run)
{
	const struct profile *profile = c->diff->profiles[run];
	const struct tally *all = whole_run(c, run);

	if (measure_of(profile) == MEASURE_BYTES)
		return c->sample_bytes[run];
	if (!profile_run(profile)->frequency || !all->count)
		return 0;
	return measure_of(profile) == MEASURE_TIME
		       ? (double)SECOND / profile_run(profile)->frequency
		       : all->sum / all->count;
}

/* What one more sample would add to these, in the diff's unit. */
static double grain_of(const struct comparison *c, const struct tallies *tallies, int run)
{
	const struct tally *own = &tallies->runs[run], *other = &tallies->runs[!run];
	const struct tally *all = whole_run(c, run);
	double grain = fmax(typical_weight(c, own->sum ? own : other), sampling_period(c, run));

	/* A share also moves when a few heavy samples move the total. */
	if (c->diff->basis == DIFF_SHARE && own->sum)
		grain += own->sum / all->sum * fmax(typical_weight(c, all) - grain, 0);
	return grain * c->diff->scales[run];
}

static void estimate_noise(struct comparison *c)
{
	double drift = estimate_drift(c);
	size_t comparisons = 0;

	for (u32 name = 1; name <= c->function_count; name++)
		comparisons += is_testable(c, &c->functions[name].self) +
			       is_testable(c, &c->functions[name].total);
	c->noise = (struct noise){
		.grain_before = grain_of(c, &c->nodes[0].total, DIFF_BEFORE),
		.grain_after = grain_of(c, &c->nodes[0].total, DIFF_AFTER),
		.least_ratio = fmin(drift, 1) / USUAL_RATIO,
		.most_ratio = fmax(drift, 1) * USUAL_RATIO,
		.limit = noise_limit(comparisons),
	};
}

struct comparison *comparison_create(const struct diff *diff, const struct export_options *options)
{
	struct comparison *c = xcalloc(1, sizeof(*c));
	struct calltree *trees[DIFF_RUNS];
	AUTO_FREE u32 *grafted = NULL;
	double all_bytes = 0;

	calltree_create_pair(diff->profiles, options, trees);
	for (int run = 0; run < DIFF_RUNS && trees[run]->measure == MEASURE_BYTES; run++)
		all_bytes = fmax(all_bytes, calltree_node(trees[run], 0)->total);
	c->diff = diff;
	c->tree = trees[DIFF_AFTER];
	grafted = calltree_graft(c->tree, trees[DIFF_BEFORE]);
	c->function_count = pool_count(&c->tree->names);
	c->functions = xcalloc(c->function_count + 1, sizeof(*c->functions));
	c->nodes = xcalloc(calltree_size(c->tree), sizeof(*c->nodes));
	add_run(c, DIFF_AFTER, c->tree, NULL, all_bytes);
	add_run(c, DIFF_BEFORE, trees[DIFF_BEFORE], grafted, all_bytes);
	calltree_destroy(trees[DIFF_BEFORE]);
	add_up_callees(c);
	estimate_noise(c);
	return c;
}

void comparison_destroy(struct comparison *comparison)
{
	if (!comparison)
		return;
	calltree_destroy(comparison->tree);
	free(comparison->nodes);
	free(comparison->functions);
	free(comparison);
}

/*
 * Twenty waits of 50 ms that became twenty of 25 ms are too few to tell by their number, but their
 * lengths tell. This is Welch's test of the mean weight, as a deviance.
 */
static double deviance_of_weights(const struct comparison *c, const struct tallies *tallies)
{
	double means[DIFF_RUNS], variance = 0, fewest = INFINITY, ratio, expected;
	double grown = comparison_amount(c, tallies, DIFF_AFTER) /
		       comparison_amount(c, tallies, DIFF_BEFORE);

	for (int run = 0; run < DIFF_RUNS; run++) {
		const struct tally *tally = &tallies->runs[run];

		if (tally->count < FEWEST_SAMPLES || !tally->sum || sampling_period(c, run))
			return 0;
		means[run] = tally->sum / tally->count;
		/* Of the mean's logarithm. */
		variance += fmax(tally->squares / (tally->sum * means[run]) - 1, 0) /
			    (tally->count - 1);
		fewest = fmin(fewest, tally->count);
	}
	/* Longer waits that are fewer by as much are no change. */
	ratio = means[DIFF_AFTER] / means[DIFF_BEFORE];
	ratio = ratio > 1 ? fmax(fmin(ratio, grown), 1) : fmin(fmax(ratio, grown), 1);
	expected = fmin(fmax(ratio, c->noise.least_ratio), c->noise.most_ratio);
	return (fewest - 1) *
	       log1p(pow(log(ratio / expected), 2) / fmax(variance, 1e-6) / (fewest - 1));
}

double comparison_evidence(const struct comparison *c, const struct tallies *tallies)
{
	struct noise noise = c->noise;
	double deviance;

	noise.grain_before = grain_of(c, tallies, DIFF_BEFORE);
	noise.grain_after = grain_of(c, tallies, DIFF_AFTER);
	deviance = noise_deviance(&noise, comparison_amount(c, tallies, DIFF_BEFORE),
				  comparison_amount(c, tallies, DIFF_AFTER));
	return fmax(deviance, deviance_of_weights(c, tallies)) / noise.limit;
}
