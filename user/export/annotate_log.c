/* What HotSpot's log has on a function. */
#include "export/annotate.h"

/* The share of the function's samples that are in real calls of `callee`. */
static double share_in_calls(const struct annotation *annotation, const char *callee)
{
	u64 amount = 0;

	vec_for_each(hit, &annotation->hits) {
		struct symbol frame = hit->callee ? profile_frame(annotation->profile, hit->callee)
						  : (struct symbol){ .name = "" };

		if (!(frame.flags & SYMBOL_INLINED) && strcmp(frame.name, callee) == 0)
			amount += hit->amount;
	}
	return percent((double)amount, (double)annotation->total);
}

static void print_refusal(FILE *out, const struct annotation *annotation,
			  const struct refused_call *call)
{
	double share = share_in_calls(annotation, call->callee);
	char cost[48] = "";

	if (share > 0)
		snprintf(cost, sizeof(cost), " (%.1f%% of the samples are in it)", share);
	refused_call_print(out, "    ", call, cost);
}

static bool concerns(const struct refused_call *call, const char *function)
{
	return strcmp(call->caller, function) == 0 || strcmp(call->callee, function) == 0;
}

/* The function's own compilations in full; of other methods' by C2, the calls that concern it. */
static bool print_compilation(FILE *out, const struct annotation *annotation,
			      const struct compilation *compilation)
{
	bool own = strcmp(compilation->method, annotation->function) == 0, shown = own;
	AUTO_FREE char *summary = compilation_summary(compilation);

	vec_for_each(call, &compilation->refused)
		shown |= compilation->level == 4 && concerns(call, annotation->function);
	if (!shown)
		return false;
	annotation_print_text(out, "  %s: %s", compilation->method, summary);
	if (own)
		compilation_print_traps(out, "    ", compilation);
	vec_for_each(call, &compilation->refused) {
		if (own || concerns(call, annotation->function))
			print_refusal(out, annotation, call);
	}
	return true;
}

void annotation_print_log(FILE *out, const struct annotation *annotation)
{
	bool any = false;

	fputs("\nIn HotSpot's log:\n", out);
	vec_for_each(compilation, &annotation->log->compilations) {
		if ((*compilation)->method)
			any |= print_compilation(out, annotation, *compilation);
	}
	if (!any)
		fputs("  no compilation of its own, and no call of it that was not inlined\n", out);
}
