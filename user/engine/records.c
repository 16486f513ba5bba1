#include "engine/records.h"

#include "base/clock.h"
#include "target/moved_text.h"
#include "target/recheck.h"

/* While an image's jobs are held up, its further records count as lost. */
#define UNCONFIRMED_LIMIT 16384
/* /proc is read some time after a sample. So soon after a loss, the process may still be changing.
 */
#define NEAR_LOSS SECOND

struct records_job {
	struct process_job job;
	record_list records;
	size_t mapping_count;
	u64 remapped_at; /* 0 if no mapping was replaced */
	u32 remapped_generation;
	bool same_program, may_unload;
};

static void note_remapping(struct records_job *job, u64 time)
{
	job->remapped_at = MAX(job->remapped_at, time);
	job->remapped_generation = job->job.tracked->subject.process->tables.generation;
}

static void apply_loss(struct records_job *job, const struct sideband_record *record)
{
	struct tracked *tracked = job->job.tracked;
	struct record_gap gap = { record->time, record->lost_until, job->same_program };
	u64 began_at = clock_now();

	note_remapping(job, process_recover(tracked->subject.process, gap));
	tracked->recovered_until = MAX(tracked->recovered_until, gap.until ?: began_at);
	tracked->scanned = true;
}

static void apply_mapping(struct records_job *job, const struct sideband_record *record)
{
	struct tracked *tracked = job->job.tracked;
	struct process *process = tracked->subject.process;
	size_t replaced = process->replaced.count;

	/* What /proc showed after a loss is newer. */
	if (record->time < tracked->recovered_until)
		return;
	process_map(process, &record->mapping, record->time);
	if (process->replaced.count == replaced)
		return;
	note_remapping(job, record->time);
	job->may_unload |= process->opened;
}

static bool apply_records(struct process_job *base)
{
	struct records_job *job = (struct records_job *)base;
	struct tracked *tracked = base->tracked;

	vec_for_each(record, &job->records) {
		job->mapping_count += record->kind != SIDEBAND_RENAME;
		if (record->kind == SIDEBAND_LOST)
			apply_loss(job, record);
		else if (record->kind == SIDEBAND_MAP)
			apply_mapping(job, record);
		else if (record->time >= tracked->recovered_until)
			memcpy(tracked->subject.process->name, record->name, COMM_SIZE);
		free((char *)record->mapping.path);
	}
	vec_free(&job->records);
	return true;
}

static void confirm(struct process_job *base)
{
	struct records_job *job = (struct records_job *)base;
	struct tracked *tracked = base->tracked;
	struct new_mapping *first = tracked->unconfirmed.items;

	tracked->may_unload |= job->may_unload;
	tracked->unconfirmed.count -= job->mapping_count;
	if (tracked->unconfirmed.count)
		memmove(first, first + job->mapping_count,
			tracked->unconfirmed.count * sizeof(*first));
	else
		vec_free(&tracked->unconfirmed);
	if (!job->remapped_at)
		return;
	tracked_forget_names(tracked);
	tracked->remapped_at = MAX(tracked->remapped_at, job->remapped_at);
	tracked->remapped_generation = job->remapped_generation;
	tracked->has_replaced = true;
}

void records_add(struct tracked *tracked, const struct sideband_record *record)
{
	struct sideband_record copy = *record;

	if (tracked->unconfirmed.count >= UNCONFIRMED_LIMIT) {
		records_note_loss(tracked, record->time, record->time);
		return;
	}
	if (record->kind == SIDEBAND_MAP) {
		vec_push(&tracked->unconfirmed, { record->mapping.start, record->mapping.end });
		copy.mapping.path = xdup_string(record->mapping.path);
		tracked->labels_checked &= !record->mapping.inode;
	}
	vec_push(&tracked->records, copy);
}

void records_note_loss(struct tracked *tracked, u64 since, u64 until)
{
	tracked->lost_since = MIN(tracked->lost_since ?: since, since);
	tracked->lost_until = MAX(tracked->lost_until, until);
}

bool records_near_loss(u64 lost_until, u64 time)
{
	return lost_until && time < lost_until + NEAR_LOSS;
}

void records_recover(struct tracked *tracked, u64 time)
{
	record_list *records = &tracked->records;
	struct sideband_record loss = { .time = tracked->lost_since, .kind = SIDEBAND_LOST };

	if (!tracked->lost_since)
		return;
	tracked->lost_since = 0;
	if (!records_near_loss(tracked->lost_until, time))
		loss.lost_until = tracked->lost_until;
	if (records->count && records->items[records->count - 1].kind == SIDEBAND_LOST) {
		records->items[records->count - 1].lost_until = 0;
		return;
	}
	vec_push(&tracked->unconfirmed, { 0, -1ULL });
	vec_push(records, loss);
	tracked->labels_checked = false;
}

void records_post(struct tracked *tracked)
{
	struct records_job job = { .job = { .run = apply_records, .finish = confirm },
				   .records = tracked->records,
				   .same_program = tracked->image };

	if (!tracked->records.count)
		return;
	tracked->records = (record_list){ 0 };
	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_PROCESSES, NULL);
}

/* The list of mappings is long, so it is read only when the size of the code has changed. */
static bool check_for_unloading(struct process_job *base)
{
	struct records_job *job = (struct records_job *)base;
	struct tracked *tracked = base->tracked;
	struct process *process = tracked->subject.process;
	struct proc_status status;

	job->may_unload = process_may_unload(process);
	if (process_drop_changed_copies(process))
		note_remapping(job, clock_now());
	if (!job->may_unload || proc_read_process_status(process->pid, &status) ||
	    (status.code_kib == tracked->checked_code_kib &&
	     process->mapping_changes == tracked->checked_changes))
		return true;
	if (process_drop_unloaded(process))
		note_remapping(job, clock_now());
	tracked->checked_code_kib = status.code_kib;
	tracked->checked_changes = process->mapping_changes;
	return true;
}

void records_post_unload_check(struct tracked *tracked)
{
	struct records_job job = { .job = { .run = check_for_unloading, .finish = confirm } };

	tracked->may_unload = false;
	records_post(tracked);
	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_PROCESSES, NULL);
}
