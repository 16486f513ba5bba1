#include "runtime/jit/allowance.h"

#include "base/clock.h"
#include "runtime/common/warning.h"

#define GIVE_WAY_PERIOD (30 * SECOND)

size_t allowance_bytes(const struct allowance *allowance)
{
	size_t whole = allowance->process->allowance;

	if (allowance->lowered_until && clock_now() < allowance->lowered_until)
		return MIN(allowance->lowered, whole);
	return whole;
}

void allowance_give_way(struct allowance *allowance, size_t held)
{
	if (held > allowance_bytes(allowance))
		return;
	allowance->lowered = held / 8 * 7;
	allowance->lowered_until = clock_now() + GIVE_WAY_PERIOD;
}

void allowance_count_dropped(struct allowance *allowance, enum owner owner, u64 total)
{
	struct process *process = allowance->process;

	if (total == allowance->dropped)
		return;
	if (!process->names_dropped)
		runtime_warn(process, NULL, owner,
			     "it describes more code than there is memory for, so some of its "
			     "frames may have no name; raise --memory");
	process->names_dropped += total - allowance->dropped;
	allowance->dropped = total;
}
