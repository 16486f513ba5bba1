/* Sites for timers and counters: interval, profile, software and hardware. */
#include <ctype.h>

#include "base/clock.h"
#include "os/perf.h"
#include "script/lexer.h"
#include "script/probe.h"

/* The kernel's timer does not fire more often than this. */
#define SHORTEST_PERIOD 10000

/* In nanoseconds, or 0 if it makes no sense. */
static u64 period_of(const char *unit, const char *count)
{
	static const struct {
		const char *name;
		u64 nanoseconds;
	} units[] = { { "s", SECOND }, { "ms", MILLISECOND }, { "us", 1000 },	     { "ns", 1 },
		      { "", 1 },       { "m", 60 * SECOND },  { "h", 3600 * SECOND } };
	u64 number;

	if (!probe_integer(count, &number) || !number)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(unit, units[i].name))
			return number > INT64_MAX / units[i].nanoseconds
				       ? 0
				       : number * units[i].nanoseconds;
	}
	return !strcasecmp(unit, "hz") ? MAX(SECOND / number, 1) : 0;
}

void perf_find_timer(struct site_search *search)
{
	const struct probe *probe = search->probe;
	const char *unit = probe->parts[0], *count = probe->parts[1];
	struct site *site = site_add(search, strchr(probe->text, ':') + 1);

	/* Later versions of bpftrace also write interval:1s. */
	if (!count) {
		count = script_strndup(search->script, unit, strspn(unit, "0123456789_"));
		unit += strlen(count);
	}
	site->event_type = PERF_TYPE_SOFTWARE;
	site->config = PERF_COUNT_SW_CPU_CLOCK;
	site->period = period_of(unit, count);
	if (!site->period)
		script_fail(search->script, probe->position, "expected %s", probe->type->usage);
	else if (site->period < SHORTEST_PERIOD)
		script_fail(search->script, probe->position, "expected a period of at least 10 us");
}

/* As in bpftrace: frequent events are sampled, and rare ones are all taken. */
static u64 default_period(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ||
				       attr->config == PERF_COUNT_HW_BRANCH_MISSES ||
				       attr->config == PERF_COUNT_HW_BUS_CYCLES
			       ? 100000
			       : 1000000;
	switch (attr->config) {
	case PERF_COUNT_SW_CPU_CLOCK:
		return 1000000;
	case PERF_COUNT_SW_CONTEXT_SWITCHES:
		return 1000;
	case PERF_COUNT_SW_PAGE_FAULTS:
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
		return 100;
	default:
		return 1;
	}
}

void perf_find_counters(struct site_search *search)
{
	const struct probe *probe = search->probe;
	u32 type = probe->type->kind == PROBE_SOFTWARE ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
	const char *count = probe->parts[1] ?: "", *name;
	u64 period = 0, found = 0;

	if (*count && !search->listing && (!probe_integer(count, &period) || (s64)period <= 0))
		script_fail(search->script, probe->position, "expected %s", probe->type->usage);
	for (size_t i = 0; (name = perf_event_name(i)); i++) {
		struct perf_event_attr attr = { 0 };

		perf_event_by_name(name, &attr);
		/* An event can have two names, and a wildcard must not count it twice. */
		if (attr.type != type || !probe_matches(probe->parts[0], name) ||
		    found & 1ULL << attr.config)
			continue;
		found |= 1ULL << attr.config;

		struct site *site = site_add(
			search, script_format(search->script, "%s:%s", name, period ? count : ""));

		site->event_type = type;
		site->config = attr.config;
		site->period = period ?: default_period(&attr);
	}
}
