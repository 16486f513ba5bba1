#include "engine/memory_plan.h"

#include <errno.h>
#include <sys/sysinfo.h>

#include "base/log.h"
#include "tables.h"

#define MIB (1ULL << 20)

#define DEFAULT_LIMIT (1024 * MIB)
#define FRUGAL_LIMIT (256 * MIB)
#define RING_SIZE (16 * MIB)
#define FRUGAL_RING_SIZE (4 * MIB)
#define PROBE_RING_SIZE (64 * MIB)
/* The default ring takes at most one part in this many of the budget. */
#define RING_SHARE 8
#define TABLE_LIMIT (512 * MIB)
#define STORE_HEADROOM (64 * MIB)
#define STACKS_LIMIT (12 * MIB)

/* Our code and libraries, the threads' stacks, the kernel's symbols and the loaded BPF programs. */
#define PROGRAM_BYTES (32 * MIB)
#define SIDEBAND_BYTES_PER_CPU (MIB / 4)
/* With less than this beside the fixed part, not even libc could be unwound and named. */
#define LEAST_ROOM (16 * MIB)

static size_t default_limit(const struct engine_options *options)
{
	return options->frugal ? FRUGAL_LIMIT : DEFAULT_LIMIT;
}

void memory_plan_begin(struct memory_plan *plan, const struct engine_options *options,
		       bool samples_probes)
{
	size_t ring_size = samples_probes ? PROBE_RING_SIZE : RING_SIZE;

	*plan = (struct memory_plan){ .limit = options->memory_limit ?: default_limit(options) };
	if (options->frugal)
		ring_size = FRUGAL_RING_SIZE;
	while (ring_size > MAX(plan->limit / RING_SHARE, MIB))
		ring_size /= 2;
	plan->ring_size = options->ring_size ?: ring_size;
}

/* A limit that is certain to be enough, though a larger one also makes the default ring larger. */
static size_t least_limit(const struct memory_plan *plan, const struct engine_options *options)
{
	size_t needed = plan->fixed + LEAST_ROOM;

	if (options->ring_size)
		return needed;
	return (needed - plan->ring_size) / (RING_SHARE - 1) * RING_SHARE;
}

int memory_plan_finish(struct memory_plan *plan, const struct engine_options *options,
		       size_t map_bytes)
{
	size_t room;

	plan->fixed = PROGRAM_BYTES + map_bytes + get_nprocs() * SIDEBAND_BYTES_PER_CPU;
	/* The default gives way to a large ring, a script's maps, and `--table-memory`. */
	if (!options->memory_limit) {
		room = MAX(plan->limit / 2, 2 * options->table_limit);
		plan->limit = MAX(plan->limit, roundup(plan->fixed + room, MIB));
	}
	if (plan->limit < plan->fixed + LEAST_ROOM)
		return log_failure(
			-ENOMEM,
			"--memory %llu is too little: the program and its BPF maps take %llu MiB; give at least %llu",
			plan->limit / MIB, howmany(plan->fixed, MIB),
			howmany(least_limit(plan, options), MIB));
	room = plan->limit - plan->fixed;
	plan->table_limit = MIN(options->table_limit ?: TABLE_LIMIT, room / 16 * 9);
	plan->store_limit = MIN(2 * plan->table_limit + STORE_HEADROOM, room / 4 * 3);
	plan->waiting_limit = room / 4;
	plan->names_limit = room / 8;
	plan->stacks_limit = MIN(STACKS_LIMIT, room / 8);
	return 0;
}

/* A cache that is dropped costs only time, so it has no text. */
static const struct {
	const char *effect, *count;
} loss_texts[LOSS_COUNT] = {
	[LOSS_LINES] = { "some frames get no source lines", "frames without lines" },
	[LOSS_NAMES] = { "some frames get no names", "names left out" },
	[LOSS_TABLES] = { "frame layouts are evicted, and some stacks may be marked",
			  "tables evicted or not built" },
	[LOSS_WALKS] = { "some walks are not finished, and their stacks are marked",
			 "walks not finished" },
};

void memory_plan_warn(struct memory_plan *plan, const struct budget *budget)
{
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		if (!loss_texts[loss].effect || plan->told >> loss & 1 || !budget->losses[loss])
			continue;
		plan->told |= 1U << loss;
		log_warning("memory is short, so %s; raise --memory (%llu MiB)%s",
			    loss_texts[loss].effect, plan->limit / MIB,
			    loss == LOSS_TABLES ? " and --table-memory" : "");
	}
}

void memory_plan_summarize(const struct memory_plan *plan, const struct budget *budget)
{
	AUTO_FREE char *counts = NULL;
	const _Atomic size_t *used = budget->used;

	log_debug(
		"KiB at the end: %zu fixed, %zu tables, %zu samples, %zu runtimes, %zu symbols, %zu lines",
		used[USE_FIXED] >> 10, used[USE_TABLES] >> 10, used[USE_SAMPLES] >> 10,
		used[USE_RUNTIMES] >> 10, used[USE_SYMBOLS] >> 10, used[USE_LINES] >> 10);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		AUTO_FREE char *before = NULL;

		if (!loss_texts[loss].count || !budget->losses[loss])
			continue;
		before = counts;
		counts = xformat("%s%s%llu %s", before ?: "", before ? ", " : "",
				 (u64)budget->losses[loss], loss_texts[loss].count);
	}
	if (counts)
		log_info("to stay within %llu MiB: %s", plan->limit / MIB, counts);
}
