#include "target/recheck.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "target/moved_text.h"

#define END_OF_USER_MEMORY (1ULL << 63)

static void add_needs(const struct linkage *linkage, struct hashmap *names)
{
	hashmap_put(names, linkage->name)->value = true;
	vec_for_each(need, &linkage->needs)
		hashmap_put(names, *need);
}

/*
 * Finds the names of the files that stay for as long as the program runs: itself, the runtimes, and
 * all that those need. The value of a name says that its file's own needs are listed.
 */
static void find_lasting(const struct process *process, struct hashmap *names)
{
	size_t before;

	do {
		before = names->count;
		vec_for_each(mapping, &process->mappings) {
			const struct shared_file *file = mapping->file;
			const struct hashmap_entry *entry;

			if (!mapping->object)
				continue;
			entry = hashmap_find(names, file->linkage.name);
			if (entry ? !entry->value : file->linkage.is_program || file->matched)
				add_needs(&file->linkage, names);
		}
	} while (names->count != before);
}

/* A JIT's code is in such memory too, and its names are checked by other means. */
static bool is_lasting(const struct mapping *mapping, const struct hashmap *lasting)
{
	if (!mapping->inode || !mapping->path[0] || (mapping->file && !mapping->file->is_elf))
		return true;
	return mapping->object && hashmap_find(lasting, mapping->file->linkage.name);
}

bool process_may_unload(const struct process *process)
{
	CLEANUP(hashmap_deinit) struct hashmap lasting = { 0 };

	find_lasting(process, &lasting);
	vec_for_each(mapping, &process->mappings) {
		if (mapping->is_copy || (mapping->file && !is_lasting(mapping, &lasting)))
			return true;
	}
	return false;
}

/* It has no mappings if the process has ended. */
static struct process *read_present(const struct process *process)
{
	struct process *present = process_create(process->pid, process->files);

	if (!process->ended_at)
		process_read_mappings(present);
	return present;
}

/* On an overlay, a record and /proc may give one file different inode numbers. */
static bool may_be_same_file(const struct mapping *known, const struct mapping *now)
{
	return known->inode == now->inode || starts_with(now->path, known->path);
}

bool process_drop_unloaded(struct process *process)
{
	CLEANUP(hashmap_deinit) struct hashmap lasting = { 0 };
	AUTO(process) struct process *present = read_present(process);
	size_t before = process->mappings.count;

	find_lasting(process, &lasting);
	for (size_t i = before; i-- && present->mappings.count;) {
		const struct mapping *known = &process->mappings.items[i];
		const struct mapping *now = process_find_mapping(present, known->start, -1ULL);

		if (is_lasting(known, &lasting) || (now && may_be_same_file(known, now)))
			continue;
		/* The kernel has no record for mremap either, by which a copy may have come. */
		if (now && process_holds_file_code(process, known))
			process->mappings.items[i].is_copy = true;
		else
			process_unmap(process, i, clock_now());
	}
	return process->mappings.count != before;
}

static bool is_unchanged(const struct mapping *known, const struct process *present)
{
	vec_for_each(now, &present->mappings) {
		if (now->start < known->end && known->start < now->end)
			return mapping_has_same_content(known, now);
	}
	return false;
}

static void add_unknown(struct process *process, struct mapping unknown, u64 end)
{
	unknown.end = end;
	if (unknown.start >= end)
		return;
	unknown.path = xdup_string("");
	vec_push(&process->replaced, unknown);
}

/* A library that is there before and after may still have made way for another in between. */
static void doubt_all_but(struct process *process, const struct hashmap *lasting,
			  struct record_gap gap, u32 last_generation)
{
	struct mapping unknown = { .mapped_at = gap.since,
				   .replaced_at = gap.until,
				   .last_generation = last_generation,
				   .opened = true,
				   .unknown = true };

	vec_for_each(mapping, &process->mappings) {
		if (is_lasting(mapping, lasting)) {
			add_unknown(process, unknown, mapping->start);
			unknown.start = mapping->end;
		}
	}
	add_unknown(process, unknown, END_OF_USER_MEMORY);
}

static bool is_kept(const struct process *process, const struct mapping *known,
		    const struct process *present, const struct hashmap *lasting,
		    struct record_gap gap)
{
	if (present->mappings.count)
		return is_unchanged(known, present) ||
		       (is_lasting(known, lasting) && process_holds_file_code(process, known));
	return gap.same_program && is_lasting(known, lasting);
}

u64 process_recover(struct process *process, struct record_gap gap)
{
	CLEANUP(hashmap_deinit) struct hashmap lasting = { 0 };
	AUTO(process) struct process *present = read_present(process);
	struct proc_status status;
	size_t known_count;

	if (!gap.until || !present->mappings.count)
		gap.until = clock_now();
	process_hold_files(process);
	find_lasting(process, &lasting);
	known_count = process->mappings.count;
	for (size_t i = known_count; i--;) {
		if (!is_kept(process, &process->mappings.items[i], present, &lasting, gap))
			process_unmap(process, i, gap.since);
	}
	/* Tables with code that is gone stay in the kernel for a while after the gap. */
	doubt_all_but(process, &lasting, gap,
		      process->mappings.count < known_count ? process->tables.generation : 0);
	vec_for_each(mapping, &present->mappings)
		process_insert(process, *mapping);
	process->tables_outdated = true;
	if (present->mappings.count && proc_read_status(process->pid, &status) == 0)
		memcpy(process->name, status.name, sizeof(process->name));
	else if (!gap.same_program)
		process->name[0] = 0;
	return gap.until;
}
