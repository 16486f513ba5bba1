#include "runtime/art/dex_list.h"

#include <errno.h>
#include <stdint.h>

#include "base/clock.h"

#define DEX_COUNT_LIMIT 4096
#define DEX_MEMORY_LIMIT (1UL << 30)
#define HISTORY (30 * SECOND)
#define PIECE_SIZE (256UL << 10)
/* A file that has named a frame this recently is not dropped for another: they would take turns. */
#define RECENT SECOND

_Static_assert(DEX_SIZE_LIMIT <= DEX_MEMORY_LIMIT, "the largest dex file must have room");
_Static_assert(DEX_SIZE_LIMIT <= UINT32_MAX, "offsets in a dex file have 32 bits");

struct loaded_dex {
	u64 start, size;
	u64 born, died;
	u64 entry;
	u64 used_at;
	struct dex *dex; /* read when a frame first needs it, and again after it was dropped */
	bool unreadable;
};

static void *add_dex(void *arg, const struct listed_file *file)
{
	struct dex_list *list = arg;
	struct loaded_dex *loaded;
	u8 header[DEX_HEADER_SIZE];
	u64 size = 0;

	list->changes_seen++;
	if (!memory_read(&list->process->memory, file->address, header, sizeof(header)))
		size = dex_size(header, sizeof(header));
	if (!size || size > DEX_SIZE_LIMIT || list->files.count == DEX_COUNT_LIMIT) {
		skipped_add(&list->descriptor.skipped, file->entry,
			    "no dex file, one over 256 MiB, or one more than 4,096");
		return NULL;
	}
	loaded = xcalloc(1, sizeof(*loaded));
	/* The header's size, since ART 11 leaves a compact file's data out of the entry's. */
	*loaded = (struct loaded_dex){ file->address, size, file->born, .entry = file->entry };
	vec_push(&list->files, loaded);
	return loaded;
}

static void remove_dex(void *arg, void *handle, u64 time)
{
	struct loaded_dex *loaded = handle;

	((struct dex_list *)arg)->changes_seen++;
	if (loaded)
		loaded->died = time;
}

static size_t memory_of(const struct loaded_dex *loaded)
{
	size_t count = 0;

	if (loaded->dex)
		dex_methods(loaded->dex, &count);
	return loaded->size + count * sizeof(struct dex_method);
}

static void close_dex(struct dex_list *list, struct loaded_dex *loaded)
{
	if (!loaded->dex)
		return;
	list->memory -= memory_of(loaded);
	dex_destroy(TAKE(loaded->dex));
}

static void end_read(struct dex_list *list)
{
	list->memory -= list->read.loaded->size;
	free(list->read.bytes);
	cleanup_close(&list->read.fd);
	list->read = (struct dex_read){ 0 };
}

static void forget_dex_files(struct dex_list *list, u64 before)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->files.count; i++) {
		struct loaded_dex *loaded = list->files.items[i];

		if (!loaded->died || loaded->died >= before) {
			list->files.items[kept++] = loaded;
			continue;
		}
		if (list->read.loaded == loaded)
			end_read(list);
		close_dex(list, loaded);
		free(loaded);
	}
	list->files.count = kept;
}

/* Closes the files that were last used before `time`, least recent first, until `size` is left. */
static bool reduce_to(struct dex_list *list, size_t size, u64 time)
{
	while (list->memory > size) {
		struct loaded_dex *oldest = NULL;

		vec_for_each(each, &list->files) {
			if ((*each)->dex && (!oldest || (*each)->used_at < oldest->used_at))
				oldest = *each;
		}
		if (!oldest || oldest->used_at >= time)
			return false;
		close_dex(list, oldest);
	}
	return true;
}

/* A quarter is left for the list, and for the descriptions of compiled code. */
static size_t memory_limit(const struct dex_list *list)
{
	return MIN(allowance_bytes(&list->allowance) / 4 * 3, DEX_MEMORY_LIMIT);
}

static int open_if_backing(void *arg, const struct proc_mapping *mapping)
{
	struct dex_list *list = arg;
	u64 start = list->read.loaded->start, size = list->read.loaded->size;

	if (start < mapping->start || start + size > mapping->end || !mapping->inode ||
	    mapping->writable)
		return 0;
	list->read.fd = proc_open_mapped(list->process->pid, mapping->start, mapping->end);
	list->read.offset = mapping->offset + start - mapping->start;
	return 1;
}

static void begin_read(struct dex_list *list, struct loaded_dex *loaded)
{
	list->read = (struct dex_read){ loaded, xreallocarray(NULL, loaded->size, 1), .fd = -1 };
	list->memory += loaded->size;
	proc_each_mapping(list->process->pid, open_if_backing, list);
}

/* The backing file comes first: to read the memory would page all of it into the target. */
static bool read_piece(struct dex_list *list)
{
	struct dex_read *read = &list->read;
	size_t size = MIN(read->loaded->size - read->done, PIECE_SIZE);
	u64 at = read->done;

	read->done += size;
	if (read->fd >= 0 &&
	    pread(read->fd, read->bytes + at, size, (off_t)(read->offset + at)) == (ssize_t)size)
		return true;
	return !read->loaded->died && !memory_read(&list->process->memory, read->loaded->start + at,
						   read->bytes + at, size);
}

static void continue_read(struct dex_list *list, struct turn *turn)
{
	struct loaded_dex *loaded = list->read.loaded;
	bool ok;

	if (!loaded)
		return;
	while ((ok = read_piece(list)) && list->read.done < loaded->size) {
		if (turn_is_over(turn))
			return;
	}
	if (ok && dex_open(TAKE(list->read.bytes), loaded->size, &loaded->dex))
		skipped_add(&list->descriptor.skipped, loaded->entry, "its dex file is corrupt");
	end_read(list);
	loaded->unreadable = !loaded->dex;
	loaded->used_at = clock_now();
	if (loaded->dex)
		list->memory += memory_of(loaded);
}

/* -EAGAIN until the file has been read, -ENOSPC if there is no room, -ENOENT if it is lost. */
static int open_dex(struct dex_list *list, struct loaded_dex *loaded, struct turn *turn)
{
	size_t limit = memory_limit(list);

	loaded->used_at = clock_now();
	if (!loaded->dex && !loaded->unreadable && !loaded->died && !list->read.loaded) {
		if (loaded->size > limit ||
		    !reduce_to(list, limit - loaded->size, loaded->used_at - RECENT))
			return -ENOSPC;
		begin_read(list, loaded);
	}
	if (!loaded->dex)
		continue_read(list, turn);
	if (loaded->dex)
		return 0;
	return loaded->unreadable || (loaded->died && list->read.loaded != loaded) ? -ENOENT
										   : -EAGAIN;
}

/* A file that came and went unseen may have had the addresses of those that are gone since. */
static void allow_for_unseen_files(struct dex_list *list)
{
	const struct descriptor *descriptor = &list->descriptor;
	bool has_missed = (descriptor->walked_lock - list->settled_lock) / 2 > list->changes_seen;

	vec_for_each(loaded, &list->files) {
		if (has_missed && list->settled_at && (*loaded)->died > list->settled_at)
			(*loaded)->died = MAX(list->settled_at, (*loaded)->born + 1);
	}
	list->settled_at = descriptor->checked_at;
	list->settled_lock = descriptor->walked_lock;
	list->changes_seen = 0;
}

static bool is_settled(const struct dex_list *list)
{
	return !list->descriptor.unsettled && !descriptor_is_behind(&list->descriptor);
}

static void poll_list(struct dex_list *list, struct turn *turn)
{
	descriptor_poll(&list->descriptor, turn);
	if (is_settled(list))
		allow_for_unseen_files(list);
	if (!descriptor_is_behind(&list->descriptor))
		descriptor_warn(&list->descriptor, list->process->pid, DEX_DESCRIPTOR_SYMBOL);
	forget_dex_files(list, MAX(clock_now(), HISTORY) - HISTORY);
}

void dex_list_refresh(struct dex_list *list)
{
	struct turn turn = turn_begin(TURN_LENGTH);

	poll_list(list, &turn);
	continue_read(list, &turn);
	reduce_to(list, memory_limit(list), UINT64_MAX);
}

bool dex_list_is_behind(const struct dex_list *list)
{
	return list->read.loaded || descriptor_is_behind(&list->descriptor);
}

size_t dex_list_memory(const struct dex_list *list)
{
	return list->memory + descriptor_memory(&list->descriptor) +
	       list->files.count * (heap_size(sizeof(struct loaded_dex)) + sizeof(void *));
}

void dex_list_shrink(struct dex_list *list)
{
	allowance_give_way(&list->allowance, dex_list_memory(list));
	if (!reduce_to(list, memory_limit(list), UINT64_MAX) && list->read.loaded)
		end_read(list);
}

void dex_list_init(struct dex_list *list, struct process *process, u64 address)
{
	static const struct descriptor_watcher watcher = { false, add_dex, remove_dex, NULL };

	*list = (struct dex_list){ .process = process, .allowance.process = process };
	descriptor_init(&list->descriptor, &process->memory, address, &watcher, list);
	list->descriptor.entry_limit = 2 * (size_t)DEX_COUNT_LIMIT;
}

void dex_list_deinit(struct dex_list *list)
{
	descriptor_deinit(&list->descriptor);
	forget_dex_files(list, UINT64_MAX);
	vec_free(&list->files);
}

int dex_list_find(struct dex_list *list, u64 address, const struct frame_query *query,
		  dex_filter *accepts, struct found_dex *out)
{
	struct turn turn = query->last_try ? (struct turn){ 0 } : turn_begin(TURN_LENGTH);
	u64 time = query->time;
	int result = -ENOENT;

	poll_list(list, &turn);
	if (!is_settled(list) && !query->last_try)
		return -EAGAIN;
	for (size_t i = list->files.count; i--;) {
		struct loaded_dex *loaded = list->files.items[i];
		int err;

		if (address - loaded->start >= loaded->size || loaded->born > time ||
		    (loaded->died && loaded->died <= time))
			continue;
		if (query->last_try)
			continue_read(list, &turn);
		err = open_dex(list, loaded, &turn);
		if (!err && accepts(loaded->dex, address - loaded->start)) {
			*out = (struct found_dex){ loaded->dex, loaded->start, !loaded->died };
			return 0;
		}
		if (err == -EAGAIN)
			return err;
		if (err == -ENOSPC)
			result = err;
	}
	if (result == -ENOSPC)
		allowance_count_dropped(&list->allowance, OWNER_ART, ++list->dropped);
	return result;
}

void dex_list_each_code(struct dex_list *list, code_visitor *visit, void *arg)
{
	vec_for_each(loaded, &list->files) {
		bool is_open = !(*loaded)->died && !open_dex(list, *loaded, &(struct turn){ 0 });
		const struct dex *dex = is_open ? (*loaded)->dex : NULL;
		size_t count = 0;
		const struct dex_method *methods = dex ? dex_methods(dex, &count) : NULL;

		for (size_t i = 0; i < count; i++) {
			AUTO_FREE char *name = dex_method_name(dex, methods[i].index);

			visit(arg, (*loaded)->start + methods[i].start, methods[i].size, name,
			      "dex", false);
		}
		close_dex(list, *loaded);
	}
}
