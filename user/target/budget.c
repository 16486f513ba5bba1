#include "target/budget.h"

void budget_charge(struct budget *budget, enum budget_use use, size_t *charged, size_t bytes)
{
	if (bytes != *charged)
		budget->used[use] += bytes - *charged;
	*charged = bytes;
}

size_t budget_used(const struct budget *budget)
{
	size_t total = 0;

	for (int use = 0; use < USE_COUNT; use++)
		total += budget->used[use];
	return total;
}

s64 budget_room(const struct budget *budget, enum budget_use use)
{
	size_t fixed = budget->used[USE_FIXED];
	size_t flexible = budget->limit > fixed ? budget->limit - fixed : 0;
	size_t kept_free = use == USE_LINES    ? flexible / 8 * 3
			   : use == USE_TABLES ? 0
					       : flexible / 8;

	return (s64)(budget->limit - kept_free) - (s64)budget_used(budget);
}

const char *budget_loss_name(enum budget_loss loss)
{
	static const char *const names[LOSS_COUNT] = {
		[LOSS_CACHES] = "caches", [LOSS_LINES] = "lines", [LOSS_NAMES] = "names",
		[LOSS_TABLES] = "tables", [LOSS_WALKS] = "walks",
	};

	return names[loss];
}
