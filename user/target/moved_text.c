#include "target/moved_text.h"

#include <errno.h>
#include <sys/stat.h>

#include "arch.h"
#include "base/clock.h"

/* Memory may be mapped as code first and filled afterwards. This long it is waited for. */
#define FILLING_TIME (10 * SECOND)
#define CHUNK_SIZE (256 << 10)
#define SPOT_CHECKS 16
#define LISTED_LIMIT 65536
/* Only a file that was made to waste our time has more. */
#define SEGMENT_LIMIT 16

/* What the pages hold, from the best to the worst. */
enum content {
	CONTENT_SAME,
	CONTENT_UNFILLED, /* the file's bytes or zeros */
	CONTENT_OTHER,
};

/* The search in one mapping that may be a copy. */
struct search {
	struct process *process;
	struct mapping memory;
	mapping_list found;
	bool may_fill;	/* where a file's code belongs, some is missing and there is nothing else */
	bool has_begun; /* one of the pages that were found has more than zeros */
	bool takes_unfilled;
};

static enum content compare(const u8 *memory, const u8 *file, size_t size)
{
	if (!memcmp(memory, file, size))
		return CONTENT_SAME;
	for (size_t i = 0; i < size; i++) {
		if (memory[i] && memory[i] != file[i])
			return CONTENT_OTHER;
	}
	return CONTENT_UNFILLED;
}

static u64 page_start(u64 address)
{
	return address - address % getpagesize();
}

static u64 page_end(u64 address)
{
	return page_start(address) + getpagesize();
}

static bool is_zero(const u8 *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

/*
 * Reading anonymous memory that was never written would map the kernel's zero page there, and the
 * process might then get small pages in place of a huge one. So that is taken for zeros, unread.
 */
static bool read_chunk(const struct search *search, u64 start, u64 end, u8 *out)
{
	const struct process *process = search->process;
	bool present[CHUNK_SIZE / READ_BLOCK_SIZE];
	size_t count = howmany(end - page_start(start), getpagesize());

	if (search->memory.path[0] || proc_find_present(process->pid, start, count, present))
		return !memory_read(&process->memory, start, out, end - start);
	memset(out, 0, end - start);
	for (size_t first = 0, last; first < count; first = last) {
		u64 from = MAX(start, page_start(start) + first * getpagesize()), to;

		for (last = first + 1; last < count && present[last] == present[first];)
			last++;
		to = MIN(end, page_start(start) + last * getpagesize());
		if (present[first] &&
		    memory_read(&process->memory, from, out + (from - start), to - from))
			return false;
	}
	return true;
}

static void add_page(struct search *search, const struct mapping *code, u64 page)
{
	struct mapping *last =
		search->found.count ? &search->found.items[search->found.count - 1] : NULL;

	if (last && last->end == page && mapping_has_same_content(last, code))
		last->end = page_end(page);
	else
		vec_push(&search->found, mapping_part(code, page, page_end(page)));
}

/* `code` is where a segment's bytes would be, which need not be at the edges of pages. */
static enum content compare_segment(struct search *search, const struct mapping *code)
{
	u64 at = MAX(code->start, search->memory.start), end = MIN(code->end, search->memory.end);
	AUTO_FREE u8 *memory = at < end ? xcalloc(2, CHUNK_SIZE) : NULL;
	enum content worst = CONTENT_SAME;

	while (at < end) {
		u64 first = at, last = MIN(page_start(at) + CHUNK_SIZE, end);
		u8 *file = memory + CHUNK_SIZE;

		if (!read_chunk(search, first, last, memory) ||
		    object_read(code->object, first - code->bias, file, last - first))
			return CONTENT_OTHER;
		for (; at < last; at = page_end(at)) {
			size_t into = at - first, size = MIN(page_end(at), last) - at;
			enum content content = compare(memory + into, file + into, size);

			if (content == CONTENT_SAME ||
			    (content == CONTENT_UNFILLED && search->takes_unfilled))
				add_page(search, code, page_start(at));
			search->has_begun |= content == CONTENT_SAME && !is_zero(file + into, size);
			worst = MAX(worst, content);
		}
	}
	return worst;
}

/* `file` has all but its addresses and offset. */
static void compare_file(struct search *search, struct mapping file)
{
	enum content worst = CONTENT_SAME;
	struct object_segment segment;

	for (u32 i = 0; i < SEGMENT_LIMIT && object_segment(file.object, i, &segment); i++) {
		enum content content;

		file.start = segment.address + file.bias;
		file.end = file.start + segment.size;
		file.offset = segment.offset;
		content = segment.executable ? compare_segment(search, &file) : CONTENT_SAME;
		worst = MAX(worst, content);
	}
	search->may_fill |= worst == CONTENT_UNFILLED;
}

/* The caller releases `file`. */
static struct mapping open_file(const struct search *search, struct mapping mapping)
{
	struct process *process = search->process;
	struct file_origin origin = { process->pid,   process->root_fd, mapping.start, mapping.end,
				      mapping.device, mapping.inode,	mapping.path };

	mapping.file = file_cache_open_mapped(process->files, &origin);
	mapping.object = mapping.file ? mapping.file->object : NULL;
	mapping.mapped_at = search->memory.mapped_at;
	mapping.opened = mapping.is_copy = true;
	return mapping;
}

/* Segments may share a page of the file, so each of those is tried for the neighbour's. */
static void compare_neighbour(struct search *search, const struct mapping *neighbour)
{
	struct mapping file = open_file(search, *neighbour);
	struct object_segment segment;

	for (u32 i = 0; file.object && !search->found.count && i < SEGMENT_LIMIT &&
			object_segment(file.object, i, &segment);
	     i++) {
		file.bias = neighbour->start - neighbour->offset + segment.offset - segment.address;
		if (!segment.executable && neighbour->offset >= page_start(segment.offset) &&
		    neighbour->offset < segment.offset + segment.size)
			compare_file(search, file);
	}
	shared_file_release(file.file);
}

/* A program may have moved its data too, so that none of its file is mapped. */
static void compare_program(struct search *search, u64 code_start)
{
	AUTO_FREE char *path = proc_program_path(search->process->pid);
	AUTO_CLOSE int fd = proc_open_program(search->process->pid);
	struct object_segment segment;
	struct mapping file;
	struct stat status;

	if (!path || fstat(fd, &status))
		return;
	file = open_file(
		search,
		(struct mapping){ .device = status.st_dev, .inode = status.st_ino, .path = path });
	for (u32 i = 0; file.object && object_segment(file.object, i, &segment); i++) {
		if (segment.executable) {
			file.bias = code_start - segment.address;
			compare_file(search, file);
			break;
		}
	}
	shared_file_release(file.file);
}

/* What is still mapped of the process's files, by /proc. */
struct surroundings {
	mapping_list files;
	u64 program_start, program_end; /* of its code */
};

/* Code does not show where its file is loaded, since V8 maps a part of its own a second time. */
static int list_file_data(void *files, const struct proc_mapping *mapping)
{
	mapping_list *list = files;

	if (mapping->inode && mapping->path[0] == '/' && mapping->readable && !mapping->shared &&
	    !mapping->executable)
		vec_push(list, { .start = mapping->start,
				 .end = mapping->end,
				 .offset = mapping->offset,
				 .device = mapping->device,
				 .inode = mapping->inode,
				 .path = xdup_string(mapping->path) });
	return list->count == LISTED_LIMIT;
}

static void compare_neighbours(struct search *search, const struct surroundings *around)
{
	const struct mapping *files = around->files.items, *memory = &search->memory;
	size_t below = count_up_to(files, around->files.count, sizeof(*files), memory->start);
	size_t above = below;

	if (around->program_start < memory->end && memory->start < around->program_end)
		compare_program(search, around->program_start);
	while (below && files[below - 1].inode == memory->inode)
		below--;
	while (above < around->files.count && files[above].inode == memory->inode)
		above++;
	if (below && !search->found.count)
		compare_neighbour(search, &files[below - 1]);
	if (above < around->files.count && !search->found.count)
		compare_neighbour(search, &files[above]);
}

/* Returns whether the rest of the memory may yet become a copy. */
static bool settle(struct process *process, const struct mapping *memory,
		   const struct surroundings *around)
{
	struct search search = { .process = process, .memory = *memory };

	compare_neighbours(&search, around);
	/* A copy that is under way counts as done, since the frames of its callers lie in it. */
	if (search.may_fill && search.has_begun && memory->mapped_at) {
		mapping_list_free(&search.found);
		search.takes_unfilled = true;
		compare_neighbours(&search, around);
	}
	/* A copy that begins with the file's header must not pass for a damaged file of its own. */
	if (memory->object && search.found.count)
		process_restore(process, (struct mapping){ .start = memory->start,
							   .end = memory->end,
							   .mapped_at = memory->mapped_at,
							   .path = "",
							   .opened = true });
	vec_for_each(copy, &search.found)
		process_restore(process, *copy);
	mapping_list_free(&search.found);
	return search.may_fill;
}

static bool is_candidate(const struct mapping *mapping)
{
	return mapping->may_be_copy && !(mapping->object && object_has_text(mapping->object));
}

static void mark(struct process *process, const struct mapping *range, bool may_be_copy)
{
	struct mapping *all = process->mappings.items;
	size_t count = count_up_to(all, process->mappings.count, sizeof(*all), range->end - 1);

	for (; count && all[count - 1].end > range->start; count--) {
		if (!all[count - 1].is_copy)
			all[count - 1].may_be_copy = may_be_copy;
	}
	/* The runtimes leave such memory alone until it is settled. */
	process->mapping_changes += !may_be_copy;
	process->tables_outdated |= !may_be_copy;
	process->may_have_copies |= may_be_copy;
}

static bool has_ended(const struct process *process)
{
	u8 byte;

	return process->ended_at || memory_read(&process->memory, 0, &byte, 1) == -ESRCH;
}

void process_find_moved_text(struct process *process)
{
	CLEANUP(mapping_list_free) mapping_list candidates = { 0 };
	struct surroundings around = { 0 };
	bool may_wait;

	if (!process->may_have_copies)
		return;
	process->may_have_copies = false;
	may_wait = clock_now() < process->overlaid_at + FILLING_TIME;
	vec_for_each(mapping, &process->mappings) {
		mapping->may_be_copy = is_candidate(mapping);
		if (mapping->may_be_copy)
			vec_push(&candidates, mapping_part(mapping, mapping->start, mapping->end));
	}
	if (candidates.count && !process->ended_at) {
		proc_each_mapping(process->pid, list_file_data, &around.files);
		proc_program_code(process->pid, &around.program_start, &around.program_end);
	}
	vec_for_each(memory, &candidates) {
		bool may_fill = settle(process, memory, &around);

		/* What was seen to replace a file stays in doubt if the process ended too soon. */
		if (!memory->mapped_at || !has_ended(process))
			mark(process, memory, may_fill && may_wait);
	}
	mapping_list_free(&around.files);
}

/* A page that is not in memory is not read, and gives CONTENT_UNFILLED. */
static enum content compare_page(const struct process *process, const struct mapping *mapping,
				 u64 address, size_t size)
{
	AUTO_FREE u8 *memory = xcalloc(2, size);
	bool present = true;

	proc_find_present(process->pid, address, 1, &present);
	if (!present)
		return CONTENT_UNFILLED;
	if (memory_read(&process->memory, address, memory, size) ||
	    object_read(mapping->object, address - mapping->bias, memory + size, size))
		return CONTENT_OTHER;
	return compare(memory, memory + size, size);
}

/* CONTENT_UNFILLED if none of the pages that it looks at can tell. */
static enum content spot_check(const struct process *process, const struct mapping *mapping)
{
	u64 stride = page_end((mapping->end - mapping->start - 1) / SPOT_CHECKS);
	enum content result = CONTENT_UNFILLED;
	struct object_segment segment;

	for (u32 i = 0;
	     mapping->object && i < SEGMENT_LIMIT && object_segment(mapping->object, i, &segment);
	     i++) {
		u64 at = MAX(mapping->start, segment.address + mapping->bias);
		u64 end = MIN(mapping->end, segment.address + mapping->bias + segment.size);

		for (; segment.executable && at < end; at = page_start(at) + stride) {
			enum content content =
				compare_page(process, mapping, at, MIN(page_end(at), end) - at);

			if (content == CONTENT_OTHER)
				return content;
			result = MIN(result, content);
		}
	}
	return result;
}

bool process_holds_file_code(const struct process *process, const struct mapping *mapping)
{
	enum content content = spot_check(process, mapping);

	return content == CONTENT_SAME || (content == CONTENT_UNFILLED && mapping->is_copy);
}

bool process_drop_changed_copies(struct process *process)
{
	bool dropped = false;

	for (size_t i = process->mappings.count; i--;) {
		const struct mapping *mapping = &process->mappings.items[i];

		if (!mapping->is_copy || process_holds_file_code(process, mapping) ||
		    has_ended(process))
			continue;
		process_unmap(process, i, clock_now());
		dropped = true;
	}
	if (dropped)
		process_read_mappings(process);
	return dropped;
}
