#include "runtime/common/trust.h"

#include "base/clock.h"
#include "runtime/common/warning.h"

#define START_CPU_TIME (30 * MILLISECOND)

static void warn_if_refuted(const struct trust *trust)
{
	if (trust->level == TRUST_REFUTED)
		runtime_warn(
			trust->process, trust->file, trust->owner,
			"this %s %s is not laid out as expected (%s), so its stacks are marked and have only native frames",
			trust->runtime, trust->version, trust->misfit);
}

/*
 * A runtime does not fit its offsets while it starts, and on a loaded machine that can take long.
 * So in a process whose start we saw, failures count once it has run for a while since the first.
 */
static bool may_be_starting(struct trust *trust)
{
	u64 used;

	if (!trust->process->born_at)
		return false;
	used = proc_cpu_time(trust->process->pid);
	trust->used_at_first_failure = trust->used_at_first_failure ?: used;
	return used < trust->used_at_first_failure + START_CPU_TIME;
}

void trust_note_check(struct trust *trust, const char *misfit)
{
	if (!misfit)
		trust->level = TRUST_CONFIRMED;
	if (trust->level == TRUST_CONFIRMED || may_be_starting(trust))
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
	trust->failures = trust->used_at_first_failure = 0;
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
