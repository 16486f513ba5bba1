#include "runtime/common/trust.h"

#include "runtime/common/warning.h"

static void warn_if_refuted(const struct trust *trust)
{
	if (trust->level == TRUST_REFUTED)
		runtime_warn(
			trust->process, trust->file, trust->owner,
			"this %s %s is not laid out as expected (%s), so its stacks are marked and have only native frames",
			trust->runtime, trust->version, trust->misfit);
}

void trust_note_check(struct trust *trust, const char *misfit)
{
	if (!misfit)
		trust->level = TRUST_CONFIRMED;
	if (trust->level == TRUST_CONFIRMED)
		return;
	trust->misfit = misfit;
	if (++trust->failures >= trust->failures_to_refute)
		trust->level = TRUST_REFUTED;
	if (trust->failures >= TRUST_FAILURES_TO_WARN)
		warn_if_refuted(trust);
}

void trust_note_no_evidence(struct trust *trust)
{
	if (trust->level == TRUST_CONFIRMED)
		return;
	trust->level = TRUST_UNCHECKED;
	trust->failures = 0;
}

void trust_refute(struct trust *trust, const char *misfit)
{
	trust->level = TRUST_REFUTED;
	trust->misfit = misfit;
	warn_if_refuted(trust);
}

void trust_deinit(const struct trust *trust)
{
	warn_if_refuted(trust);
}

void trust_describe(const struct trust *trust, const char *if_confirmed, const char *if_unchecked,
		    FILE *out)
{
	if (trust->level == TRUST_REFUTED)
		fprintf(out,
			"The offsets do not fit (%s): stacks are marked, and have only native frames\n",
			trust->misfit);
	else
		fprintf(out, "%s\n", trust->level == TRUST_CONFIRMED ? if_confirmed : if_unchecked);
}
