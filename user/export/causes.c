#include "export/causes.h"

#include <math.h>

#include "export/origin.h"

#define CAUSE_LIMIT 20
/* Where noise is asked for, changes with this part of the evidence for a real one are ranked. */
#define NOISE_EVIDENCE 0.1
/* A function stands for another's change if at least this part of it is in their common samples. */
#define MOST 0.75

/* Whose code a function is. The higher it is, the more a reader can do about a change in it. */
enum owner {
	OWNER_NONE, /* a process, a label or a marker */
	OWNER_KERNEL,
	OWNER_RUNTIME,
	/* The rest are OWNER_RUNTIME and an `enum origin`, added up. */
};

struct candidate {
	u8 owner;
	bool chosen, dismissed;
	struct tallies open; /* its samples that no chosen function accounts for */
	double evidence;     /* of `open`; 0 if it cannot be chosen */
	/* The change in the samples that it shares with the function in question. */
	double as_caller, as_callee;
	u32 depth; /* the least at which it occurs */
};

struct search {
	const struct comparison *comparison;
	const struct calltree *tree;
	struct candidate *candidates; /* by function */
	double least, least_evidence;
};

static u8 owner_of(const struct symbol *symbol)
{
	if (!symbol->name || symbol->language == LANGUAGE_NONE)
		return OWNER_NONE;
	if (frame_layers(symbol) & LAYER_KERNEL)
		return OWNER_KERNEL;
	if (frame_layers(symbol) & LAYER_RUNTIME)
		return OWNER_RUNTIME;
	return OWNER_RUNTIME + frame_origin(symbol);
}

static struct candidate *candidate_at(const struct search *s, u32 node)
{
	return &s->candidates[calltree_name_id(s->tree, node)];
}

static double total_growth(const struct search *s, u32 function)
{
	return comparison_growth(s->comparison, &s->comparison->functions[function].total);
}

static void tallies_subtract(struct tallies *from, const struct tallies *part)
{
	for (int run = 0; run < DIFF_RUNS; run++) {
		struct tally *a = &from->runs[run];
		const struct tally *b = &part->runs[run];

		*a = (struct tally){ a->count - b->count, a->sum - b->sum, a->squares - b->squares,
				     a->variance - b->variance };
		if (a->count <= 0)
			*a = (struct tally){ 0 };
	}
}

/*
 * A chosen function accounts for its part of every caller. It accounts for its callees too, but
 * for those of the program's own code, any of which may be what was changed.
 */
static void find_open_samples(struct search *s)
{
	u32 size = calltree_size(s->tree);
	AUTO_FREE struct tallies *taken = xcalloc(size, sizeof(*taken));
	AUTO_FREE u8 *above = xcalloc(size, 1); /* the greatest owner of a chosen caller */

	for (u32 node = size; --node;)
		tallies_add(&taken[calltree_parent(s->tree, node)],
			    candidate_at(s, node)->chosen ? &s->comparison->nodes[node].total
							  : &taken[node]);
	for (u32 name = 1; name <= s->comparison->function_count; name++)
		s->candidates[name].open = (struct tallies){ 0 };
	for (u32 node = 1; node < size; node++) {
		struct candidate *candidate = candidate_at(s, node);
		u8 owner = candidate->owner, caller = above[calltree_parent(s->tree, node)];
		bool own = owner > OWNER_RUNTIME && origin_is_own(owner - OWNER_RUNTIME);
		struct tallies open = s->comparison->nodes[node].total;

		above[node] = candidate->chosen ? MAX(caller, owner) : caller;
		if (!s->comparison->nodes[node].outermost || caller > owner ||
		    (caller == owner && !own))
			continue;
		tallies_subtract(&open, &taken[node]);
		tallies_add(&candidate->open, &open);
	}
}

static bool is_real(const struct search *s, const struct tallies *tallies)
{
	return fabs(comparison_growth(s->comparison, tallies)) >= s->least &&
	       comparison_evidence(s->comparison, tallies) > s->least_evidence;
}

static void weigh_candidates(struct search *s)
{
	find_open_samples(s);
	for (u32 name = 1; name <= s->comparison->function_count; name++) {
		struct candidate *candidate = &s->candidates[name];
		double open = comparison_growth(s->comparison, &candidate->open);

		candidate->evidence = 0;
		if (!candidate->dismissed && open / total_growth(s, name) > 1 - MOST &&
		    is_real(s, &candidate->open) &&
		    is_real(s, &s->comparison->functions[name].total))
			candidate->evidence = comparison_evidence(s->comparison, &candidate->open);
	}
}

/* Sets every candidate's `as_caller` and `as_callee`. */
static void relate_to(struct search *s, u32 function)
{
	u32 size = calltree_size(s->tree);
	AUTO_FREE double *inside = xcalloc(size, sizeof(double));
	AUTO_FREE bool *under = xcalloc(size, sizeof(bool));

	for (u32 node = size; --node;) {
		if (calltree_name_id(s->tree, node) == function)
			inside[node] =
				comparison_growth(s->comparison, &s->comparison->nodes[node].total);
		inside[calltree_parent(s->tree, node)] += inside[node];
	}
	for (u32 name = 1; name <= s->comparison->function_count; name++)
		s->candidates[name].as_caller = s->candidates[name].as_callee = 0;
	for (u32 node = 1; node < size; node++) {
		const struct compared_node *compared = &s->comparison->nodes[node];
		bool called = under[calltree_parent(s->tree, node)];

		under[node] = called || calltree_name_id(s->tree, node) == function;
		if (compared->outermost && called)
			candidate_at(s, node)->as_callee +=
				comparison_growth(s->comparison, &compared->total);
		else if (compared->outermost)
			candidate_at(s, node)->as_caller += inside[node];
	}
}

static bool shares_most(const struct search *s, const struct candidate *other, u32 function)
{
	return (other->as_caller + other->as_callee) / total_growth(s, function) >= MOST;
}

/*
 * The evidence is strongest in the function that holds all of a change and the least besides: its
 * callers hold more that stayed the same, and its callees only parts. Of equals, the innermost
 * wins.
 */
static bool is_clearer(const struct candidate *a, const struct candidate *b)
{
	return fabs(a->evidence - b->evidence) > 1e-9 * a->evidence ? a->evidence > b->evidence
								    : a->depth > b->depth;
}

/* The clearest change, under the name of the code that is nearest to the reader's own; or 0. */
static u32 next_cause(struct search *s)
{
	u32 clearest = 0, best;

	weigh_candidates(s);
	for (u32 name = 1; name <= s->comparison->function_count; name++) {
		if (s->candidates[name].evidence &&
		    is_clearer(&s->candidates[name], &s->candidates[clearest]))
			clearest = name;
	}
	if (!clearest)
		return 0;
	relate_to(s, best = clearest);
	for (u32 name = 1; name <= s->comparison->function_count; name++) {
		const struct candidate *a = &s->candidates[name], *b = &s->candidates[best];

		if (a->evidence && shares_most(s, a, clearest) &&
		    (a->owner != b->owner ? a->owner > b->owner : is_clearer(a, b)))
			best = name;
	}
	return best;
}

static bool is_nearer_caller(const struct candidate *a, const struct candidate *b)
{
	return a->owner != b->owner ? a->owner > b->owner : a->depth > b->depth;
}

/* A managed function says more than the C code under it, and a call's entry more than its depths.
 */
static bool is_better_callee(const struct candidate *a, const struct candidate *b)
{
	if (a->owner <= OWNER_RUNTIME || !a->evidence || a->owner < b->owner)
		return false;
	if (a->owner > b->owner)
		return true;
	return a->depth < b->depth ? a->evidence > MOST * b->evidence
				   : MOST * a->evidence > b->evidence;
}

/* Dismisses the function's callers and callees that would only say the same again. */
static struct cause choose(struct search *s, u32 function)
{
	struct cause cause = { .function = function };
	double growth = total_growth(s, function);

	relate_to(s, function);
	s->candidates[function].chosen = s->candidates[function].dismissed = true;
	for (u32 name = 1; name <= s->comparison->function_count; name++) {
		struct candidate *other = &s->candidates[name];

		if (name == function || !other->owner)
			continue;
		if (other->as_caller / growth >= MOST &&
		    is_nearer_caller(other, &s->candidates[cause.caller]))
			cause.caller = name;
		if (other->as_callee / growth < MOST)
			continue;
		other->dismissed |= other->as_callee / total_growth(s, name) >= MOST;
		if (is_better_callee(other, &s->candidates[cause.callee]))
			cause.callee = name;
	}
	return cause;
}

static int compare_causes(const void *left, const void *right, void *search)
{
	const struct search *s = search;
	u32 a = ((const struct cause *)left)->function, b = ((const struct cause *)right)->function;

	return COMPARE(fabs(total_growth(s, b)), fabs(total_growth(s, a))) ?: COMPARE(a, b);
}

static void add_causes(struct search *s, double least_evidence, cause_list *causes)
{
	size_t first = causes->count;

	s->least_evidence = least_evidence;
	for (u32 function; causes->count < CAUSE_LIMIT && (function = next_cause(s));)
		vec_push(causes, choose(s, function));
	if (causes->count > first)
		qsort_r(causes->items + first, causes->count - first, sizeof(struct cause),
			compare_causes, s);
}

cause_list causes_of(const struct comparison *comparison, double least)
{
	AUTO_FREE struct candidate *candidates =
		xcalloc(comparison->function_count + 1, sizeof(*candidates));
	struct search s = { comparison, comparison->tree, candidates, least, 0 };
	cause_list causes = { 0 };
	u32 depth = 0;

	for (u32 name = 1; name <= comparison->function_count; name++) {
		candidates[name].owner = owner_of(&comparison->functions[name].symbol);
		candidates[name].dismissed = !candidates[name].owner || !total_growth(&s, name);
	}
	for (u32 node = 0; (node = calltree_next(s.tree, node, &depth));)
		candidate_at(&s, node)->depth = MIN(candidate_at(&s, node)->depth ?: depth, depth);
	add_causes(&s, 1, &causes);
	if (comparison->diff->with_noise)
		add_causes(&s, NOISE_EVIDENCE, &causes);
	return causes;
}
