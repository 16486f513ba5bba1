/* Walks a process's stack on the host, and loads what the walk asks for on its way. */
#include "engine/subject.h"

#include "base/clock.h"

/* A walk may meet undescribed code in every frame, and one look at the runtimes serves them all. */
#define REFRESHES_PER_WALK 8
#define SCAN_PAUSE (250 * MILLISECOND)

void subject_look_for_code(struct subject *subject, u64 address)
{
	struct process *process = subject->process;
	u64 now = clock_now();

	if (process->ended_at || now < subject->scanned_at + SCAN_PAUSE ||
	    process_find_mapping(process, address, -1ULL))
		return;
	process_read_mappings(process);
	if (!process_find_mapping(process, address, -1ULL))
		subject->scanned_at = now;
}

/* Gets what a deferred walk may be waiting for, or gives the file whose table is left to the
 * caller. */
static struct shared_file *provide(struct subject *subject, struct walk_state *at,
				   bool leave_large_tables, int *refreshes)
{
	u64 address = at->pc - !at->exact;
	const struct mapping *lacking;

	subject_look_for_code(subject, address);
	process_open(subject->process);
	lacking = process_lacks_table(subject->process, address);
	if (leave_large_tables && lacking && !mapping_is_small(lacking) &&
	    shared_file_needs_table(lacking->file))
		return lacking->file;
	at->retried_pc = at->pc;
	if (process_load_table(subject->process, address) && subject->refreshed_at)
		return NULL;
	if (++*refreshes <= REFRESHES_PER_WALK)
		subject_refresh(subject, at->pc);
	return NULL;
}

static struct shared_file *walk(struct subject *subject, struct host_walk *host,
				const struct memory *memory, bool leave_large_tables)
{
	struct walk_state *at = &host->walk.at;
	struct shared_file *awaited = NULL;
	int refreshes = 0;

	host->memory = memory;
	host->store = subject->process->store;
	if (at->stop == STOP_UNKNOWN_PROCESS ||
	    subject->mappings_seen != subject->process->mapping_changes)
		subject_refresh(subject, 0);
	else if (at->deferred)
		awaited = provide(subject, at, leave_large_tables, &refreshes);
	for (int runs = 0; runs < 2 * WALK_MAX_FRAMES && !awaited; runs++) {
		process_update_tables(subject->process);
		host_walk_run(host, &subject->process->tables);
		if (!at->deferred || at->retried_pc == at->pc)
			break;
		awaited = provide(subject, at, leave_large_tables, &refreshes);
	}
	/* A stack with no frame at least shows its pc. */
	if (!awaited && !at->depth && at->stop != STOP_ROOT)
		host->walk.frames[at->depth++] =
			(struct frame){ .address = at->pc, .flags = FRAME_EXACT };
	return awaited;
}

void subject_walk(struct subject *subject, struct host_walk *host)
{
	walk(subject, host, &subject->process->memory, false);
}

void subject_walk_over(struct subject *subject, struct host_walk *host, const struct memory *memory)
{
	walk(subject, host, memory, false);
}

struct shared_file *subject_walk_briefly(struct subject *subject, struct host_walk *host)
{
	return walk(subject, host, &subject->process->memory, true);
}
