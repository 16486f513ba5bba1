/* Says when the code that ran cannot tell exactly which line it was on. */
#include "export/annotate.h"
#include "export/classes.h"

/* Smaller shares are not worth a note. */
#define LEAST_PERCENT 1

enum imprecision {
	EXACT,
	HOTSPOT_SAFEPOINTS,
	OPENJ9_COMPILED,
	ART_COMPILED,
	V8_OPTIMIZED,
	YJIT_COMPILED,
	OTHER_OPTIMIZED,
	IMPRECISION_COUNT
};

static const char *const reasons[IMPRECISION_COUNT] = {
	[HOTSPOT_SAFEPOINTS] =
		"HotSpot's compiled code knows its line only at calls and safepoints, so samples gather there.\nStart java with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints to spread them out.",
	[OPENJ9_COMPILED] =
		"OpenJ9's compiled code knows its line only where it may stop, so samples gather there.",
	[ART_COMPILED] =
		"ART's compiled code knows its line only at calls, so its own samples have none.",
	[V8_OPTIMIZED] =
		"V8's optimising JIT moves and merges the code of lines, and keeps a line for only some instructions.",
	[YJIT_COMPILED] =
		"YJIT notes its line only before a call that needs it, so a sample has the line of the last such call.",
	[OTHER_OPTIMIZED] =
		"An optimising JIT moves and merges the code of lines, so a sample may belong to a line nearby.",
};

/* Every JIT knows the line of a call. Only the instruction that was running can lack one. */
static enum imprecision imprecision_of(const struct profile *profile, const struct hit *hit)
{
	struct symbol frame = profile_frame(profile, hit->frame);
	struct symbol innermost = profile_frame(profile, profile_stack_frame(profile, hit->inner));

	if (!*frame.file || frame.tier == TIER_NONE || frame.tier == TIER_INTERPRETED)
		return EXACT;
	/* YJIT also calls helpers in C without noting its line. */
	if (frame.language == LANGUAGE_RUBY &&
	    profile_frame(profile, hit->callee).language != LANGUAGE_RUBY)
		return YJIT_COMPILED;
	if (!hit->self || has_allocations_or_throws(profile))
		return EXACT;
	if (innermost.flags & SYMBOL_INLINING_UNSURE)
		return HOTSPOT_SAFEPOINTS;
	if (!strcmp(frame.module, "OpenJ9"))
		return OPENJ9_COMPILED;
	if (!strcmp(frame.module, "ART"))
		return ART_COMPILED;
	if (frame.tier != TIER_OPTIMIZED)
		return EXACT;
	if (frame.language == LANGUAGE_JAVASCRIPT)
		return V8_OPTIMIZED;
	return strcmp(frame.module, "HotSpot") ? OTHER_OPTIMIZED : EXACT;
}

void annotation_print_precision(FILE *out, const struct annotation *annotation)
{
	u64 amounts[IMPRECISION_COUNT] = { 0 };

	vec_for_each(hit, &annotation->hits)
		amounts[imprecision_of(annotation->profile, hit)] += hit->amount;
	for (enum imprecision kind = EXACT + 1; kind < IMPRECISION_COUNT; kind++) {
		double share = percent((double)amounts[kind], (double)annotation->total);

		if (share >= LEAST_PERCENT)
			fprintf(out,
				"\nThe lines are approximate in %.0f%% of these samples.\n%s\n",
				share, reasons[kind]);
	}
}
