/* A process's mappings, and the files behind them. */
#include "target/process.h"

#include <stdint.h>

#include "base/clock.h"
#include "base/log.h"
#include "target/moved_text.h"

#define TYPICAL_PATH_BYTES 64

u32 process_next_generation(void)
{
	static _Atomic u32 last;

	return ++last % GENERATION_NO_TABLES ?: ++last % GENERATION_NO_TABLES;
}

struct process *process_create(pid_t pid, struct file_cache *files)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->pid = process->inner_pid = pid;
	process->root_fd = process->memory.fd = -1;
	process->files = files;
	process->store = file_cache_store(files);
	process->tables_outdated = true;
	process->allowance = SIZE_MAX;
	return process;
}

static struct mapping mapping_copy(const struct mapping *mapping)
{
	struct mapping copy = *mapping;

	copy.path = xdup_string(mapping->path);
	shared_file_retain(copy.file);
	return copy;
}

static void mapping_deinit(struct mapping *mapping)
{
	free(mapping->path);
	shared_file_release(mapping->file);
}

void mapping_list_free(mapping_list *list)
{
	vec_for_each(mapping, list)
		mapping_deinit(mapping);
	vec_free(list);
}

void process_inherit(struct process *child, const struct process *parent)
{
	memcpy(child->name, parent->name, sizeof(child->name));
	vec_for_each(mapping, &parent->mappings)
		vec_push(&child->mappings, mapping_copy(mapping));
	child->mapping_changes++;
	child->may_have_copies = parent->may_have_copies;
	child->overlaid_at = parent->overlaid_at;
}

size_t process_memory(const struct process *process)
{
	size_t bytes =
		sizeof(*process) + (process->mappings.capacity + process->replaced.capacity) *
					   (sizeof(struct mapping) + TYPICAL_PATH_BYTES);

	for (int owner = 0; owner < OWNER_COUNT; owner++)
		bytes += process->claims[owner].capacity * sizeof(struct code_range);
	return bytes;
}

void process_destroy(struct process *process)
{
	mapping_list_free(&process->mappings);
	mapping_list_free(&process->replaced);
	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		vec_free(&process->claims[owner]);
		store_free(process->store, process->tables.runtime[owner]);
	}
	store_free(process->store, process->tables.ranges);
	memory_deinit(&process->memory);
	cleanup_close(&process->root_fd);
	free(process);
}

void process_forget_replaced(struct process *process, u64 time)
{
	size_t kept = 0;

	vec_for_each(mapping, &process->replaced) {
		if (mapping->replaced_at < time)
			mapping_deinit(mapping);
		else
			process->replaced.items[kept++] = *mapping;
	}
	process->replaced.count = kept;
}

static size_t mappings_up_to(const struct process *process, u64 address)
{
	return count_up_to(process->mappings.items, process->mappings.count, sizeof(struct mapping),
			   address);
}

static bool is_anonymous(const struct mapping *mapping)
{
	return !mapping->path[0];
}

bool mapping_has_same_content(const struct mapping *a, const struct mapping *b)
{
	if (is_anonymous(a) || is_anonymous(b))
		return is_anonymous(a) && is_anonymous(b);
	return a->inode == b->inode && a->device == b->device &&
	       a->start - a->offset == b->start - b->offset;
}

struct mapping mapping_part(const struct mapping *mapping, u64 start, u64 end)
{
	struct mapping part = mapping_copy(mapping);

	part.offset += start - part.start;
	part.start = start;
	part.end = end;
	return part;
}

static void retire(struct process *process, const struct mapping *old, const struct mapping *new)
{
	struct mapping part =
		mapping_part(old, MAX(old->start, new->start), MIN(old->end, new->end));

	part.replaced_at = new->mapped_at;
	part.last_generation = process->tables.generation;
	vec_push(&process->replaced, part);
}

/* Puts `count` mappings in the place of those from `first` up to `last`. */
static void splice(struct process *process, size_t first, size_t last, const struct mapping *with,
		   size_t count)
{
	size_t after = process->mappings.count - last;
	struct mapping *items;

	vec_extend(&process->mappings, count);
	items = process->mappings.items;
	for (size_t i = first; i < last; i++)
		mapping_deinit(&items[i]);
	memmove(&items[first + count], &items[last], after * sizeof(*items));
	memcpy(&items[first], with, count * sizeof(*items));
	process->mappings.count = first + count + after;
	process->mapping_changes++;
	process->tables_outdated = true;
}

void process_unmap(struct process *process, size_t index, u64 time)
{
	struct mapping whole = process->mappings.items[index];

	whole.mapped_at = time;
	process->unmapped_at = MAX(process->unmapped_at, time);
	retire(process, &whole, &whole);
	splice(process, index, index + 1, &whole, 0);
}

/* When a mapping is found to be gone, it may have been for longer, as a record then shows. */
static void end_former_mappings(struct process *process, const struct mapping *new)
{
	vec_for_each(former, &process->replaced) {
		if (new->mapped_at && former->replaced_at > new->mapped_at && !former->unknown &&
		    former->start < new->end &&new->start < former->end &&
		    !mapping_has_same_content(former, new))
			former->replaced_at = new->mapped_at;
	}
}

void process_insert(struct process *process, struct mapping new)
{
	const struct mapping *items = process->mappings.items;
	size_t first = mappings_up_to(process, new.start), last, count = 0;
	struct mapping parts[3];

	if (new.mapped_at < process->unmapped_at)
		end_former_mappings(process, &new);
	/* A JIT's memory grows in pieces, so anonymous neighbours are joined. */
	if (first && items[first - 1].end + is_anonymous(&new) > new.start)
		first--;
	last = mappings_up_to(process, new.end - !is_anonymous(&new));
	for (size_t i = first; i < last; i++) {
		if (!mapping_has_same_content(&items[i], &new))
			continue;
		if (items[i].start <= new.start &&new.end <= items[i].end)
			return;
		if (is_anonymous(&new)) {
			new.start = MIN(new.start, items[i].start);
			new.end = MAX(new.end, items[i].end);
			new.may_be_copy |= items[i].may_be_copy;
		}
	}
	for (size_t i = first; i < last; i++) {
		if (mapping_has_same_content(&items[i], &new) || items[i].end <= new.start ||
		    items[i].start >= new.end)
			continue;
		retire(process, &items[i], &new);
		new.may_be_copy |= !new.opened && !is_anonymous(&items[i]);
	}
	if (new.may_be_copy) {
		process->may_have_copies = true;
		process->overlaid_at = clock_now();
	}
	if (first < last && items[first].start < new.start)
		parts[count++] = mapping_part(&items[first], items[first].start, new.start);
	parts[count++] = mapping_copy(&new);
	if (first < last && items[last - 1].end > new.end)
		parts[count++] = mapping_part(&items[last - 1], new.end, items[last - 1].end);
	splice(process, first, last, parts, count);
}

void process_restore(struct process *process, struct mapping new)
{
	CLEANUP(mapping_list_free) mapping_list formers = process->replaced;

	process->replaced = (mapping_list){ 0 };
	process_insert(process, new);
	mapping_list_free(&process->replaced);
	vec_for_each(former, &formers) {
		bool is_same = new.file &&
			       (former->file == new.file ? former->bias == new.bias
							 : mapping_has_same_content(former, &new));

		if (!is_same || former->end <= new.start || former->start >= new.end) {
			vec_push(&process->replaced, mapping_copy(former));
			continue;
		}
		if (former->start < new.start)
			vec_push(&process->replaced,
				 mapping_part(former, former->start, new.start));
		if (former->end > new.end)
			vec_push(&process->replaced, mapping_part(former, new.end, former->end));
	}
}

void process_map(struct process *process, const struct proc_mapping *mapping, u64 time)
{
	const char *path = mapping->path;
	bool named = (mapping->inode && path[0] == '/') || strcmp(path, "[vdso]") == 0;

	/* The walk finds the real pc behind an address in a uprobe's page, if that has no range. */
	if (mapping->end <= mapping->start || mapping->start >> 63 ||
	    strcmp(path, "[uprobes]") == 0)
		return;
	process_insert(process, (struct mapping){
					.start = mapping->start,
					.end = mapping->end,
					.offset = strcmp(path, "[vdso]") == 0 ? 0 : mapping->offset,
					.device = mapping->device,
					.inode = mapping->inode,
					.mapped_at = time,
					.path = (char *)(named ? path : ""),
					/* /proc does not say what was there before. */
					.may_be_copy = !time,
				});
}

static int map_if_executable(void *process, const struct proc_mapping *mapping)
{
	if (mapping->executable)
		process_map(process, mapping, 0);
	return 0;
}

int process_read_mappings(struct process *process)
{
	return proc_each_mapping(process->pid, map_if_executable, process);
}

static void open_mapping(struct process *process, struct mapping *mapping, int root_fd)
{
	struct file_origin origin = {
		process->pid,	 root_fd,	 mapping->start, mapping->end,
		mapping->device, mapping->inode, mapping->path,
	};
	u64 address;

	mapping->opened = true;
	if (is_anonymous(mapping))
		return;
	mapping->file = mapping->inode ? file_cache_open_mapped(process->files, &origin)
				       : file_cache_open_vdso(process->files);
	if (!mapping->file)
		log_debug("pid %d: cannot open %s", process->pid, mapping->path);
	if (!mapping->file || !mapping->file->object ||
	    !object_offset_to_address(mapping->file->object, mapping->offset, &address))
		return;
	mapping->object = mapping->file->object;
	mapping->bias = mapping->start - address;
}

void process_hold_files(struct process *process)
{
	if (process->held_changes == process->mapping_changes)
		return;
	process->held_changes = process->mapping_changes;
	process->tables_outdated = true;
	if (process->root_fd < 0)
		process->root_fd = proc_open_root(process->pid);

	AUTO_CLOSE int other_root =
		process->root_fd < 0 && process->relative ? proc_open_root(process->relative) : -1;

	vec_for_each(mapping, &process->mappings) {
		if (!mapping->opened)
			open_mapping(process, mapping,
				     other_root >= 0 ? other_root : process->root_fd);
	}
}

void process_open(struct process *process)
{
	struct proc_status status;

	/* After an exec, /proc shows the next image's memory. */
	if (!process->opened && !process->ended_at &&
	    proc_read_process_status(process->pid, &status) == 0) {
		process->inner_pid = status.inner_pid;
		process->uid = status.uid;
		if (!process->name[0])
			memcpy(process->name, status.name, sizeof(process->name));
		memory_init(&process->memory, process->pid);
		/* A container's first process may have changed its root since it was held. */
		cleanup_close(&process->root_fd);
		process->root_fd = proc_open_root(process->pid);
	}
	process->opened = true;
	process_hold_files(process);
	process_find_moved_text(process);
}

const struct mapping *process_find_mapping(const struct process *process, u64 address, u64 time)
{
	size_t count = mappings_up_to(process, address);
	const struct mapping *former = NULL;

	vec_for_each(mapping, &process->replaced) {
		if (time >= mapping->replaced_at || address < mapping->start ||
		    address >= mapping->end)
			continue;
		if (mapping->unknown && time >= mapping->mapped_at)
			return mapping;
		if (!mapping->unknown && !former)
			former = mapping;
	}
	if (former)
		return former;
	if (count && address < process->mappings.items[count - 1].end)
		return &process->mappings.items[count - 1];
	return NULL;
}
